"""Gives a batch's tables their turns to commit, until no file is left released."""

from collections.abc import Iterator
from contextlib import contextmanager

from event_pipeline.core.commit.recovery import MAX_CONFLICTS
from event_pipeline.core.failures.rounds import Rounds
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.rehearsal import surviving
from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.errors import CommitConflict, OutOfStep
from event_pipeline.ledger import files
from event_pipeline.ledger.file_record import Cause, State


class Turns:
    """A stopped table holds up only its own files. Its refusal is raised once the other tables are done."""

    def __init__(self, pipeline: Pipeline, batch: str) -> None:
        self._pipeline, self._ledger, self._batch = pipeline, pipeline.ledger, batch
        self._stopped: dict[str, OutOfStep] = {}
        self._conflicts = 0

    def __iter__(self) -> Iterator[str]:
        rounds = Rounds(self._ledger)
        while table := self._first_due():
            if rounds.may_go_on(self._batch, excluding=self._stopped):
                yield table
        if self._stopped:
            raise OutOfStep.of_all(self._stopped.values())

    @property
    def are_over(self) -> bool:
        return self._first_due() is None

    @contextmanager
    def guarded(self, table: str) -> Iterator[None]:
        """After a conflict with another writer, the table gets another turn."""
        try:
            with surviving(self._pipeline, self._batch, "load"):
                yield
        except OutOfStep as stop:
            self._stopped[table] = stop
            self._say_why(table, stop)
        except CommitConflict:
            self._conflicts += 1
            if self._conflicts >= MAX_CONFLICTS:
                raise PipelineError(f"Something else keeps writing to {table}. Nothing is lost; try again.") from None

    def _first_due(self) -> str | None:
        may_load = files.outside("table_name", self._stopped)
        with self._ledger.read() as db:
            first = files.find(db, may_load, batch=self._batch, state=State.RELEASED, limit=1)
        return first[0].table_name if first else None

    def _say_why(self, table: str, stop: OutOfStep) -> None:
        reason = f"it loads once its table can be written to. {stop}"
        with self._ledger.write() as db:
            waiting = files.find(db, batch=self._batch, state=State.RELEASED, table_name=table)
            files.save(
                db,
                [file.replace(reason=reason, cause=Cause.TABLE_STOPPED) for file in waiting if file.reason != reason],
            )
