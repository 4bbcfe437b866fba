"""Applies approved repairs. One that was cut short is finished by whoever calls this next."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from event_pipeline.core import gate
from event_pipeline.core.commit.recovery import MAX_CONFLICTS, recover_idle, writing
from event_pipeline.core.damaged_copies import DamagedCopy
from event_pipeline.core.failures import bugs
from event_pipeline.core.failures.bugs import is_bug
from event_pipeline.core.gate import Approved
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.backlog import look_ahead, replan, replan_waiting
from event_pipeline.core.plan.proposals import propose
from event_pipeline.core.read.earlier_specs import fates_after
from event_pipeline.core.repair.kinds import request_of
from event_pipeline.core.repair.obstacles import check_key_stays, value_lost
from event_pipeline.core.repair.proposals import renew, renew_outdated
from event_pipeline.core.repair.work import Work, loaded_files, mapping_of
from event_pipeline.core.write.choice import begin_write
from event_pipeline.errors import PipelineError, Unavailable
from event_pipeline.iceberg.errors import CommitConflict
from event_pipeline.ledger import files, plans, repairs
from event_pipeline.ledger.database import Ledger, now
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.plans.plan import Plan


class Outdated(PipelineError):
    """The table has changed since the plan was made."""


def apply_approved(pipeline: Pipeline) -> list[int]:
    """Returns the ids of the files concerned. A repair that cannot be made waits for a decision again."""
    with pipeline.ledger.read() as db:
        if not repairs.at(db, "approved"):
            return []
    concerned: list[int] = []
    started, may_free_any = now(), False
    with pipeline.ledger.locks.hold("repairs"):
        recover_idle(pipeline.ledger, pipeline.lake)
        while approved := _next(pipeline.ledger):
            plan_id, plan = approved
            may_free_any |= bool(plan.changes or plan.new_mappings)
            try:
                with noting_failure(pipeline.ledger, plan_id):
                    concerned += _apply(pipeline, plan)
            except Outdated:
                renew(pipeline, plan_id, plan, "approved")
                raise
            except Exception as error:
                if is_bug(error):
                    error.add_note(f"This is a bug in event-pipeline. Plan {plan_id} waits for a decision again.")
                    recover_idle(pipeline.ledger, pipeline.lake)
                if _may_last(error):
                    with pipeline.ledger.write() as db:
                        repairs.move(db, plan_id, "approved", "open")
                raise
    with pipeline.ledger.read() as db:
        unplanned = files.among(db, "id", concerned, state=State.ARCHIVED)
    propose(pipeline, unplanned)
    if may_free_any:
        replan(pipeline)
    replan_waiting(pipeline)
    look_ahead(pipeline, started)
    renew_outdated(pipeline)
    return concerned


def finish_interrupted(pipeline: Pipeline) -> None:
    """One whose process died. If it cannot be finished, it waits for a decision again, and holds no file up."""
    if not pipeline.ledger.locks.is_held("repairs"):
        with suppress(PipelineError), bugs.contained():
            apply_approved(pipeline)


@contextmanager
def noting_failure(ledger: Ledger, plan_id: str) -> Iterator[None]:
    """So that no log shows a plain approval of what was not applied."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, PipelineError) else f"It was stopped by {type(error).__name__}."
        with ledger.write() as db:
            plans.mark_failed(db, plan_id, cause)
        raise


def _may_last(error: Exception) -> bool:
    """A damaged copy may never come back, and its repair would hold up the `unload` that gets round it."""
    is_refusal = isinstance(error, PipelineError) and not isinstance(error, Unavailable)
    return is_refusal or isinstance(error, DamagedCopy) or is_bug(error)


def _apply(pipeline: Pipeline, plan: Plan) -> list[int]:
    """A conflict may be this very repair landing late, which the next try finds."""
    for _ in range(MAX_CONFLICTS):
        try:
            own_way = request_of(plan).apply(pipeline, plan)
            return _commit(pipeline, plan) if own_way is None else own_way
        except CommitConflict as error:
            conflict = error
    raise conflict


def _next(ledger: Ledger) -> tuple[str, Plan] | None:
    with ledger.read() as db:
        if not (approved := repairs.at(db, "approved")):
            return None
        stored = plans.get(db, min(approved, key=lambda plan_id: approved[plan_id] or 0))
    gate.check_repair(ledger, stored.id)
    return stored.id, stored.plan


def _commit(pipeline: Pipeline, approved: Plan) -> list[int]:
    with writing(pipeline.ledger, pipeline.lake, approved.table):
        with pipeline.ledger.read() as db:
            if repairs.stage_of(db, approved.id) != "approved":
                return []
        table = pipeline.table_state(approved.table)
        work = request_of(approved).work(pipeline, table) if table.version == approved.version else None
        if work is None or work.plan.id != approved.id:
            raise Outdated(
                f"{table.name} has changed since plan {approved.id} was made, so nothing was applied. "
                "`event-pipeline plans` shows it planned afresh."
            )
        return commit_work(pipeline, gate.for_repair(pipeline.ledger, table, work.plan), work)


def commit_work(pipeline: Pipeline, approved: Approved, work: Work) -> list[int]:
    """One commit, with the table's lock held."""
    plan, table = work.plan, approved.table
    assert plan.repair
    check_key_stays(pipeline.settings, plan)
    loaded = {file.id: file for file in (*loaded_files(pipeline.ledger, table), *work.relabel)}
    own, along = work.own_ids, work.rebuilt_along(loaded.values())
    is_rollback = plan.repair.kind == "rollback"

    with begin_write(pipeline, approved) as write:
        for file, outcome in work.remove:
            write.remove(file)
            write.note(file.id, **outcome)
        for file_id, changed in work.note:
            write.note(file_id, **changed)
        write.columns = plan.repair.columns or write.columns
        for file in work.relabel:
            write.note(file.id, read_spec=file.read_spec)
        remapped = [
            _corrected(file, loaded.get(file.id), plan) if plan.repair.is_correction else file for file in work.reload
        ]
        for done, file in enumerate(write.expect([*remapped, *along], again=True)):
            pipeline.progress("Rebuilding", done, len(work.reload) + len(along))
            lost = write.reload(file)
            if lost and file.id not in own and not is_rollback:
                raise value_lost(file, lost.line, lost.reason)
        untouched = (file for file in loaded.values() if file.id not in write.removed)
        fates = fates_after(table.types, plan.changes)
        for file in (file for file in loaded.values() if file.id not in write.removed and file.breaches):
            write.note(file.id, breaches=file.breaches and file.breaches.renamed(fates))
        write.sketches.keep_only({(f.partner, column) for f in untouched for column in mapping_of(f).columns}, fates)
        write.commit()
    return sorted(own | {file_id for file_id, _ in work.note})


def _corrected(file: FileRecord, before: FileRecord | None, plan: Plan) -> FileRecord:
    """Its repeats of a unique value are judged again where their header is read otherwise."""
    assert file.read_spec
    same = {entry.key for entry in set(mapping_of(file).entries) & set(mapping_of(before or file).entries)}
    omissions = tuple(each for each in file.read_spec.omissions if not each.unique or each.unique in same)
    return file.replace(plan_id=plan.id, read_spec=file.read_spec.replace(omissions=omissions))
