"""Loads a batch's released files, each exactly once."""

from collections.abc import Sequence

from event_pipeline.errors import PipelineError
from event_pipeline.lake.errors import CommitConflict
from event_pipeline.ledger import batches, files
from event_pipeline.ledger.files import FileRecord, Snag, State
from event_pipeline.planning.edits import Edits
from event_pipeline.planning.plan import Plan
from event_pipeline.planning.state import TableState
from event_pipeline.schema.changes import RebuildColumn
from event_pipeline.schema.types import TEXT
from event_pipeline.workflow.gate import plans_to_apply
from event_pipeline.workflow.opening import FILE_FAULTS, failed
from event_pipeline.workflow.pipeline import Pipeline
from event_pipeline.workflow.proposing import propose_batch, replan_waiting
from event_pipeline.workflow.quarantine import quarantined_lines
from event_pipeline.workflow.recovery import writing
from event_pipeline.workflow.table_write import Staged, TableWrite
from event_pipeline.workflow.twins import Twins, as_duplicate

MOST_CONFLICTS = 5


def load_batch(pipeline: Pipeline, batch: str) -> None:
    """Held files are left alone. Each round commits once, and plans again whatever that has outdated."""
    conflicts = 0
    while True:
        with pipeline.ledger.read() as db:
            first = files.find(db, batch=batch, state=State.RELEASED, limit=1)
        if not first:
            return
        table = first[0].table_name or ""
        try:
            with writing(pipeline, table):
                has_moved = _load_round(pipeline, batch, pipeline.table_state(table))
        except CommitConflict:
            if (conflicts := conflicts + 1) >= MOST_CONFLICTS:
                raise PipelineError(f"Something else keeps writing to {table}. Nothing is lost; try again.") from None
            continue
        propose_batch(pipeline, batch)
        if has_moved:
            replan_waiting(pipeline)


def _load_round(pipeline: Pipeline, batch: str, table: TableState) -> bool:
    """Commit all the files that need no DDL, or else those of one plan that does. True if the schema changed."""
    with pipeline.ledger.read() as db:
        released = files.find(db, batch=batch, state=State.RELEASED, table_name=table.name, version=table.version)
        unapplied = plans_to_apply(db, released)
    evolving = {plan_id: plan for plan_id, plan in unapplied.items() if plan.changes}
    group, plan = [file for file in released if file.plan_id not in evolving], None
    if not released:
        return False
    if not group:
        group, plan = (
            [file for file in released if file.plan_id == released[0].plan_id],
            evolving[released[0].plan_id or ""],
        )

    with TableWrite(pipeline, table, plan.changes if plan else ()) as write:
        load = _Load(pipeline, write)
        if plan and (lost := _rebuild(pipeline, write, plan)):
            load.set_aside += [_as_text_instead(file, plan, lost) for file in group]
        else:
            load.run(group)
        if load.kept:
            write.commit(
                [plan_id for plan_id in dict.fromkeys(file.plan_id for file in load.kept) if plan_id in unapplied]
            )
    with pipeline.ledger.write() as db:
        files.save(db, load.set_aside)
        if any(file.state is not State.DUPLICATE for file in load.set_aside):
            batches.touch(db, [batch])
    return bool(plan and load.kept)


class _Load:
    """Checks every row of each file. This, and not the plan's trial, has the last word on what enters the table."""

    def __init__(self, pipeline: Pipeline, write: TableWrite) -> None:
        self._pipeline, self._write = pipeline, write
        self._twins = Twins(pipeline, write.table.name, write.version, write.types)
        self.kept: list[FileRecord] = []
        self.set_aside: list[FileRecord] = []

    def run(self, group: Sequence[FileRecord]) -> None:
        for done, file in enumerate(group):
            self._pipeline.progress("Loading", done, len(group))
            try:
                staged = self._write.stage(file)
                objection = self._objection(file, staged)
            except FILE_FAULTS as error:
                objection = failed(file, error)
            if objection:
                self._write.drop()
                self.set_aside.append(objection)
            else:
                self._write.keep(staged)
                self._twins.add(staged.file)
                self.kept.append(staged.file)
        for file_id in self._twins.digests.keys() - {file.id for file in self.set_aside}:
            self._write.note(file_id, rows_digest=self._twins.digests[file_id])

    def _objection(self, file: FileRecord, staged: Staged) -> FileRecord | None:
        """What becomes of the file instead, if it may not load."""
        assert file.terms
        seen = staged.conversion
        if seen.snag:
            return _sent_back(file, Snag(reason=seen.snag))
        if not file.terms.accepts_bad_rows and self._pipeline.settings.quarantine.is_exceeded(seen.counted, seen.read):
            return _sent_back(file, Snag(reason=f"{seen.counted:,} of its {seen.read:,} rows are bad"))
        if not file.terms.is_profiled and any(seen.filled[column] for column in self._write.table.unfilled):
            return _sent_back(file, Snag(reason="it brings a column's first values"))
        twin = self._twins.find(staged.file) if seen.read else None
        if twin and twin.partner == file.partner:
            return as_duplicate(file, twin)
        if twin and not file.terms.accepts_twin:
            return _sent_back(file, Snag(reason=f"its rows came with {twin.uri}", twin=twin.id))
        return None


def _sent_back(file: FileRecord, snag: Snag) -> FileRecord:
    if file.snag == snag:
        return file.but(state=State.FAILED, reason=f"no plan fits it: {snag.reason}.")
    return file.but(state=State.ARCHIVED, snag=snag)


def _rebuild(pipeline: Pipeline, write: TableWrite, plan: Plan) -> str | None:
    """Fill retyped columns again from the archive. Returns the first loaded value that its new type cannot keep."""
    table = write.table
    rebuilt = {change.name for change in plan.changes if isinstance(change, RebuildColumn)} - table.unfilled
    if not rebuilt:
        return None
    with pipeline.ledger.read() as db:
        loaded = files.find(db, table_name=table.name, state=State.LOADED)
    concerned = [file for file in loaded if file.terms and file.terms.mapping.columns & rebuilt]
    for done, file in enumerate(concerned):
        pipeline.progress("Rebuilding", done, len(concerned))
        bad_before = quarantined_lines(pipeline, table.name, [file.id]) if file.rows_quarantined else set()
        try:
            staged = write.stage(file, bad_before)
        except FILE_FAULTS as error:
            raise PipelineError(f"{table.name} cannot be rebuilt. {file.uri}: {failed(file, error).reason}") from None
        if staged.newly_bad:
            return f"{file.uri}, {staged.newly_bad}"
        write.remove(file)
        write.keep(staged)
    return None


def _as_text_instead(file: FileRecord, plan: Plan, lost: str) -> FileRecord:
    """Only text keeps both the loaded values and the new ones. That is another plan, with its own approval."""
    rebuilt = {change.name for change in plan.changes if isinstance(change, RebuildColumn)}
    entries = [entry for entry in plan.mapping.entries if entry.column in rebuilt]
    blamed = [entry for entry in entries if entry.source in lost] or entries
    edits = (file.edits or Edits()).then(Edits(types={entry.key: TEXT for entry in blamed}))
    return _sent_back(file.but(edits=edits), Snag(reason=f"the new type would lose a loaded value ({lost})"))
