"""Weighs whether a file sent under an old name corrects the old one or follows it."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pyarrow as pa

from event_pipeline.convert.compare.unmapped import label, telling_keys, with_unmapped
from event_pipeline.convert.conversion import Conversion
from event_pipeline.plans.resends import Overlap
from event_pipeline.schema.names import header_key
from event_pipeline.schema.types import TEXT, ColumnType
from event_pipeline.values.arrow import arrow_type

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_KEY_KINDS = ("text", "long", "timestamp", "timestamptz")
_DATE_KINDS = ("date", "timestamp", "timestamptz")


@contextmanager
def scratch_database(memory: str = "1GB") -> Iterator["DuckDBPyConnection"]:
    """Spills to disk, so that comparing large files takes bounded memory."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder:
        config: dict[str, str | bool | int | float | list[str]] = {"memory_limit": memory, "temp_directory": folder}
        with duckdb.connect(config=config) as db:
            yield db.execute("SET enable_progress_bar = false")


def compare(old: Conversion, new: Conversion, shared: Mapping[str, ColumnType]) -> Overlap:
    """On the columns that both files fill, and on what their other headers say of each row."""
    unmapped = telling_keys(old, new) if shared else []
    shared = {**shared, **dict.fromkeys(map(label, unmapped), TEXT)}
    written = {label(header_key(header)): header for header in new.headers}
    names = {f"c{place}": name for place, name in enumerate(shared)}
    if not names:
        return Overlap(old_rows=sum(len(rows.lines) for rows in old), new_rows=sum(len(rows.lines) for rows in new))
    with scratch_database() as db:

        def count(sql: str) -> int:
            return db.execute(f"SELECT count(*) FROM ({sql})").fetchall()[0][0]

        def is_key(column: str) -> bool:
            distinct = [count(f"SELECT DISTINCT {column} FROM {t} WHERE {column} IS NOT NULL") for t in ("old", "new")]
            return distinct == [old.good, new.good]

        schema = pa.schema([(alias, arrow_type(shared[name])) for alias, name in names.items()])
        for table, conversion in (("old", old), ("new", new)):
            parts = with_unmapped(conversion, unmapped)
            batches = (pa.record_batch([rows.columns[n] for n in names.values()], schema=schema) for rows in parts)
            db.from_arrow(pa.RecordBatchReader.from_batches(schema, batches)).create(table)
        key = next((alias for alias, name in names.items() if shared[name].kind in _KEY_KINDS and is_key(alias)), None)
        marker = key or next((alias for alias, name in names.items() if shared[name].kind in _DATE_KINDS), None)
        rest = " AND ".join([f"old.{c} IS NOT DISTINCT FROM new.{c}" for c in names if c != marker] or ["false"])
        return Overlap(
            old_rows=old.good,
            new_rows=new.good,
            same_rows=count("FROM old INTERSECT ALL FROM new"),
            marker=written.get(names[marker], names[marker]) if marker else None,
            is_key=key is not None,
            is_dated=any(kind.kind in _DATE_KINDS for kind in shared.values()),
            shared_markers=count(f"SELECT {marker} FROM old INTERSECT SELECT {marker} FROM new") if marker else 0,
            same_but_marker=count(f"SELECT 1 FROM old POSITIONAL JOIN new WHERE {rest}") if marker else 0,
        )
