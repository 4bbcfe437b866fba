"""A commit whose files are converted and written by the workers. Whether each is kept is still decided here."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from types import TracebackType
from typing import Any

from event_pipeline.convert.conversion import Conversion
from event_pipeline.core.commit.quarantine import quarantined_lines
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.write.outputs import Output
from event_pipeline.core.write.table_write import Staged, TableWrite
from event_pipeline.iceberg.delegation import Delegation, delegated
from event_pipeline.integrations.dask.cluster import WorkersUnavailable, is_for_workers, outcome, workers_of
from event_pipeline.ledger.files import FileRecord
from event_pipeline.plans.state import TableState
from event_pipeline.schema.changes import Change
from event_pipeline.schema.types import ColumnType


@dataclass(frozen=True)
class Order:
    """What a worker needs to know of the commit."""

    types: dict[str, ColumnType]
    rows: bytes
    bad_rows: bytes


@dataclass(frozen=True)
class Written:
    staged: Staged
    rows: list[Any]
    bad_rows: list[Any]


class DelegatedWrite(TableWrite):
    def __init__(self, pipeline: Pipeline, table: TableState, changes: Sequence[Change], is_repair: bool) -> None:
        super().__init__(pipeline, table, changes, is_repair)
        self._waiting: deque[tuple[FileRecord, bool]] = deque()
        self._running: deque[tuple[FileRecord, Any]] = deque()
        self._expected: set[int] = set()
        self._written: Written | None = None

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            if kind is None or issubclass(kind, Exception):
                with suppress(WorkersUnavailable):
                    self._pass_over_rest()
        finally:
            super().__exit__(kind, error, trace)

    def expect(self, files: Sequence[FileRecord], again: bool = False) -> Sequence[FileRecord]:
        if files:
            workers_of(self._pipeline)  # a wrong address shows with the first file, however small
        large = [file for file in files if is_for_workers(self._pipeline, file)]
        self._pass_over_rest()
        self._waiting.extend((file, again) for file in large)
        self._expected = {file.id for file in large}
        return files

    def stage(self, file: FileRecord, expected_bad: set[int] | None = None) -> Staged:
        self._written = self._collect(file) if file.id in self._expected else None
        return self._written.staged if self._written else super().stage(file, expected_bad)

    def keep(self, staged: Staged) -> None:
        if written := self._written:
            rows, bad_rows = self._delegations
            rows.keep(written.rows)
            bad_rows.keep(written.bad_rows)
            self._rows.adopt(written.rows)
            self._bad_rows.adopt(written.bad_rows)
        self._written = None
        super().keep(staged)

    def commit(self, plan_ids: Sequence[str]) -> None:
        self._pass_over_rest()
        for delegation in vars(self).get("_delegations", ()):
            if unseen := delegation.sweep():
                raise WorkersUnavailable(
                    f"A worker wrote {unseen[0]}, which cannot be seen from here. Workers need the same warehouse, "
                    "on S3 or mounted at the same path."
                )
        super().commit(plan_ids)

    def _collect(self, file: FileRecord) -> Written | None:
        while True:
            self._send_more()
            sent, future = self._running.popleft()
            self._expected.remove(sent.id)
            if sent.id == file.id:
                assert sent == file
                return outcome(self._pipeline, future, file)
            workers_of(self._pipeline).wait(future)

    def _send_more(self) -> None:
        workers = workers_of(self._pipeline)
        order = Order(self.types, *(delegation.warrant for delegation in self._delegations))
        while self._waiting and len(self._running) < workers.most_ahead:
            file, again = self._waiting.popleft()
            expected_bad = set[int]() if again else None
            if again and file.rows_quarantined:
                expected_bad = quarantined_lines(self._pipeline, self.table.name, [file.id])
            dated = file.replace(loaded_at=file.loaded_at or self._started)
            self._running.append((file, workers.submit(write_rows, dated, order, expected_bad)))

    def _pass_over_rest(self) -> None:
        """A running task cannot be stopped, and its files can only be deleted once it has written them."""
        self._waiting.clear()
        self._expected.clear()
        while self._running:
            workers_of(self._pipeline).wait(self._running.popleft()[1])

    @cached_property
    def _delegations(self) -> tuple[Delegation, Delegation]:
        return Delegation(self._commit), Delegation(self._quarantine)


class _WorkersPart(TableWrite):
    """Just enough of a write to stage one file."""

    def __init__(self, pipeline: Pipeline, order: Order) -> None:
        self._pipeline, self.types = pipeline, order.types
        self._commit, self._quarantine = delegated(order.rows), delegated(order.bad_rows)
        self._rows, self._bad_rows = Output(self._commit.writer), Output(self._quarantine.writer)
        self._may_have_landed = False

    def write(self, file: FileRecord, expected_bad: set[int] | None) -> Written:
        with self:
            staged = self.stage(file, expected_bad)
            self._rows.keep()
            self._bad_rows.keep()
            counted = replace(staged, conversion=_Counts(staged.conversion))
            written = Written(counted, self._rows.close(), self._bad_rows.close())
            self._may_have_landed = True  # from here on, the committer decides
        return written


class _Counts(Conversion):
    """What a finished conversion found, without its reader."""

    def __init__(self, finished: Conversion) -> None:
        vars(self).update({name: value for name, value in vars(finished).items() if not name.startswith("_")})


def write_rows(pipeline: Pipeline, file: FileRecord, order: Order, expected_bad: set[int] | None) -> Written:
    return _WorkersPart(pipeline, order).write(file, expected_bad)
