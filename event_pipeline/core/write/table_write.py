"""One commit of files' rows to a table, with its quarantined rows and its effects on the ledger."""

from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any, Self

from event_pipeline.core.commit.quarantine import QuarantinedLines, begin_quarantine
from event_pipeline.core.commit.transaction import Transaction
from event_pipeline.core.gate import Approved
from event_pipeline.core.modes import mode_of
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.write.outputs import Outputs
from event_pipeline.core.write.sketches import Sketches
from event_pipeline.core.write.stager import Staged, Stager
from event_pipeline.errors import PipelineError, UnreadableFile
from event_pipeline.ledger import registry, transitions
from event_pipeline.ledger.commits import Effects, Outcome
from event_pipeline.ledger.database import now
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.row_samples import RowSample
from event_pipeline.readers.rows import BadRow
from event_pipeline.schema.changes import CreateTable, DeclareTable, apply_changes, other_headers_after
from event_pipeline.schema.types import TableTypes

_FOUND_BY_STAGING = (
    *("rows_read", "rows_loaded", "rows_quarantined", "rows_omitted", "rows_filtered", "cells_nulled", "breaches"),
    *("totals", "outline", "rows_digest", "loaded_at", "read_spec", "plan_id"),
)


def check_removable(file: FileRecord, merges_by_key: bool) -> None:
    if file.rows_superseded and not merges_by_key:
        raise PipelineError(
            f"Later files have overwritten rows of {file.uri} by key, so {file.table_name} can only be rebuilt "
            "with `mode: upsert` and its key in the settings."
        )


class TableWrite:
    """Use it as a context, while holding `recovery.writing`. Nothing is visible until `commit`."""

    def __init__(self, pipeline: Pipeline, approved: Approved, new_stager: Callable[["TableWrite"], Stager]) -> None:
        self._pipeline, self._approved = pipeline, approved
        self.table = table = approved.table
        self.columns = apply_changes(table.columns, approved.changes)
        self.types = TableTypes(self.columns)
        self.version = table.version + (approved.is_repair or bool(approved.changes))
        self.mode = mode_of(pipeline.settings, table.name)(pipeline.ledger, table.name)
        self.sketches = Sketches(table)
        self.removed: dict[int, FileRecord] = {}
        self.only_adds: dict[int, set[int]] = {}  # by file, lines that may not overwrite a loaded row
        self._outcomes: dict[int, dict[str, Any]] = {}
        self._row_samples: dict[int, RowSample] = {}
        self._quarantined = QuarantinedLines(pipeline.lake, table.name, ())
        self._transaction = Transaction(pipeline, approved)
        self.outputs = Outputs(self._transaction.commit, lambda: begin_quarantine(pipeline.lake, table.name), now())
        self._stager = new_stager(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            # An interrupt does not wait for anything.
            if kind is None or issubclass(kind, Exception):
                self._stager.stop()
        finally:
            if not self._transaction.may_have_landed:
                self.outputs.abort()

    def expect(self, files: Sequence[FileRecord], again: bool = False) -> Sequence[FileRecord]:
        """These come next, in this order: to `stage`, or `again` to `reload`. Workers can start on them."""
        self._stager.expect(files, again)
        if again:
            self._quarantined = QuarantinedLines(self._pipeline.lake, self.table.name, files)
        return files

    def stage(self, file: FileRecord, expected_bad: set[int] | None = None) -> Staged:
        """Convert the file, then `keep` or `drop` it."""
        return self._stager.stage(file, expected_bad)

    def keep(self, staged: Staged) -> None:
        self._stager.keep(staged)
        file = staged.file.replace(loaded_at=self.outputs.loaded_at(staged.file))
        found = {name: getattr(file, name) for name in _FOUND_BY_STAGING}
        self.note(file.id, **transitions.LOAD.changes(file, **found))
        if staged.probe:
            self._row_samples[file.id] = staged.probe.sample
        self.sketches.add(staged)

    def drop(self) -> None:
        self._stager.drop()

    def remove(self, file: FileRecord) -> None:
        """Take out the rows, good and bad, that an earlier commit loaded from this file."""
        check_removable(file, self.mode.merges_by_key)
        self.removed[file.id] = file

    def reload(self, file: FileRecord) -> BadRow | None:
        """Replace a loaded file's rows, from the archive and by its read spec. Returns the first that is newly bad."""
        bad_before = self._quarantined.of(file)
        try:
            staged = self.stage(file, bad_before)
        except UnreadableFile as error:
            raise PipelineError(f"{self.table.name} is unchanged. {file.uri}: {error}") from None
        self.remove(file)
        self.keep(staged)
        return staged.newly_bad

    def note(self, file_id: int, **changed: Any) -> None:
        """Change the file's record if, and only if, the commit lands."""
        self._outcomes.setdefault(file_id, {"id": file_id}).update(changed)

    def as_noted(self, file: FileRecord) -> FileRecord:
        """With the read spec that this commit gives it."""
        return file.replace(read_spec=self._outcomes.get(file.id, {}).get("read_spec", file.read_spec))

    def commit(self, plan_ids: Sequence[str] | None = None) -> None:
        """It applies the approved plans, or just these of them if the others' files were set aside."""
        approved = self._approved.plans
        self._stager.finish()
        self.outputs.commit.remove_files(self.removed)
        self.outputs.commit.add(self.outputs.rows.close())
        effects = Effects(
            version=self.version,
            new_schema=self._new_schema(),
            plan_ids=tuple(approved if plan_ids is None else (each for each in plan_ids if each in approved)),
            outcomes=tuple(Outcome(**outcome) for outcome in self._outcomes.values()),
            sketches=self.sketches.changed(),
            row_samples=self._row_samples,
            quarantine_removes=tuple(file.id for file in self.removed.values() if file.rows_quarantined),
            quarantine_paths=tuple(data_file.file_path for data_file in self.outputs.bad_rows.close()),
        )
        self._transaction.land(effects)

    def _new_schema(self) -> registry.Schema | None:
        if self.version == self.table.version:
            return None
        changes = self._approved.changes
        with self._pipeline.ledger.read() as db:
            docs = [version.schema.doc for version in registry.history(db, self.table.name, last=1)]
        docs += [change.doc for change in changes if isinstance(change, CreateTable | DeclareTable)]
        other_headers = other_headers_after(self.table.other_headers, changes)
        return registry.Schema(columns=self.columns, changes=changes, doc=docs[-1], other_headers=other_headers)
