"""Loads a batch's released files, each exactly once."""

from contextlib import suppress

from event_pipeline.core.commit.other_engines import without_false_duplicates
from event_pipeline.core.commit.recovery import MAX_CONFLICTS, recover, writing
from event_pipeline.core.failures import bugs
from event_pipeline.core.failures.damaged_copies import DamagedCopy
from event_pipeline.core.failures.poison import surviving
from event_pipeline.core.failures.retries import failed, postponed
from event_pipeline.core.failures.rounds import Rounds
from event_pipeline.core.gate import plans_to_apply
from event_pipeline.core.load.admission import Admission
from event_pipeline.core.modes.whole_snapshots import ready_together
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.proposals import propose_batch, replan_waiting
from event_pipeline.core.repair.proposals import renew_outdated
from event_pipeline.core.repair.runner import apply_approved
from event_pipeline.core.views.receipts import TABLE_STOPPED
from event_pipeline.core.write.keyed_rows import begin_write
from event_pipeline.core.write.replans import CommitHeld, sent_back
from event_pipeline.core.write.table_write import TableWrite
from event_pipeline.errors import PipelineError, Unavailable
from event_pipeline.iceberg.errors import CommitConflict, OutOfStep
from event_pipeline.ledger import batches, files
from event_pipeline.ledger.files import FileRecord, ReplanReason, State
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.plan import Plan
from event_pipeline.plans.standing_edits import about_lapsed
from event_pipeline.plans.state import TableState
from event_pipeline.schema.changes import RebuildColumn
from event_pipeline.schema.types import TEXT


@bugs.deferring()
def load_batch(pipeline: Pipeline, batch: str) -> None:
    """Held files are left alone. Each round commits once, and plans again whatever that has outdated."""
    if not pipeline.ledger.locks.is_held("repairs"):
        # One whose process died. If it cannot be finished, it waits for a decision again.
        with suppress(PipelineError), bugs.contained():
            apply_approved(pipeline)
    conflicts, rounds, stopped = 0, Rounds(pipeline), dict[str, OutOfStep]()
    while True:
        with pipeline.ledger.read() as db:
            first = files.find(db, files.outside("table_name", stopped), batch=batch, state=State.RELEASED, limit=1)
        if not first and stopped:
            raise OutOfStep.of_all(stopped.values())
        if not first:
            return
        if not rounds.may_go_on(batch, excluding=stopped):
            continue
        table = first[0].table_name or ""
        try:
            with surviving(pipeline, batch, "load"), writing(pipeline, table):
                has_moved = _load_round(pipeline, batch, pipeline.table_state(table))
        except OutOfStep as error:
            stopped[table] = error  # its files wait, and the other tables have their turn
            _say_why(pipeline, batch, table, error)
            continue
        except CommitConflict:
            if (conflicts := conflicts + 1) >= MAX_CONFLICTS:
                raise PipelineError(f"Something else keeps writing to {table}. Nothing is lost; try again.") from None
            continue
        propose_batch(pipeline, batch)
        replan_waiting(pipeline)
        if has_moved:
            renew_outdated(pipeline)


def _say_why(pipeline: Pipeline, batch: str, table: str, stop: OutOfStep) -> None:
    reason = f"{TABLE_STOPPED} {stop}"
    with pipeline.ledger.write() as db:
        waiting = files.find(db, batch=batch, state=State.RELEASED, table_name=table)
        files.save(db, [file.replace(reason=reason) for file in waiting if file.reason != reason])


def _load_round(pipeline: Pipeline, batch: str, table: TableState) -> bool:
    """Commit all the files that need no DDL, or else those of one plan that does. True if the schema changed."""
    with pipeline.ledger.read() as db:
        released = files.find(db, batch=batch, state=State.RELEASED, table_name=table.name, version=table.version)
        unapplied = plans_to_apply(db, released)
    if not released:
        return False
    evolving = {plan_id: plan for plan_id, plan in unapplied.items() if plan.changes}
    group, plan = [file for file in released if file.plan_id not in evolving], None
    if is_snapshot := pipeline.settings.table(table.name).mode == "snapshot":
        # A snapshot's members load together, so the DDL of any goes before them all.
        behind = {file.arrival for file in released if file.plan_id in evolving}
        group, released = [f for f in group if f.arrival not in behind], [f for f in released if f.arrival in behind]
    if not group:
        plan = next(evolving[file.plan_id] for file in released if file.plan_id in evolving)
        group = [file for file in released if evolving.get(file.plan_id or "") is plan]
    if is_snapshot:
        with pipeline.ledger.read() as db:
            group = ready_together(db, group)

    while True:
        try:
            return _commit_group(pipeline, table, group, plan, set(unapplied))
        except CommitHeld as held:
            if plan and "incomplete" in held.kinds:
                return _commit_schema(pipeline, table, group, plan)
            _set_aside(pipeline, held.set_aside)
            return False
        except Exception as error:
            is_of_one_file = bugs.is_bug(error) or isinstance(error, DamagedCopy)
            is_refusal = isinstance(error, PipelineError) and not isinstance(
                error, CommitConflict | OutOfStep | Unavailable
            )
            # Without DDL, a refusal is about the table or its settings, and would meet any file.
            if not (is_of_one_file or (plan and is_refusal)):
                raise
            recover(pipeline, table.name)
            with pipeline.ledger.read() as db:
                if len(files.among(db, "id", [file.id for file in group], state=State.RELEASED)) < len(group):
                    return bool(plan)  # it had landed
            if is_refusal and isinstance(error, PipelineError):
                _set_aside(pipeline, [postponed(file, error) for file in group])
            elif len(group) == 1:
                _set_aside(pipeline, [failed(group[0], error)])
            else:
                group = group[: len(group) // 2]
                continue
            return False


def _commit_group(
    pipeline: Pipeline, table: TableState, group: list[FileRecord], plan: Plan | None, unapplied: set[str]
) -> bool:
    with begin_write(pipeline, table, plan.changes if plan else ()) as write:
        admission = Admission(pipeline, write, group)
        admission.run()
        kept, set_aside = admission.kept, admission.set_aside
        if plan and kept and (lost := _rebuild(pipeline, write, plan)):
            kept, set_aside = [], [_as_text_instead(file, plan, lost) for file in group]
        if kept or (write.removed and not plan):
            write.commit([plan_id for plan_id in dict.fromkeys(f.plan_id for f in kept) if plan_id in unapplied])
    _set_aside(pipeline, set_aside)
    return bool(plan and kept)


def _commit_schema(pipeline: Pipeline, table: TableState, group: list[FileRecord], plan: Plan) -> bool:
    """An approved plan without its files' rows. Members that need different plans could not load together otherwise."""
    with begin_write(pipeline, table, plan.changes) as write:
        if not (lost := _rebuild(pipeline, write, plan)):
            write.commit([group[0].plan_id or ""])
    _set_aside(pipeline, [_as_text_instead(file, plan, lost) for file in group] if lost else [])
    return not lost


def _set_aside(pipeline: Pipeline, set_aside: list[FileRecord]) -> None:
    if set_aside := without_false_duplicates(pipeline, set_aside):
        with pipeline.ledger.write() as db:
            files.save(db, set_aside)
            batches.touch(db, {file.batch for file in set_aside if file.state is not State.DUPLICATE})


def _rebuild(pipeline: Pipeline, write: TableWrite, plan: Plan) -> str | None:
    """Fill retyped columns again from the archive. Returns the first loaded value that its new type cannot keep."""
    rebuilt = {change.name for change in plan.changes if isinstance(change, RebuildColumn)}
    live = pipeline.lake.open(write.table.name) if rebuilt else None
    rebuilt = {
        name for name in rebuilt if live and any(b[0].null_count < len(b) for b in live.as_stored().batches([name]))
    }
    if not rebuilt:
        return None
    with pipeline.ledger.read() as db:
        loaded = files.find(db, table_name=write.table.name, state=State.LOADED)
    concerned = [
        f for f in loaded if f.read_spec and f.read_spec.mapping.columns & rebuilt and f.id not in write.removed
    ]
    for done, file in enumerate(write.expect(concerned, again=True)):
        pipeline.progress("Rebuilding", done, len(concerned))
        if lost := write.reload(file):
            return f"{file.uri}, {lost}"
    return None


def _as_text_instead(file: FileRecord, plan: Plan, lost: str) -> FileRecord:
    """Only text keeps both the loaded values and the new ones. That is another plan, with its own approval."""
    rebuilt = {change.name for change in plan.changes if isinstance(change, RebuildColumn)}
    entries = [entry for entry in plan.mapping.entries if entry.column in rebuilt]
    blamed = [entry for entry in entries if entry.source in lost] or entries
    edits, reason = file.edits or Edits(), f"the new type would lose a loaded value ({lost})"
    lapsed = (about_lapsed(e.source, f"The type would lose a value: {lost}.") for e in blamed if e.key in edits.types)
    replan = ReplanReason(reason=reason, questions=tuple(lapsed))
    return sent_back(file.replace(edits=edits.then(Edits(types={entry.key: TEXT for entry in blamed}))), replan)
