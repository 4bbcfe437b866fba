"""A Parquet or ORC file gives the same rows whether its values stay typed or are spelled first."""

from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from event_pipeline.convert.conversion import Conversion
from event_pipeline.plans.derivations import Scaled, path_into
from event_pipeline.plans.mapping import Entry, Fix, Mapping, ReadSpec
from event_pipeline.readers.detection import open_file
from event_pipeline.readers.trees.outlines import json_text
from event_pipeline.schema import types
from event_pipeline.schema.formats import EDITION, FileFormat, Limits
from event_pipeline.schema.types import OTHER, Column, TableTypes
from event_pipeline.values import spelling
from event_pipeline_tests.readers.writers import orc_bytes, parquet_bytes

CENTS = types.decimal(9, 2)
NULL_WORDS = ("-999", "nan", "1900-01-01T00:00:00", "0999")
VALUES = {
    "n": [1, -999, 999, 7, None],
    "x": [19.99, 0.125, float("nan"), float("inf"), -999.0, 2.0, None],
    "at": [datetime(2025, 4, 3), datetime(1900, 1, 1), datetime(2025, 4, 3, 1), None],
    "s": [{"a": 1.5, "b": [1, -999]}, {"a": 0.001, "b": []}, None],
    "t": ["é", "", "-999"],
}
FILLS = {
    Entry(source="n", column="n"): types.LONG,
    Entry(source="x", column="x"): CENTS,
    Entry(source="at", column="at"): types.DATE,
    Entry(source="s", column="s"): types.TEXT,
    Entry(source="s.a", column="a", derived=path_into("s", ("a",))): CENTS,
    Entry(source="s.b", column="b", derived=path_into("s", ("b", 1))): types.LONG,
    Entry(source="n2", column="n2", derived=Scaled(kind="multiply", header="n", factor=Decimal(2))): types.LONG,
    Entry(source="t", column=None, other=True): None,
}
WRITERS = [parquet_bytes, orc_bytes, lambda table: parquet_bytes(table, use_deprecated_int96_timestamps=True)]


def converted(reader, fills, fixes=()):
    columns = [Column(name=entry.column, type=type) for entry, type in fills.items() if type]
    spec = ReadSpec(mapping=Mapping(entries=tuple(fills)), file_format=FileFormat(edition=EDITION), fixes=fixes)
    conversion = Conversion(reader, spec, TableTypes([*columns, OTHER]))
    [rows] = conversion
    return pa.table(rows.to_store()), rows.lines, rows.bad, list(rows.nulled), conversion.replan


def opened(path, content, null_words=()):
    path.write_bytes(content)
    return open_file(path, "sent", FileFormat(edition=EDITION, null_words=null_words), Limits())


@pytest.mark.parametrize("write", WRITERS, ids=["parquet", "orc", "int96"])
@pytest.mark.parametrize(
    "fixes", [(), (Fix(source="x", old="0.125", new="0.13"), Fix(source="s.a", old="0.001", new="0"))]
)
def test_typed_cells_give_the_rows_that_their_text_does(tmp_path, write, fixes):
    chance = np.random.default_rng(19)
    table = pa.table({name: pa.array(each).take(chance.integers(len(each), size=200)) for name, each in VALUES.items()})
    reader = opened(tmp_path / "sent", write(table), NULL_WORDS)
    [chunk] = reader.chunks()
    spelled = SimpleNamespace(
        headers=reader.headers, native=reader.native, chunks=lambda: iter([replace(chunk, given=chunk.cells)])
    )
    got = converted(reader, FILLS, fixes)
    assert got == converted(spelled, FILLS, fixes)
    assert len(got[1]) and got[2] and got[4]
    assert chunk.raw(range(200)) == [json_text(row) for row in chunk.cells.to_pylist()]
    assert set(chunk.cells["n"].to_pylist()) == {"1", "999", "7", None}
    assert set(chunk.cells["x"].to_pylist()) == {"19.99", "0.125", "inf", "2", None}
    assert set(chunk.cells["at"].to_pylist()) == {"2025-04-03T00:00:00", "2025-04-03T01:00:00", None}


@pytest.mark.parametrize("write", WRITERS, ids=["parquet", "orc", "int96"])
def test_values_that_fit_are_never_spelled(tmp_path, monkeypatch, write):
    table = pa.table({"n": [1], "x": [19.99], "at": [datetime(2025, 4, 3)], "s": [{"a": 1.5, "b": [1, 2]}]})
    reader = opened(tmp_path / "sent", write(table), ("n/a", "-"))
    monkeypatch.delattr(spelling, "_spell_scalars")
    fills = {entry: type for entry, type in FILLS.items() if entry.column in ("n", "x", "at", "a", "b")}
    [row] = converted(reader, fills)[0].to_pylist()
    assert list(row.values()) == [1, Decimal("19.99"), datetime(2025, 4, 3).date(), Decimal("1.5"), 2]


def test_a_character_split_between_two_values_spoils_both(tmp_path):
    table = pa.table({"t": pa.array([b"ok", b"a\xc3", b"\xa9b", "é".encode()]).view(pa.string())})
    [chunk] = opened(tmp_path / "sent", parquet_bytes(table, write_statistics=False)).chunks()
    assert (chunk.cells["t"].to_pylist(), [row.line for row in chunk.bad]) == (["ok", "é"], [2, 3])
