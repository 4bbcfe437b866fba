"""Small tables, and a check that every reader sees the same rows in them."""

from datetime import time
from itertools import count

import pyarrow as pa
from pyiceberg.table import StaticTable
from pyiceberg.types import ListType, StructType, TimeType

from event_pipeline.iceberg.catalog import Lake
from event_pipeline.iceberg.query import connect
from event_pipeline.schema.changes import CreateTable
from event_pipeline.schema.types import Column, ColumnType
from event_pipeline_tests.other_engine import read_with_duckdb

NAME = "shop.items"
_keys = count(1)


def lake_in(folder):
    return Lake({"type": "sql", "uri": f"sqlite:///{folder}/catalog.db", "warehouse": f"{folder}/warehouse"})


def columns(**types):
    return tuple(Column(name=name, type=kind) for name, kind in types.items())


def create(**types):
    return [CreateTable(columns=columns(**types))]


def struct(**types):
    return ColumnType(kind="struct", fields=columns(**types))


def list_of(item):
    return ColumnType(kind="list", item=item)


def batch(commit, rows):
    return pa.RecordBatch.from_pylist(
        [{"_file_id": 1, "_row_key": next(_keys)} | row for row in rows], commit.arrow_schema
    )


def write(commit, rows):
    writer = commit.writer()
    writer.write(batch(commit, rows))
    return writer.close()


def load(lake, changes, rows, name=NAME, marker="loaded"):
    commit = lake.begin(name, changes)
    commit.add(write(commit, rows))
    return commit.commit(marker)


def with_times(rows, schema):
    """Other engines see times as text."""

    def parsed(value, kind):
        if isinstance(value, str) and isinstance(kind, TimeType):
            return time.fromisoformat(value)
        if isinstance(value, dict) and isinstance(kind, StructType):
            return {field.name: parsed(value[field.name], field.field_type) for field in kind.fields}
        return [parsed(item, kind.element_type) for item in value] if value and isinstance(kind, ListType) else value

    return [parsed(row, schema.as_struct()) for row in rows]


def agreed_rows(table):
    """The table's own columns in the order written, once four readers have agreed on them."""
    readings = [
        [row for part in table.batches() for row in part.to_pylist()],
        with_times(StaticTable.from_metadata(table.metadata_location).scan().to_arrow().to_pylist(), table.schema),
        with_times(read_with_duckdb(table.metadata_location), table.schema),
        connect({NAME: table}).execute(f"FROM {NAME}").to_arrow_table().to_pylist(),
    ]
    first, *others = (sorted(rows, key=lambda row: row["_row_key"]) for rows in readings)
    for reader, other in zip(("pyiceberg", "DuckDB's extension", "query"), others, strict=True):
        assert other == first, f"{reader} reads {other}, not {first}"
    assert table.row_count == len(first)
    return [{name: value for name, value in row.items() if not name.startswith("_")} for row in first]
