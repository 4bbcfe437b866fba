"""The data files of a commit. Each file's rows are held back until all of them have been checked."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import Any

import pyarrow as pa

from event_pipeline.convert.lineage import Lineage
from event_pipeline.convert.rows import Rows
from event_pipeline.iceberg.commit import Commit
from event_pipeline.iceberg.writer import DataWriter
from event_pipeline.ledger.file_record import FileRecord

HELD_BYTES = 16 * 2**20


class Output:
    """The data files of one commit. Small files share them; a large one gets its own, so that it can be dropped."""

    def __init__(self, new_writer: Callable[[], DataWriter]) -> None:
        self._new_writer = new_writer
        self._shared: DataWriter | None = None
        self._own: DataWriter | None = None
        self._kept: DataWriter | None = None  # the last large file's, which encodes while the next is read
        self._held: list[pa.RecordBatch] = []
        self._held_bytes = 0
        self._written: list[Any] = []

    def write(self, batch: pa.RecordBatch) -> None:
        self._held.append(batch)
        self._held_bytes += batch.get_total_buffer_size()
        if self._own or self._held_bytes > HELD_BYTES:
            self._own = self._own or self._new_writer()
            self._hand_to(self._own)

    def keep(self) -> None:
        """The rows written since the last `keep` or `drop` belong in the commit."""
        if self._own:
            self._close_kept()
            self._own.flush()
            self._kept, self._own = self._own, None
        elif self._held:
            self._shared = self._shared or self._new_writer()
            self._hand_to(self._shared)

    def adopt(self, data_files: list[Any]) -> None:
        """Files that a worker has written belong in the commit."""
        self._close_kept()
        self._written += data_files

    def drop(self) -> None:
        if self._own:
            self._own.abort()
        self._own, self._held, self._held_bytes = None, [], 0

    def close(self) -> list[Any]:
        self._close_kept()
        if self._shared:
            self._written += self._shared.close()
            self._shared = None
        return self._written

    def abort(self) -> None:
        self.drop()
        for writer in filter(None, (self._kept, self._shared)):
            writer.abort()
        self._kept = self._shared = None

    def _close_kept(self) -> None:
        if self._kept:
            self._written += self._kept.close()
            self._kept = None

    def _hand_to(self, writer: DataWriter) -> None:
        for batch in self._held:
            writer.write(batch)
        self._held, self._held_bytes = [], 0


class Outputs:
    """Where a commit's rows go: the good ones to its table, and the bad ones to that table's quarantine."""

    def __init__(self, commit: Commit, begin_quarantine: Callable[[], Commit], started: datetime) -> None:
        self.commit, self._begin_quarantine, self.started = commit, begin_quarantine, started
        self.rows, self.bad_rows = Output(commit.writer), Output(lambda: self.quarantine.writer())
        self._lineage = Lineage(0, "", "", "", started)

    @cached_property
    def quarantine(self) -> Commit:
        """Only its writers are used. The rows are committed after the table's own, by `recovery.finish`."""
        return self._begin_quarantine()

    def loaded_at(self, file: FileRecord) -> datetime:
        return file.loaded_at or self.started

    def write(self, file: FileRecord, rows: Rows) -> None:
        lineage = Lineage(file.id, file.partner, file.uri, file.plan_id or "", self.loaded_at(file))
        if lineage != self._lineage:
            self._lineage = lineage
        if len(rows.lines):
            self.rows.write(self._lineage.rows(rows, self.commit.arrow_schema))
        if rows.bad:
            self.bad_rows.write(lineage.quarantined(rows, self.quarantine.arrow_schema))

    def keep(self) -> None:
        self.rows.keep()
        self.bad_rows.keep()

    def drop(self) -> None:
        self.rows.drop()
        self.bad_rows.drop()

    def abort(self) -> None:
        self.rows.abort()
        self.bad_rows.abort()
        self.commit.abandon()
        if "quarantine" in vars(self):
            self.quarantine.abandon()
