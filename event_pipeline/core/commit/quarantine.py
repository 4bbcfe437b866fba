"""The table beside each table that holds its bad rows."""

from collections.abc import Iterable

import numpy as np

from event_pipeline.convert.lineage import QUARANTINE_COLUMNS, lines_of_keys
from event_pipeline.iceberg.catalog import Lake
from event_pipeline.iceberg.commit import Commit
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.schema.changes import CreateTable
from event_pipeline.schema.names import quarantine_table

_ROWS_AT_ONCE = 2_000_000


def begin_quarantine(lake: Lake, table: str) -> Commit:
    name = quarantine_table(table)
    creation = CreateTable(columns=QUARANTINE_COLUMNS, doc=f"Rows that did not fit {table}.")
    return lake.begin(name, [] if lake.open(name) else [creation])


class QuarantinedLines:
    """Each file's lines in quarantine, asked for in this order. Files share data files, so many are read at once."""

    def __init__(self, lake: Lake, table: str, files: Iterable[FileRecord]) -> None:
        self._lake, self._table = lake, table
        self._groups: dict[int, list[int]] = {}
        self._read: dict[int, list[np.ndarray]] = {}
        group, rows = list[int](), 0
        for file in (file for file in files if file.rows_quarantined):
            if (rows := rows + file.rows_quarantined) > _ROWS_AT_ONCE:
                group, rows = [], file.rows_quarantined
            group.append(file.id)
            self._groups[file.id] = group

    def of(self, file: FileRecord) -> set[int]:
        if not file.rows_quarantined:
            return set()
        if file.id not in self._read:
            self._read_group(self._groups.get(file.id, [file.id]))
        return {line for lines in self._read[file.id] for line in lines.tolist()}

    def _read_group(self, file_ids: list[int]) -> None:
        self._read = {file_id: [] for file_id in file_ids}
        kept = self._lake.open(quarantine_table(self._table))
        for batch in kept.batches(["_file_id", "_row_key"], file_ids) if kept else ():
            owners, lines = batch["_file_id"].to_numpy(), lines_of_keys(batch["_row_key"])
            order = np.argsort(owners, kind="stable")
            ids, starts = np.unique(owners[order], return_index=True)
            for file_id, own in zip(ids.tolist(), np.split(lines[order], starts[1:]), strict=False):
                self._read[file_id].append(own)
