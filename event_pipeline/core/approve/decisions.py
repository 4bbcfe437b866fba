"""A person's decision on a plan. It releases or turns away files; loading them is a separate step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from event_pipeline.core.approve.approvers import NotAllowed, check_approver
from event_pipeline.core.approve.reading_edits import changes_headers, check_reading, on_chosen_sheet
from event_pipeline.core.approve.renewals import current_equals
from event_pipeline.core.commit.recovery import recover_idle
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.planner import Planner, Proposal
from event_pipeline.core.plan.proposals import propose, record
from event_pipeline.core.repair.decisions import approve_repair, edited_repair, record_repair_decision
from event_pipeline.core.repair.proposals import renew_outdated
from event_pipeline.core.repeats.orphans import duplicates_of, reopening
from event_pipeline.core.views.successors import decided_on, heir_of, waiting_successor
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import batches, file_decisions, files, plans, registry, repairs, transitions
from event_pipeline.ledger.database import now
from event_pipeline.ledger.file_record import IN_MOTION, FileRecord, State
from event_pipeline.ledger.plans import StoredPlan
from event_pipeline.plans.edits import Edits, as_suggested, check_answers, unattended_edits
from event_pipeline.plans.plan import Plan, Question
from event_pipeline.plans.readings import Reading
from event_pipeline.plans.review import changes_anything, raises_more, unanswered
from event_pipeline.plans.summaries import approve_command, why_held


class NotPending(PipelineError):
    """Somebody else has decided the plan, or its table has moved on."""


class Unanswered(PipelineError):
    """The message asks the first of the questions that need an answer."""

    def __init__(self, message: str, questions: list[Question]) -> None:
        super().__init__(message)
        self.questions = questions


@dataclass(frozen=True)
class Decided:
    plan_id: str
    file_ids: list[int]
    batches: list[str]
    is_repair: bool = False

    @classmethod
    def of(cls, plan_id: str, concerned: Sequence[FileRecord]) -> "Decided":
        return cls(plan_id, [file.id for file in concerned], list(dict.fromkeys(file.batch for file in concerned)))


@dataclass(frozen=True)
class PreparedApproval:
    """What approving would make of a plan's files. Nothing of it is stored yet."""

    stored: StoredPlan
    waiting: list[FileRecord]
    proposals: list[Proposal]
    sheet: str | None
    other_sheets: list[FileRecord]


def approve(
    pipeline: Pipeline,
    plan_id: str,
    edits: Edits,
    by: str,
    *,
    is_signed_in: bool = True,
    seen: str | None = None,
    check: Callable[[Plan], None] = lambda edited: None,
) -> Decided:
    """What is not edited is taken as suggested. `seen` is the id of a `preview` that the reviewer has looked at.

    `check` is given the plan that the edits lead to, and may raise an error before anything is recorded.
    """
    stored, waiting = pending(pipeline, plan_id)
    if not stored.plan.repair:
        prepared = prepare_approval(pipeline, Planner(pipeline), stored, waiting, edits, by, is_signed_in, seen)
        check(prepared.proposals[0].plan or stored.plan)
        with pipeline.ledger.write() as db:
            return record_approval(db, prepared, by, now())
    _check_approval(pipeline, stored.plan, waiting, edits, by, is_signed_in)
    if edits.reading:
        raise PipelineError("This plan changes rows that are loaded, so it takes no edit of how a file is read.")
    if resolved_id := approve_repair(pipeline, stored, as_suggested(stored.plan, edits).then(edits), by, seen, check):
        return Decided(resolved_id, [], [], is_repair=True)
    raise _overtaken(stored)


def _check_approval(
    pipeline: Pipeline, plan: Plan, waiting: list[FileRecord], edits: Edits, by: str, is_signed_in: bool
) -> None:
    check_approver(pipeline.settings, [plan], by, is_signed_in)
    check_answers(plan, edits)
    for question in (needed := unanswered(plan, edits)):
        place, options = f"{waiting[0].uri}: " if waiting else "", " or ".join(question.options)
        raise Unanswered(f"{place}{question.text} Answer {options}, as in: {approve_command(plan)}", needed)


def prepare_approval(
    pipeline: Pipeline,
    planner: Planner,
    stored: StoredPlan,
    waiting: list[FileRecord],
    edits: Edits,
    by: str,
    is_signed_in: bool,
    seen: str | None = None,
) -> PreparedApproval:
    plan = stored.plan
    _check_approval(pipeline, plan, waiting, edits, by, is_signed_in)
    waiting, other_sheets = _edited(pipeline, waiting, plan, edits)
    if changes_anything(plan, edits):
        proposals = [_as_reviewed(planner.propose(file, edits), plan, edits, seen) for file in waiting]
        check_approver(pipeline.settings, [proposal.plan for proposal in proposals if proposal.plan], by, is_signed_in)
    else:
        proposals = [Proposal(transitions.RELEASE(file)) for file in waiting]
    return PreparedApproval(stored, waiting, proposals, edits.reading.get("sheet"), other_sheets)


def record_approval(db: sa.Connection, prepared: PreparedApproval, by: str, at: datetime) -> Decided:
    """Decisions that are taken in one step share their time."""
    stored, proposals = prepared.stored, prepared.proposals
    resolved = {proposal.file.plan_id for proposal in proposals if proposal.file.state is State.RELEASED}
    decisions = {each: plans.decide(db, stored.id, each or stored.id, "approved", by, at=at) for each in resolved}
    signed = [Proposal(p.file.replace(decision_id=decisions.get(p.file.plan_id)), p.plan) for p in proposals]
    saved = record(db, prepared.waiting, signed)
    _record_rest(db, stored, [file for file in saved if not file.decision_id], by, at)
    file_decisions.add(db, [(file, file.decision_id) for file in saved if file.decision_id])
    if saved:
        saved += _reject(db, prepared.other_sheets, f'the sheet "{prepared.sheet}" was chosen instead.', by)
    return _decided(db, stored, saved)


def _reject(db: sa.Connection, held: list[FileRecord], reason: str, by: str) -> list[FileRecord]:
    """Each of their plans gets a decision."""
    plan_ids = dict.fromkeys(file.plan_id or "" for file in held)
    decisions = {plan_id: plans.decide(db, plan_id, plan_id, "rejected", by, reason) for plan_id in plan_ids}
    rejected = (transitions.REJECT(file, reason=reason, decision_id=decisions[file.plan_id or ""]) for file in held)
    saved = files.save(db, rejected)
    file_decisions.add(db, [(file, decisions[file.plan_id or ""]) for file in saved])
    return saved


def _record_rest(db: sa.Connection, stored: StoredPlan, unreleased: list[FileRecord], by: str, at: datetime) -> None:
    """Edits that lead to a further plan, and answers that keep a file out, are somebody's decisions too."""
    went_to = {file.id: file.plan_id if file.state is State.HELD else None for file in unreleased}
    for plan_id in dict.fromkeys(went_to.values()):
        decision = plans.decide(db, stored.id, plan_id or stored.id, "edited" if plan_id else "approved", by, at=at)
        file_decisions.add(db, [(file, decision) for file in unreleased if went_to[file.id] == plan_id])
        if plan_id:
            plan = plans.get(db, plan_id).plan
            registry.refuse(db, plan.table, plan.partner, plan.refuses)
    # Their plans were made with these edits, so the decision is no news to them.
    files.save(db, [file.replace(planned_at=now()) for file in unreleased if file.state is State.HELD])


def preview(pipeline: Pipeline, plan_id: str, edits: Edits) -> Plan | None:
    """The plan that approving with these edits would apply. None where they make the file a duplicate."""
    stored, waiting = pending(pipeline, plan_id, is_preview=True)
    return edited_plan(pipeline, stored.plan, waiting, edits)


def edited_plan(pipeline: Pipeline, plan: Plan, waiting: list[FileRecord], edits: Edits) -> Plan | None:
    """`preview`, of a plan that is known to be `pending`. It stores nothing."""
    if plan.repair:
        return edited_repair(pipeline, plan, as_suggested(plan, edits).then(edits))
    waiting = waiting if edits.reading else waiting[:1]
    return Planner(pipeline).propose(_edited(pipeline, waiting, plan, edits)[0][0], edits).plan


def gives_other_headers(pipeline: Pipeline, waiting: list[FileRecord], reading: Reading) -> bool:
    waiting = on_chosen_sheet(pipeline.ledger, waiting, reading.get("sheet"))[0]
    return any(changes_headers(pipeline, file, reading) for file in waiting[:1])


def approve_unattended(pipeline: Pipeline, plan_id: str, by: str) -> Decided | None:
    """What `--yes` does. None where the plan needs a person, or no longer waits."""
    try:
        stored = pending(pipeline, plan_id)[0]
        edits = unattended_edits(stored.plan)
        return approve(pipeline, stored.id, edits, by) if edits is not None else None
    except (NotPending, NotAllowed):
        return None


def reject(pipeline: Pipeline, plan_id: str, reason: str, by: str, *, is_signed_in: bool = True) -> Decided:
    if not reason.strip():
        raise PipelineError("A rejection needs a reason.")
    stored, waiting = _to_reject(pipeline, plan_id)
    check_approver(pipeline.settings, [stored.plan], by, is_signed_in)
    if stored.plan.repair:
        if not record_repair_decision(pipeline.ledger, stored.id, "rejected", by, reason):
            raise _overtaken(stored)
        return Decided(stored.id, [], [])
    with pipeline.ledger.write() as db:
        saved = _reject(db, waiting, reason, by)
        # A file that was rolled back may have had duplicates, which only waited to see it loaded again.
        reopened = files.save(
            db,
            [transitions.REOPEN(copy, **reopening(copy, file, "rejected")) for file, copy in duplicates_of(db, saved)],
        )
        batches.touch(db, {file.batch for file in reopened})
        decided = _decided(db, stored, saved)
    propose(pipeline, reopened)
    return decided


def _edited(
    pipeline: Pipeline, waiting: list[FileRecord], plan: Plan, edits: Edits
) -> tuple[list[FileRecord], list[FileRecord]]:
    """The files with their edits, and the sheets that those pass over."""
    waiting, other_sheets = on_chosen_sheet(pipeline.ledger, waiting, edits.reading.get("sheet"))
    if edits.reading:
        check_reading(pipeline, waiting, edits.reading)
    return [_with_edits(pipeline, file, plan, edits) for file in waiting], other_sheets


def _with_edits(pipeline: Pipeline, file: FileRecord, plan: Plan, edits: Edits) -> FileRecord:
    earlier = file.edits or Edits()
    if not changes_headers(pipeline, file, edits.reading):
        return file.replace(edits=earlier.then(as_suggested(plan, edits)).then(edits))
    if edits.keys:
        raise PipelineError("Read that way, the file has other headers. Edit those on the plan that it leads to.")
    # What was said or suggested about the old headers says nothing of the new.
    return file.replace(edits=Edits(table=earlier.table, reading=earlier.reading).then(edits))


def _overtaken(stored: StoredPlan) -> NotPending:
    return NotPending(f"Somebody else has just dealt with plan {stored.id}, so this decision was not recorded.")


def _as_reviewed(proposal: Proposal, shown: Plan, edits: Edits, seen: str | None) -> Proposal:
    if proposal.plan is None:
        return proposal
    if raises_more(shown, proposal.plan, edits, seen):
        return Proposal(transitions.HOLD(proposal.file, reason=why_held(proposal.plan)), proposal.plan)
    return Proposal(transitions.RELEASE(proposal.file), proposal.plan)


def _decided(db: sa.Connection, stored: StoredPlan, saved: list[FileRecord]) -> Decided:
    if not saved:
        raise _overtaken(stored)
    decided = Decided.of(stored.id, saved)
    batches.touch(db, decided.batches)
    return decided


def pending(pipeline: Pipeline, plan_id: str, is_preview: bool = False) -> tuple[StoredPlan, list[FileRecord]]:
    """A plan that is out of date is made again first. The new one takes its place only if it says the same."""
    recover_idle(pipeline.ledger, pipeline.lake)
    with pipeline.ledger.read() as db:
        stored = plans.get(db, plan_id)
    return as_it_waits(pipeline, current_equals(pipeline, [stored.id])[stored.id], is_preview)


def _to_reject(pipeline: Pipeline, plan_id: str) -> tuple[StoredPlan, list[FileRecord]]:
    """Nothing is made again, since a file that somebody wants turned away might then load."""
    recover_idle(pipeline.ledger, pipeline.lake)
    with pipeline.ledger.read() as db:
        stored = plans.get(db, plan_id)
        current = heir_of(db, stored) or stored
    return as_it_waits(pipeline, current.id)


def as_it_waits(pipeline: Pipeline, plan_id: str, is_preview: bool = False) -> tuple[StoredPlan, list[FileRecord]]:
    """This very plan, and its files. Raises NotPending."""
    with pipeline.ledger.read() as db:
        is_repair = plans.get(db, plan_id).plan.repair
    if is_repair:
        renew_outdated(pipeline)
    with pipeline.ledger.read() as db:
        stored = plans.get(db, plan_id)
        waiting = files.find(db, plan_id=stored.id, state=State.HELD)
        if waiting or repairs.stage_of(db, stored.id) == "open":
            return stored, waiting
        raise NotPending(why_not_pending(db, stored, is_preview))


def why_not_pending(db: sa.Connection, stored: StoredPlan, is_preview: bool = False) -> str:
    if decisions := plans.verdicts_on(db, stored.id):
        last = decisions[-1]
        said = f"was already {last.verdict} by {last.decided_by} at {last.decided_at:%Y-%m-%d %H:%M} UTC."
        is_unfinished = repairs.stage_of(db, last.resolved_id) == "approved" or files.find(
            db, plan_id=last.resolved_id, state=IN_MOTION, limit=1
        )
        resume = " If that run was cut short, `event-pipeline verify --repair` finishes it." if is_unfinished else ""
        return f"Plan {stored.id} {said}{resume}"
    if stored.successor and stored.plan.repair:
        return f"Plan {stored.id} is out of date. It has been planned afresh: event-pipeline plan {stored.successor}"
    if stored.plan.repair:
        return f"Plan {stored.id} is out of date: its table has changed, and it no longer applies."
    refusal = f"Plan {stored.id} is out of date, so {'it has no preview' if is_preview else 'nothing was recorded'}."
    if stored.successor and (successor := waiting_successor(db, stored.successor)):
        then = "which you can preview instead" if is_preview else "to which any edits must be given again"
        return f"{refusal} Its files now wait on another, {then}: event-pipeline plan {successor}"
    if stored.successor and files.find(
        db, plan_id=decided_on(db, stored.successor)[0].id, state=State.RELEASED, limit=1
    ):
        return (
            f"{refusal} Its files no longer need a decision. "
            "Unless `up` is running, load them with: event-pipeline verify --repair"
        )
    return f"No file waits on plan {stored.id}. `event-pipeline files` shows what became of them."
