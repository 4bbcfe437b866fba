"""However few bytes a Parquet, ORC or Avro file has, it is decoded a little at a time, or refused."""

import io
import random
from itertools import product

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.columnar import avro, orc_batches, parquet_batches, reader, sizes
from event_pipeline.readers.columnar.orc_batches import Stripes
from event_pipeline.readers.columnar.parquet_pages import pages_of
from event_pipeline.readers.detection import open_file
from event_pipeline.schema.formats import FileFormat, Limits
from event_pipeline.values.spelling import spell
from event_pipeline_tests.readers.writers import avro_bytes, orc_bytes, parquet_bytes

BUDGET = 1 << 16
LONG = "x" * 2000
# The first rows give no warning of what follows.
TEXTS = pa.array(["a", None] * 1500 + [LONG] * 1000)
LISTS = pa.array([[], None, [1]] * 1000 + [[0] * 500] * 300)
SWOLLEN = {
    "text": TEXTS,
    "bytes": TEXTS.cast(pa.binary()),
    "struct": pa.StructArray.from_arrays([TEXTS], ["t"]),
    "texts in lists": pa.array([[]] * 3000 + [[LONG] * 3] * 300),
    "long lists": LISTS,
    "lists of lists": pa.array([[[1], []]] * 3000 + [[[0] * 20] * 20] * 300),
    "map": pa.array([[]] * 3000 + [[("k", LONG)]] * 500, pa.map_(pa.string(), pa.string())),
}
PREFIXED = pa.table({"v": ["a", None] * 1500 + [f"{LONG}{n}" for n in range(1000)]})
DELTAS = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}


@pytest.fixture
def opened(tmp_path):
    def opened(content, **limits):
        (path := tmp_path / "sent").write_bytes(content)
        return open_file(path, "sent", FileFormat(), Limits(**limits))

    return opened


@pytest.fixture
def assert_bounded(opened, monkeypatch):
    monkeypatch.setattr(parquet_batches, "READ_BYTES", BUDGET)
    monkeypatch.setattr(orc_batches, "READ_BYTES", BUDGET)
    monkeypatch.setattr(reader, "CHUNK_BYTES", BUDGET // 2)

    def check(content, values):
        chunks = list(opened(content).chunks())
        assert pa.concat_arrays([chunk.cells["v"] for chunk in chunks]).equals(spell(values))
        assert [line for chunk in chunks for line in chunk.lines.to_pylist()] == list(range(1, len(values) + 1))
        assert max(chunk.given.nbytes for chunk in chunks) < 3 * BUDGET
        assert len(chunks) < 300

    return check


@pytest.mark.parametrize("kind", SWOLLEN)
def test_chunks_are_bounded_in_bytes(assert_bounded, kind):
    table = pa.table({"n": range(len(SWOLLEN[kind])), "v": SWOLLEN[kind]})
    assert_bounded(parquet_bytes(table), table["v"])
    assert_bounded(parquet_bytes(table, data_page_version="2.0", compression="zstd", data_page_size=64), table["v"])
    assert_bounded(orc_bytes(table, dictionary_key_size_threshold=1), table["v"])
    assert_bounded(orc_bytes(table, file_version="0.11", compression="zlib"), table["v"])


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_shared_prefixes_count_in_every_codec(assert_bounded, codec):
    for version in ("1.0", "2.0"):
        assert_bounded(parquet_bytes(PREFIXED, compression=codec, data_page_version=version, **DELTAS), PREFIXED["v"])
    if codec != "brotli":
        codec = {"none": "uncompressed", "gzip": "zlib"}.get(codec, codec)
        assert_bounded(orc_bytes(PREFIXED, compression=codec), PREFIXED["v"])


def test_an_arrow_dictionary_and_another_writer_are_bounded(assert_bounded, tmp_path):
    assert_bounded(parquet_bytes(pa.table({"v": TEXTS.dictionary_encode()})), TEXTS)
    for values, version in product((TEXTS, LISTS), ("v1", "v2")):
        with duckdb.connect() as db:
            db.register("sent", pa.table({"v": values}))
            db.execute(f"copy sent to '{tmp_path}/other' (format parquet, parquet_version {version})")
        assert_bounded((tmp_path / "other").read_bytes(), values)


def test_a_footer_that_understates_sizes_changes_nothing(assert_bounded):
    options = {"use_dictionary": False, "compression": "zstd", "data_page_size": 4096, "write_batch_size": 4}
    content = parquet_bytes(pa.table({"v": TEXTS}), **options)
    size = 2 * pq.read_metadata(io.BytesIO(content)).row_group(0).total_byte_size
    stated = bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14 & 127 | 128, size >> 21])
    content = content.replace(stated, b"\x82\x80\x80\x00")
    assert pq.read_metadata(io.BytesIO(content)).row_group(0).total_byte_size == 1
    assert_bounded(content, TEXTS)


def test_what_pages_and_streams_tell_is_true_of_their_values():
    chance = np.random.default_rng(19)
    for longest, usual in ((3, 3), (300, 300), (70_000, 9), (5000, 40)):
        lengths = np.where(chance.random(2000) < 0.01, longest, chance.integers(0, usual, 2000))
        lengths[500:700], lengths[900:910] = np.sort(lengths[500:700]), usual
        table = pa.table({"v": pc.binary_repeat("x", lengths)})

        def pages(table, **options):
            source = pa.BufferReader(parquet_bytes(table, **options))
            return list(pages_of(source, next(parquet_batches.row_groups(source)).parts(1)[0].part(3)))

        dictionary, *data = pages(table, dictionary_pagesize_limit=1 << 24)
        entries = dictionary.entry_lengths()
        assert sorted(entries) == sorted(set(lengths))
        assert 0 <= sum(page.looked_up_bytes(entries, 1) for page in data) - lengths.sum() <= 7 * entries[0]
        assert pages(table, **DELTAS)[0].longest_prefix(1) == np.minimum(lengths[1:], lengths[:-1]).max()
        lists = pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), pa.repeat(True, lengths.sum()))
        runs = [run for page in pages(pa.table({"v": lists})) for run in page.runs(1)]
        assert np.sum(runs, axis=0).tolist() == [np.maximum(lengths, 1).sum(), len(lengths)]
        for options in ({"file_version": "0.11"}, {}, {"compression_strategy": "compression"}):
            stripes = Stripes(pa.BufferReader(orc_bytes(table, **options)), sizes.allowed_at_once(0, Limits()))
            found = stripes._lengths(stripes._stripes[0])[1]
            assert longest <= found.longest <= longest + 2000 and lengths.sum() <= found.total


@pytest.mark.parametrize("letters", [b"ab", b"a\0", b"\0\0\0\1\4", bytes(range(256))])
def test_a_dictionarys_lengths_are_right_whatever_bytes_its_entries_hold(letters):
    chance = random.Random(len(letters))
    for sizes_of_entries in ([4], [0, 1], [0, 256, 3], [1, 4, 9, 512], [65_536, 2]) * 10:
        values = [
            bytes(chance.choices(letters, k=chance.choice(sizes_of_entries))) for _ in range(chance.randint(1, 6))
        ]
        source = pa.BufferReader(parquet_bytes(pa.table({"v": values})))
        dictionary = next(pages_of(source, next(parquet_batches.row_groups(source)).parts(1)[0].part(3)))
        assert dictionary.entry_lengths().tolist() == list(map(len, dict.fromkeys(values)))


def test_ordinary_rows_come_in_large_chunks_whatever_the_row_groups(opened):
    table = pa.table({"n": range(70_000), "t": ["a", "b"] * 35_000})
    for content, lengths in (
        (parquet_bytes(table), [65_536, 4464]),
        (orc_bytes(table), [65_536, 4464]),
        (parquet_bytes(table[:5000], row_group_size=50), [5000]),
    ):
        assert [len(chunk.lines) for chunk in opened(content).chunks()] == lengths


def test_one_long_value_among_many_short_ones_does_not_slow_the_reading():
    source = pa.BufferReader(parquet_bytes(pa.table({"v": ["a", "b"] * 30_000 + ["x" * 500_000]})))
    group, leaf = next(parquet_batches.row_groups(source)), parquet_batches.Leaf(True, 0, 0, True)
    at_once = sizes.allowed_at_once(0, Limits())
    assert next(parquet_batches.batch_sizes(source, group, [leaf], 50_000, at_once)) == 50_000


def record_of(type):
    return {"type": "record", "name": "r", "fields": [{"name": "v", "type": type}]}


SYMBOLS = record_of({"type": "enum", "name": "e", "symbols": [LONG]})


def test_long_avro_symbols_count_toward_a_batch(opened, monkeypatch):
    monkeypatch.setattr(avro, "BATCH_BYTES", BUDGET)
    chunks = list(opened(avro_bytes(SYMBOLS, [{"v": LONG}] * 500)).chunks())
    assert [cell for chunk in chunks for cell in chunk.cells["v"].to_pylist()] == [LONG] * 500
    assert max(chunk.cells.nbytes for chunk in chunks) < 2 * BUDGET


def test_a_file_that_expands_too_far_in_all_is_refused(opened, monkeypatch):
    monkeypatch.setattr(sizes, "_ALWAYS_IN_ALL", BUDGET)
    table = pa.table({"v": TEXTS})
    for content in (
        parquet_bytes(table),
        orc_bytes(table, dictionary_key_size_threshold=1),
        avro_bytes(SYMBOLS, [{"v": LONG}] * 1000),
        avro_bytes(record_of("null"), [{"v": None}] * 10_000),
    ):
        assert list(opened(content, expansion_ratio=10**6).chunks())
        with pytest.raises(UnreadableFile, match=r"more than 100 times its size.*limits.expansion_ratio"):
            list(opened(content, expansion_ratio=100).chunks())


def test_what_cannot_be_read_in_parts_is_refused_past_the_limit(opened):
    row, distinct = pa.table({"v": [[1], [0] * 300_000]}), pa.table({"v": [f"{LONG}{n // 2}" for n in range(2000)]})
    empties = ("null", {"type": "record", "name": "e", "fields": []})
    for content in (
        parquet_bytes(row),
        orc_bytes(row),
        parquet_bytes(distinct, use_dictionary=False, compression="zstd"),
        orc_bytes(distinct, dictionary_key_size_threshold=1, compression="zstd"),
        *(
            avro_bytes(record_of("string"), [{"v": LONG}] * 1000, codec=codec, sync_interval=1 << 30)
            for codec in ("deflate", "bzip2", "xz", "zstandard")
        ),
        *(
            avro_bytes(record_of({"type": "array", "items": items}), [{"v": [value] * 20_000}])
            for items, value in zip(empties, (None, {}), strict=True)
        ),
    ):
        assert list(opened(content).chunks())
        with pytest.raises(UnreadableFile, match=r"limits.document_bytes"):
            list(opened(content, document_bytes=500_000).chunks())
