"""Reads from the quarantine the rows that a partner can do something about."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.convert.lineage import LINES_PER_FILE
from event_pipeline.iceberg.catalog import Lake
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.omissions import Lines
from event_pipeline.readers.excluded_rows import Rule
from event_pipeline.readers.tables import non_data_rows
from event_pipeline.readers.tables.row_patterns import HEADING, OTHER_TABLE
from event_pipeline.readers.tables.statistic_rows import STATISTIC
from event_pipeline.readers.tables.sum_rows import BALANCE
from event_pipeline.schema.names import quarantine_table

# The quarantine keeps no cause, so these are known by the readers' own words.
_NO_DATA = pa.array([*non_data_rows.REASONS, HEADING, OTHER_TABLE, STATISTIC, BALANCE])
_LEFT_OUT = Rule("").reason.removesuffix('"')
_MAX_CELL_LENGTH = 5000


class Refusal(NamedTuple):
    file: FileRecord
    lines: Lines  # rising, as a conversion numbers them


class RefusedRow(NamedTuple):
    file_id: int
    line: int
    reason: str
    raw: str


def refusals_of(lake: Lake, found: Sequence[FileRecord]) -> list[Refusal]:
    """One for each file, even if it has no lines."""
    parts = [batch["_row_key"].filter(_is_fault(batch)).to_numpy() for batch in _batches(lake, found)]
    keys = np.sort(np.concatenate([np.zeros(0, np.int64), *parts]))

    def lines_of(file: FileRecord) -> Lines:
        start, stop = keys.searchsorted([file.id * LINES_PER_FILE, (file.id + 1) * LINES_PER_FILE])
        return keys[start:stop] % LINES_PER_FILE

    return [Refusal(file, lines_of(file)) for file in found]


def row_keys(refusals: Sequence[Refusal]) -> np.ndarray:
    return np.concatenate([file.id * LINES_PER_FILE + lines for file, lines in refusals])


def first_rows(lake: Lake, refusals: Sequence[Refusal], most: int) -> list[RefusedRow]:
    """Each file gets its share, so that one with very many does not crowd out the rest."""
    places = np.concatenate([np.arange(len(lines)) for _, lines in refusals])
    keys = row_keys(refusals)[np.argsort(places, kind="stable")[:most]]
    wanted, rows = pa.array(keys), {}
    for batch in _batches(lake, [file for file, _ in refusals]):
        for row in batch.filter(pc.is_in(batch["_row_key"], wanted)).to_pylist():
            rows[row["_row_key"]] = RefusedRow(row["_file_id"], row["_line"], _cut(row["reason"]), _cut(row["raw"]))
    return [rows[key] for key in keys.tolist() if key in rows]


def _batches(lake: Lake, found: Sequence[FileRecord]) -> Iterator[pa.RecordBatch]:
    by_table: dict[tuple[str, str], list[int]] = defaultdict(list)
    for file in found:
        if file.table_name and file.rows_quarantined:
            by_table[file.table_name, file.partner].append(file.id)
    for (table, partner), ids in by_table.items():
        if kept := lake.open(quarantine_table(table)):
            for batch in kept.batches(["_partner", "_file_id", "_row_key", "_line", "reason", "raw"], ids):
                # A ledger that was restored from a backup may have given a file's number out again.
                yield batch.filter(pc.equal(batch["_partner"], partner))


def _is_fault(batch: pa.RecordBatch) -> pa.Array:
    reasons = batch["reason"]
    is_no_data = pc.or_(pc.is_in(reasons, _NO_DATA), pc.starts_with(reasons, _LEFT_OUT))
    return pc.invert(pc.or_(is_no_data, pc.equal(pc.utf8_trim_whitespace(batch["raw"]), "")))


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_CELL_LENGTH else f"{text[:_MAX_CELL_LENGTH]}…"
