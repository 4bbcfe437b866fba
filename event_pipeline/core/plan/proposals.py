"""Plans files, and stores what comes of it."""

from collections.abc import Sequence

import sqlalchemy as sa

from event_pipeline.core.commit.other_engines import without_false_duplicates
from event_pipeline.core.failures.retries import failed
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.planner import Planner, Proposal
from event_pipeline.core.plan.rehearsal import surviving
from event_pipeline.core.plan.standing_approvals import passed_on, standing_approvals
from event_pipeline.core.read.for_review import KeptForReview
from event_pipeline.core.replans import held_back, is_held_back
from event_pipeline.ledger import batches, file_decisions, files, lessons, plans, registry, tables, waits
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.ledger.waits import outdated
from event_pipeline.plans.file_questions import DELIVERY_KINDS, LOAD_KINDS

# With more approved plans than this in one table's line, each is made again only when its turn to load has come.
FEW_APPROVED = 10


def propose_batch(pipeline: Pipeline, batch: str, overdue: Sequence[FileRecord] = ()) -> None:
    """Its new files, and the released ones that are out of date. `overdue` are held files to plan with them."""
    with surviving(pipeline, batch, "plan"):
        with pipeline.ledger.read() as db:
            unplanned = [*files.find(db, batch=batch, state=State.ARCHIVED), *_still_held(db, overdue)]
            stale = outdated(db, files.find(db, batch=batch, state=State.RELEASED), pipeline.intents_saved_at())
            unplanned += map(to_be_judged_again, _next_to_load(db, stale))
        propose(pipeline, sorted(unplanned, key=lambda file: file.id))
        with pipeline.ledger.read() as db:
            called_up = _beside_released(db, batch)
        propose(pipeline, [to_be_judged_again(file) for file in called_up])


def _still_held(db: sa.Connection, held: Sequence[FileRecord]) -> list[FileRecord]:
    """The search for a file that kills its process may just have failed one."""
    ids = waits.held_files(db) if held else set()
    return [file for file in held if file.id in ids]


def _next_to_load(db: sa.Connection, stale: Sequence[FileRecord]) -> list[FileRecord]:
    """Each approved change of schema outdates all behind it again, and no file loads by a plan for an old version."""
    approved = [file for file in stale if file.decision_id]
    if len({file.plan_id for file in approved}) <= FEW_APPROVED:
        return list(stale)
    outlines = plans.outlines(db, {file.plan_id or "" for file in approved})
    evolving = (file for file in approved if outlines[file.plan_id or ""].changes)
    # The members of an archive may have to load together.
    last = {file.table_name: file.arrival for file in sorted(evolving, key=lambda file: -file.arrival)}
    versions = registry.current_versions(db)
    return [
        file
        for file in stale
        if file.arrival <= last.get(file.table_name, file.arrival)
        or file.version == versions.get(file.table_name or "", 0)
    ]


def to_be_judged_again(file: FileRecord) -> FileRecord:
    """What the load asked was about the table as it was. If it still matters, the load asks again."""
    answers = file.edits.answers if file.edits else {}
    asked = file.replan.questions if file.replan else ()
    is_stale = any(question.kind in LOAD_KINDS and question.id not in answers for question in asked)
    if not is_stale:
        return file
    return held_back(file.replace(replan=None)) if is_held_back(file) else file.replace(replan=None)


def _beside_released(db: sa.Connection, batch: str) -> list[FileRecord]:
    """The members of a snapshot that were held for the sake of the whole, once another may load."""
    is_member, is_sent_back = tables.files.c.parent_id.is_not(None), tables.files.c.replan.is_not(None)
    if not (members := files.find(db, is_member, is_sent_back, batch=batch, state=State.HELD)):
        return []
    moving = {file.arrival for file in files.find(db, is_member, batch=batch, state=State.RELEASED)}
    held = (file for file in members if file.arrival in moving)
    return [file for file in held if file.replan and any(each.kind in DELIVERY_KINDS for each in file.replan.questions)]


def propose(pipeline: Pipeline, unplanned: Sequence[FileRecord]) -> list[FileRecord]:
    """Returns the files that it has changed."""
    if not unplanned:
        return []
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
        saved = record(db, unplanned, changed)
        freed = [file for file in saved if file.id in waited and file.state is State.RELEASED]
        teachers = ((file, lessons.last_teacher(db, waited[file.id])) for file in freed)
        file_decisions.add(db, [(file, decision) for file, decision in teachers if decision], is_own=False)
    return saved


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
