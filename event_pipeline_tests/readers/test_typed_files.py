from datetime import datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from event_pipeline.errors import UnreadableFile
from event_pipeline.schema.formats import Limits
from event_pipeline_tests.readers.writers import WRITERS, avro_bytes, orc_bytes, parquet_bytes

AN_ID = "12345678-1234-5678-1234-567812345678"
ARROW = [
    (pa.array([0.1], pa.float32()), "0.1"),
    (pa.array([2**64 - 1], pa.uint64()), "18446744073709551615"),
    (pa.array([1_000_000_001], pa.timestamp("ns")), "1970-01-01T00:00:01.000000001"),
    (pa.array([0], pa.timestamp("ms", "Asia/Tokyo")), "1970-01-01T00:00:00Z"),
    (pa.array([3_000_000], pa.date32()), "10183-09-21"),
    (pa.array([2**31 - 1], pa.date32()), "5881580-07-11"),
    (pa.array([1500], pa.duration("ms")), "1500 ms"),
    (pa.array([b"\0\xff"]), "0x00ff"),
    (pa.array([UUID(AN_ID).bytes], pa.uuid()), AN_ID),
    (pa.array(["a"]).dictionary_encode(), "a"),
    (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), [{"key": "k", "value": "1"}]),
    (pa.array([{"a": 1, "A": 2, "b.c": 3}]), {"a": "1", "A (2)": "2", "b_c": "3"}),
    (pa.nulls(1), None),
]
AVRO = [
    ("float", 0.1, "0.1"),
    ("double", float("inf"), "inf"),
    (["null", "long", "string"], 2**63 - 1, "9223372036854775807"),
    ({"type": "long", "logicalType": "timestamp-nanos"}, 1_000_000_001, "1970-01-01T00:00:01.000000001Z"),
    ({"type": "long", "logicalType": "local-timestamp-millis"}, 10_000, "1970-01-01T00:00:10"),
    ({"type": "int", "logicalType": "time-millis"}, 1500, "00:00:01.5"),
    ({"type": "int", "logicalType": "date"}, 3_000_000, "10183-09-21"),
    (
        {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 2},
        Decimal(f"-{'1' * 33}.10"),
        f"-{'1' * 33}.10",
    ),
    ({"type": "fixed", "name": "d", "size": 12, "logicalType": "duration"}, b"\1\0\0\0" * 3, "P1M1DT0.001S"),
    ({"type": "string", "logicalType": "uuid"}, AN_ID, AN_ID),
    ({"type": "enum", "name": "e", "symbols": ["A"]}, "A", "A"),
    ("bytes", b"\0\xff", "0x00ff"),
    ({"type": "map", "values": "int"}, {"k": 1}, [{"key": "k", "value": "1"}]),
    (["null", "r"], {"v": {"v": None}}, {"v": {"v": None}}),
]


def record_of(type):
    return {"type": "record", "name": "r", "fields": [{"name": "v", "type": type}]}


@pytest.mark.parametrize(("array", "cell"), ARROW, ids=[str(array.type) for array, _ in ARROW])
def test_parquet_values_are_spelled_exactly(read, array, cell):
    assert read(parquet_bytes(pa.table({"v": array}))).rows == [[cell]]


@pytest.mark.parametrize(("type", "value", "cell"), AVRO, ids=range(len(AVRO)))
def test_avro_values_are_spelled_exactly(read, type, value, cell):
    assert read(avro_bytes(record_of(type), [{"v": value}])).rows == [[cell]]


@pytest.mark.parametrize("codec", ["deflate", "bzip2", "xz", "snappy", "zstandard"])
def test_avro_codecs(read, codec):
    assert read(avro_bytes(record_of("int"), [{"v": 1}], codec=codec)).rows == [["1"]]


def test_far_timestamps_do_not_wrap_around(read):
    times = [datetime(9999, 12, 31, 23, 59, 59, 999999), datetime(1, 1, 1), datetime(2025, 4, 3, 0, 0, 10), None]
    got = read(parquet_bytes(pa.table({"v": times}), use_deprecated_int96_timestamps=True))
    assert got.rows == [[time and time.isoformat()] for time in times]
    with pytest.raises(UnreadableFile, match="outside the years 1677 to 2262"):
        read(orc_bytes(pa.table({"v": times})))


def test_an_orc_union_gives_each_value(read):
    union = pa.UnionArray.from_sparse(pa.array([0, 1], pa.int8()), [pa.array([1, None]), pa.array([None, "x"])])
    assert read(orc_bytes(pa.table({"v": union}))).rows == [["1"], ["x"]]


@pytest.mark.parametrize("kind", ["avro", "parquet", "orc"])
def test_damage_costs_a_row_or_names_the_file(read, kind):
    options = {"compression": "none", "write_statistics": False} if kind == "parquet" else {}
    content = WRITERS[kind](pa.table({"v": ["aaaa", "mmmm", "zzzz"], "w": [[[1]]] * 3}), **options)
    got = read(content.replace(b"mmmm", b"mm\xffm"), null_words=("zzzz",))
    assert ([row[0] for row in got.rows], got.lines, got.set_aside) == (["aaaa", None], [1, 3], [(2, True)])
    for length in (20, len(content) // 2, len(content) - 3):
        with pytest.raises(UnreadableFile, match=f"(?i){kind} data is cut off or damaged"):
            read(content[:length])
    for limit in ("columns", "nesting", "field_bytes"):
        with pytest.raises(UnreadableFile, match=f"limits.{limit}"):
            read(content, Limits(**{limit: 1}))
