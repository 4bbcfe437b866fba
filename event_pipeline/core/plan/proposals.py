"""Plans archived files, and plans waiting ones again when their table or its intent has moved on."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import sqlalchemy as sa

from event_pipeline.core.commit.other_engines import without_false_duplicates
from event_pipeline.core.failures.retries import failed
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.planner import Planner, Proposal
from event_pipeline.core.plan.rehearsal import surviving
from event_pipeline.core.plan.standing_approvals import passed_on, standing_approvals
from event_pipeline.core.read.for_review import KeptForReview
from event_pipeline.core.replans import held_back, is_held_back
from event_pipeline.ledger import batches, file_decisions, files, lessons, plans, registry, tables
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.plans.file_questions import DELIVERY_KINDS, LOAD_KINDS

_PLANNED = (State.HELD, State.RELEASED)


def propose_batch(pipeline: Pipeline, batch: str) -> None:
    with surviving(pipeline, batch, "plan"):
        with pipeline.ledger.read() as db:
            unplanned = files.find(db, batch=batch, state=State.ARCHIVED)
            planned = files.find(db, batch=batch, state=_PLANNED)
            unplanned += map(_to_be_judged_again, outdated(db, planned, pipeline.intents_saved_at()))
        propose(pipeline, sorted(unplanned, key=lambda file: file.id))
        with pipeline.ledger.read() as db:
            called_up = _beside_released(files.find(db, tables.files.c.parent_id.is_not(None), batch=batch))
        propose(pipeline, [_to_be_judged_again(file) for file in called_up])


def replan_waiting(pipeline: Pipeline) -> None:
    """Also plans the files that a commit has sent back to wait, whichever batch they came in."""
    with pipeline.ledger.read() as db:
        stale = outdated(db, files.find(db, state=State.HELD), pipeline.intents_saved_at())
        reopened = files.find(db, tables.files.c.replan.is_not(None), state=State.ARCHIVED)
    reopened = [file for file in reopened if file.replan and file.replan.needs_person]
    propose(pipeline, [*map(_to_be_judged_again, stale), *reopened])


def wake_for_intents(pipeline: Pipeline) -> None:
    """Make due the batches with a file that has waited since before its intent was saved. Their runs plan it again."""
    if not (saved_at := pipeline.intents_saved_at()):
        return
    with pipeline.ledger.read() as db:
        earlier = files.find(db, tables.files.c.planned_at < max(saved_at.values()), state=State.HELD)
        asleep = {file.batch for file in earlier if lessons.has_newer_intent(file, saved_at)}
        asleep -= {batch.key for batch in batches.due(db)} if asleep else set()
    if asleep:
        with pipeline.ledger.write() as db:
            batches.touch(db, asleep)


def outdated(db: sa.Connection, planned: Sequence[FileRecord], intents: Mapping[str, datetime]) -> list[FileRecord]:
    """Those whose table has moved on, or that wait on a plan from before a decision or intent that bears on it."""
    versions, last_change = registry.current_versions(db), registry.last_change(db)
    learnt = lessons.latest(db, intents) if any(file.state is State.HELD for file in planned) else None

    reviewed = {file.id for file in planned if file.state is State.HELD or file.decision_id}
    first_loads = registry.first_loads(db) if reviewed else {}

    def had_nothing_to_compare(file: FileRecord) -> bool:
        """The table had no values yet, so its own were not checked for drift."""
        first = first_loads.get(file.table_name or "")
        return bool(file.id in reviewed and first and file.planned_at and file.planned_at < first)

    def may_match_now(file: FileRecord) -> bool:
        """It would get a table of its own, and another has changed."""
        return bool(file.is_unrouted and last_change and file.planned_at and file.planned_at < last_change)

    return [
        file
        for file in planned
        if file.version != versions.get(file.table_name or "", 0)
        or had_nothing_to_compare(file)
        or (learnt and file.state is State.HELD and (learnt.are_news_to(file) or may_match_now(file)))
    ]


def _to_be_judged_again(file: FileRecord) -> FileRecord:
    """What the load asked was about the table as it was. If it still matters, the load asks again."""
    answers = file.edits.answers if file.edits else {}
    asked = file.replan.questions if file.replan else ()
    is_stale = any(question.kind in LOAD_KINDS and question.id not in answers for question in asked)
    if not is_stale:
        return file
    return held_back(file.replace(replan=None)) if is_held_back(file) else file.replace(replan=None)


def _beside_released(members: Sequence[FileRecord]) -> list[FileRecord]:
    """The members of a snapshot that were held for the sake of the whole, once another may load."""
    moving = {file.arrival for file in members if file.state is State.RELEASED}
    held = (file for file in members if file.state is State.HELD and file.arrival in moving)
    return [file for file in held if file.replan and any(each.kind in DELIVERY_KINDS for each in file.replan.questions)]


def propose(pipeline: Pipeline, unplanned: Sequence[FileRecord]) -> None:
    if not unplanned:
        return
    planner, proposals, for_review = Planner(pipeline, unplanned), list[Proposal](), KeptForReview(pipeline)
    with pipeline.ledger.read() as db:
        approvals = standing_approvals(db, unplanned)
    for file in unplanned:
        pipeline.progress("Planning", len(proposals), len(unplanned))
        proposals.append(propose_safely(planner, approvals[file.id].pinned(file) if file.id in approvals else file))
        for_review.offer(proposals[-1].file)
    judged = without_false_duplicates(pipeline, [each.file for each in proposals])
    proposals = [Proposal(file, each.plan) for file, each in zip(judged, proposals, strict=True)]
    with pipeline.ledger.write() as db:
        # Saving a held file that has not changed would overtake a reviewer who is deciding on it.
        settled = {f.id: f for f in unplanned if f.state is State.HELD}
        for file in outdated(db, list(settled.values()), pipeline.intents_saved_at()):
            del settled[file.id]
        changed = [each for each in proposals if not _is_same(each.file, settled.get(each.file.id))]
        changed = [passed_on(db, approvals.get(each.file.id), each) for each in changed]
        waited = {file.id: file for file in unplanned if file.state is State.HELD}
        freed = [file for file in record(db, unplanned, changed) if file.id in waited and file.state is State.RELEASED]
        teachers = ((file, lessons.last_teacher(db, waited[file.id])) for file in freed)
        file_decisions.add(db, [(file, decision) for file, decision in teachers if decision], is_own=False)


def _is_same(file: FileRecord, before: FileRecord | None) -> bool:
    return before is not None and file.replace(planned_at=before.planned_at) == before


def propose_safely(planner: Planner, file: FileRecord) -> Proposal:
    try:
        return planner.propose(file)
    except Exception as error:  # `failed` raises what is neither the file's fault nor a bug
        return Proposal(failed(file, error))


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
