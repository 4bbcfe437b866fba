"""Plans archived files, and plans waiting ones again when their table has moved on."""

from collections.abc import Sequence

import sqlalchemy as sa

from event_pipeline.errors import PipelineError
from event_pipeline.ledger import batches, files, plans, registry
from event_pipeline.ledger.files import FileRecord, State
from event_pipeline.planning.edits import Edits
from event_pipeline.workflow.opening import failed
from event_pipeline.workflow.pipeline import Pipeline
from event_pipeline.workflow.planner import Planner, Proposal
from event_pipeline.workflow.poison import PROVOKED, surviving


def propose_batch(pipeline: Pipeline, batch: str) -> None:
    with surviving(pipeline, batch, "plan"):
        with pipeline.ledger.read() as db:
            unplanned = files.find(db, batch=batch, state=State.ARCHIVED)
            unplanned += outdated(db, files.find(db, batch=batch, state=(State.HELD, State.RELEASED)))
        propose(pipeline, sorted(unplanned, key=lambda file: file.id))


def replan_waiting(pipeline: Pipeline) -> None:
    with pipeline.ledger.read() as db:
        stale = outdated(db, files.find(db, state=State.HELD))
    propose(pipeline, stale)


def outdated(db: sa.Connection, planned: Sequence[FileRecord]) -> list[FileRecord]:
    """Those whose table has moved on, and those that would get a table of their own while another has changed."""
    versions, last_change = registry.current_versions(db), registry.last_change(db)

    def may_match_now(file: FileRecord) -> bool:
        is_unrouted = file.state is State.HELD and not file.version and not file.named_table and not file.edits
        return bool(is_unrouted and last_change and file.planned_at and file.planned_at < last_change)

    return [file for file in planned if file.version != versions.get(file.table_name or "", 0) or may_match_now(file)]


def propose(pipeline: Pipeline, unplanned: Sequence[FileRecord]) -> None:
    if not unplanned:
        return
    planner, proposals = Planner(pipeline, unplanned), list[Proposal]()
    for file in unplanned:
        pipeline.progress("Planning", len(proposals), len(unplanned))
        proposals.append(propose_safely(planner, file))
    with pipeline.ledger.write() as db:
        # Saving a held file that has not changed would overtake a reviewer who is deciding on it.
        settled = {f.id: f for f in unplanned if f.state is State.HELD}
        for file in outdated(db, list(settled.values())):
            del settled[file.id]
        record(db, unplanned, [each for each in proposals if not _is_same(each.file, settled.get(each.file.id))])


def _is_same(file: FileRecord, before: FileRecord | None) -> bool:
    return before is not None and file.but(planned_at=before.planned_at) == before


def propose_safely(planner: Planner, file: FileRecord) -> Proposal:
    try:
        return planner.propose(file)
    except PROVOKED as error:
        return Proposal(failed(file, error))
    except PipelineError:
        if not file.edits or not file.edits.keys:
            raise
        # The table has changed under a reviewer's edits, so the file needs a fresh look.
        return propose_safely(planner, file.but(edits=Edits(answers=file.edits.answers, table=file.edits.table)))


def record(db: sa.Connection, before: Sequence[FileRecord], proposals: Sequence[Proposal]) -> list[FileRecord]:
    """Store the proposals for those files that nobody has dealt with meanwhile."""
    saved = files.save(db, [proposal.file for proposal in proposals])
    kept = {file.id: file for file in saved}
    for plan in {p.file.plan_id: p.plan for p in reversed(proposals) if p.plan and p.file.id in kept}.values():
        plans.store(db, plan)
    replanned = [file for file in before if file.id in kept and file.state is not State.ARCHIVED]
    for old, new in {(file.plan_id, kept[file.id].plan_id) for file in replanned}:
        if old and new and old != new:
            plans.mark_succeeded(db, old, new)
    batches.touch(db, {file.batch for file in replanned})
    return saved
