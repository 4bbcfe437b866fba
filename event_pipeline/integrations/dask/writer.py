"""Has the workers convert and write a commit's files. Whether each is kept is still decided here."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import pyarrow as pa

from event_pipeline.convert.conversion import Conversion
from event_pipeline.core.commit.quarantine import QuarantinedLines
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.write.outputs import Outputs
from event_pipeline.core.write.stager import Staged, Stager, stage_file
from event_pipeline.iceberg.delegation import Delegation, delegated
from event_pipeline.integrations.dask.cluster import WorkersUnavailable, is_for_workers, outcome, workers_of
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.schema.types import TableTypes


@dataclass(frozen=True)
class Order:
    """What a worker needs to know of the commit."""

    types: TableTypes
    started: datetime
    rows: bytes
    bad_rows: bytes


@dataclass(frozen=True)
class Written:
    staged: Staged
    rows: list[Any]
    bad_rows: list[Any]


class DelegatedStager(Stager):
    def __init__(self, pipeline: Pipeline, types: TableTypes, outputs: Outputs) -> None:
        super().__init__(pipeline, types, outputs)
        self._waiting: deque[FileRecord] = deque()
        self._bad_before: QuarantinedLines | None = None  # where files are being rebuilt
        self._running: deque[tuple[FileRecord, Any]] = deque()
        self._expected: set[int] = set()
        self._written: Written | None = None

    def expect(self, files: Sequence[FileRecord], again: bool) -> None:
        if files:
            workers_of(self._pipeline)  # a wrong address shows with the first file, however small
        large = [file for file in files if is_for_workers(self._pipeline.settings, file)]
        self._pass_over_rest()
        self._waiting.extend(large)
        table = large[0].table_name if again and large else None
        self._bad_before = QuarantinedLines(self._pipeline.lake, table, large) if table else None
        self._expected = {file.id for file in large}

    def stage(self, file: FileRecord, expected_bad: set[int] | None) -> Staged:
        self._written = self._collect(file) if file.id in self._expected else None
        return self._written.staged if self._written else super().stage(file, expected_bad)

    def keep(self, staged: Staged) -> None:
        if written := self._written:
            rows, bad_rows = self._delegations
            rows.keep(written.rows)
            bad_rows.keep(written.bad_rows)
            self._outputs.rows.adopt(written.rows)
            self._outputs.bad_rows.adopt(written.bad_rows)
        self._written = None
        super().keep(staged)

    def finish(self) -> None:
        self._pass_over_rest()
        for delegation in vars(self).get("_delegations", ()):
            if unseen := delegation.sweep():
                raise WorkersUnavailable(
                    f"A worker wrote {unseen[0]}, which cannot be seen from here. Workers need the same warehouse, "
                    "on S3 or mounted at the same path."
                )

    def stop(self) -> None:
        with suppress(WorkersUnavailable):
            self._pass_over_rest()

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
        order = Order(self._types, self._outputs.started, *(delegation.warrant for delegation in self._delegations))
        while self._waiting and len(self._running) < workers.most_ahead:
            file = self._waiting.popleft()
            expected_bad = self._bad_before.of(file) if self._bad_before else None
            self._running.append((file, workers.submit(write_rows, file, order, expected_bad)))

    def _pass_over_rest(self) -> None:
        """A running task cannot be stopped, and its files can only be deleted once it has written them."""
        self._waiting.clear()
        self._expected.clear()
        while self._running:
            workers_of(self._pipeline).wait(self._running.popleft()[1])

    @cached_property
    def _delegations(self) -> tuple[Delegation, Delegation]:
        return Delegation(self._outputs.commit), Delegation(self._outputs.quarantine)


class _Counts(Conversion):
    """What a finished conversion found, without its reader."""

    def __init__(self, finished: Conversion) -> None:
        vars(self).update({name: value for name, value in vars(finished).items() if not name.startswith("_")})


def write_rows(pipeline: Pipeline, file: FileRecord, order: Order, expected_bad: set[int] | None) -> Written:
    """On a worker. Once this returns, the committer decides what becomes of the data files."""
    outputs = Outputs(delegated(order.rows), lambda: delegated(order.bad_rows), order.started)
    try:
        staged = stage_file(pipeline, file, order.types, expected_bad, outputs.write)
        outputs.keep()
        # A slice would be sent with all of the array that it is cut from.
        sample = {name: pa.concat_arrays([values]) for name, values in staged.sample.items()}
        counted = replace(staged, conversion=_Counts(staged.conversion), sample=sample)
        return Written(counted, outputs.rows.close(), outputs.bad_rows.close())
    except BaseException:
        outputs.abort()
        raise
