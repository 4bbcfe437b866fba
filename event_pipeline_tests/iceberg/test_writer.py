import errno
import os
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.expressions import EqualTo
from pyiceberg.io.pyarrow import parquet_file_to_data_file

from event_pipeline.iceberg import storage
from event_pipeline.iceberg.writer import DataWriter
from event_pipeline.schema.types import BOOLEAN, DATE, DOUBLE, LONG, TEXT, TIME, TIMESTAMPTZ, decimal
from event_pipeline_tests.iceberg.tables import NAME, agreed_rows, batch, create, load, struct
from event_pipeline_tests.other_engine import read_with_duckdb


def small_writer(lake, **sizes):
    table = load(lake, create(a=TEXT), []).iceberg
    return lake.begin(NAME, []), DataWriter(table.io, table.location_provider(), table.schema(), 0, **sizes)


def test_tiny_batches_make_one_row_group(lake):
    commit = lake.begin(NAME, create(a=LONG))
    writer = commit.writer()
    for number in range(200):
        writer.write(batch(commit, [{"a": number}]))
    [data_file] = writer.close()
    file = pq.ParquetFile(data_file.file_path.removeprefix("file://"))
    assert file.num_row_groups == 1
    assert file.read()["a"].to_pylist() == list(range(200))
    assert data_file.file_size_in_bytes == len(lake.catalog._load_file_io().new_input(data_file.file_path))


def test_a_large_batch_rolls_over_several_files(lake):
    commit, writer = small_writer(lake, target_file_bytes=8_000, row_group_bytes=20_000)
    rows = [{"a": f"value {number}"} for number in range(3_000)]
    writer.write(batch(commit, rows))
    files = writer.close()
    commit.add(files)
    assert 1 < len(files) < sum(len(file.split_offsets) for file in files)
    assert agreed_rows(commit.commit("rolled")) == rows


def test_no_rows_make_no_file(lake, tmp_path):
    commit = lake.begin(NAME, create(a=LONG))
    writer = commit.writer()
    writer.write(batch(commit, []))
    assert writer.close() == list(tmp_path.rglob("*.parquet")) == []


def test_a_batch_in_another_schema_is_refused(lake):
    with pytest.raises(ValueError, match="schema"):
        lake.begin(NAME, create(a=LONG)).writer().write(pa.record_batch({"a": ["1"]}))


def test_abort_leaves_no_file(lake, tmp_path):
    commit, writer = small_writer(lake, target_file_bytes=8_000, row_group_bytes=20_000)
    writer.write(batch(commit, [{"a": str(number)} for number in range(3_000)]))
    assert list(tmp_path.rglob("*.parquet"))
    writer.abort()
    assert not list(tmp_path.rglob("*.parquet"))


def test_a_full_disk_on_the_second_thread_reaches_the_caller(lake, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left")

    commit, writer = small_writer(lake, target_file_bytes=1, row_group_bytes=1)
    (tmp_path / "warehouse/shop/items/data").mkdir()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        writer.write(batch(commit, [{"a": "x"}] * 3))
    with pytest.raises(OSError, match="No space"):
        writer.close()
    assert not list(tmp_path.rglob("*.parquet"))


def test_bounds_equal_those_of_pyiceberg(lake):
    types = {"a": LONG, "b": DOUBLE, "c": BOOLEAN, "d": DATE, "e": TIME, "f": TIMESTAMPTZ}
    types |= {"g": decimal(5, 2), "h": decimal(18, 2), "i": decimal(30, 2)}
    rows = [
        dict.fromkeys(types, number) | {"c": number > 0, "e": abs(number), "s": {"x": 1}, "t": text, "_partner": text}
        for number, text in [(-300, "a" * 30), (7, "é" * 30)]
    ]
    table = load(lake, create(s=struct(x=LONG, y=TEXT), t=TEXT, **types), [*rows, {}])
    [ours] = table.data_files()
    theirs = parquet_file_to_data_file(table.iceberg.io, table.iceberg.metadata, ours.file_path)
    assert dict(ours.lower_bounds) == theirs.lower_bounds
    assert dict(ours.upper_bounds) == theirs.upper_bounds
    assert ours.split_offsets == theirs.split_offsets
    assert ours.upper_bounds[table.iceberg.schema().find_field("_partner").field_id].decode() == "é" * 30


def test_bounds_never_hide_a_nan(lake):
    table = load(lake, create(a=DOUBLE), [{"a": 1.0}, {"a": float("nan")}])
    assert len(read_with_duckdb(table.metadata_location, "isnan(a)")) == 1


@pytest.mark.parametrize("text", ["z" * 10_000, "\ud7ff" * 20, "\U0010ffff" * 20], ids=["long", "d7ff", "last"])
def test_bounds_never_hide_a_row(lake, text):
    commit, writer = small_writer(lake, row_group_bytes=1)
    writer.write(batch(commit, [{"a": "b"}, {"a": text}, {"a": None}]))
    commit.add(writer.close())
    table = commit.commit("long")
    assert table.iceberg.scan(EqualTo("a", text)).to_arrow().num_rows == 1
    assert len(read_with_duckdb(table.metadata_location, "a > 'c'")) == 1


@pytest.mark.parametrize("writes_that_work", [0, 2, 1000])
def test_a_large_file_is_whole_or_its_failed_write_reaches_the_caller(lake, tmp_path, monkeypatch, writes_that_work):
    commit, writer = small_writer(lake, row_group_bytes=20_000)
    rows, write, calls = [{"a": f"value {number}"} for number in range(3_000)], storage._SyncedStream.write, count()

    def faltering(stream, data):
        if next(calls) == writes_that_work:
            raise OSError(errno.ENOSPC, "No space left")
        return write(stream, data)

    monkeypatch.setattr("event_pipeline.iceberg.writer._STORED_AT_ONCE", 1000)
    monkeypatch.setattr(storage, "_SENT_AT_ONCE", 5000)
    monkeypatch.setattr(storage._SyncedStream, "write", faltering)
    if writes_that_work == 1000:
        writer.write(batch(commit, rows))
        commit.add(writer.close())
        assert next(calls) > 3 and agreed_rows(commit.commit("large")) == rows
        return
    with pytest.raises(OSError) as raised:
        writer.write(batch(commit, rows))
        writer.close()
    writer.abort()
    assert raised.value.errno == errno.ENOSPC and next(calls) == writes_that_work + 1
    assert not list(tmp_path.rglob("*.parquet"))
