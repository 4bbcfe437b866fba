"""Gives rows the shape of their table, with the columns that say where each came from."""

from dataclasses import dataclass, field
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.convert.rows import Rows
from event_pipeline.errors import UnreadableFile
from event_pipeline.plans.omissions import Lines
from event_pipeline.schema.types import TEXT, Column

# A row's key is its file's id followed by its line, so a rebuild gives it the same key and writers need no counter.
LINES_PER_FILE = 10**9

QUARANTINE_COLUMNS = (
    Column(name="raw", type=TEXT, doc="The row as the file has it."),
    Column(name="reason", type=TEXT, doc="Why it was not loaded."),
)


@dataclass(frozen=True)
class Lineage:
    file_id: int
    partner: str
    uri: str
    plan_id: str
    loaded_at: datetime
    # A large file's chunks share these.
    _repeated: dict[str, pa.Array] = field(default_factory=dict, init=False, compare=False, repr=False)

    def rows(self, rows: Rows, schema: pa.Schema) -> pa.RecordBatch:
        return self._batch(rows.to_store(), rows.lines, rows.chunk.per_line, schema)

    def quarantined(self, rows: Rows, schema: pa.Schema) -> pa.RecordBatch:
        columns = {"raw": pa.array([row.raw for row in rows.bad]), "reason": pa.array([row.reason for row in rows.bad])}
        return self._batch(columns, pa.array([row.line for row in rows.bad], pa.int64()), rows.chunk.per_line, schema)

    def _batch(self, columns: dict[str, pa.Array], lines: pa.Array, per_line: int, schema: pa.Schema) -> pa.RecordBatch:
        count = len(lines)
        if count and lines[-1].as_py() >= LINES_PER_FILE:
            raise UnreadableFile(f"it has more than the limit of {LINES_PER_FILE // per_line - 1:,} lines. Split it.")
        in_file = pc.divide(lines, per_line) if per_line > 1 else lines
        same = {
            "_partner": self.partner,
            "_source_file": self.uri,
            "_plan": self.plan_id,
            "_loaded_at": self.loaded_at,
            "_file_id": self.file_id,
        }
        given = {"_line": in_file, "_row_key": pc.add(lines, self.file_id * LINES_PER_FILE)} | columns
        arrays = [
            given[each.name] if each.name in given else self._repeat(each, same.get(each.name), count)
            for each in schema
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    def _repeat(self, column: pa.Field, value: object, count: int) -> pa.Array:
        if value is None:
            return pa.repeat(pa.scalar(None, column.type), count)
        if column.name not in self._repeated or len(self._repeated[column.name]) < count:
            self._repeated[column.name] = pa.repeat(pa.scalar(value, column.type), count)
        return self._repeated[column.name].slice(0, count)


def lines_of_keys(row_keys: pa.Array) -> Lines:
    """The lines, as a conversion numbers them, of rows that have not inherited their keys."""
    return row_keys.to_numpy() % LINES_PER_FILE
