"""Follows a plan to those that took its place, whether its table moved on or a reviewer edited it."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import sqlalchemy as sa

from event_pipeline.ledger import file_decisions, files, plans, repairs, tables
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.ledger.plans import Decision, StoredPlan
from event_pipeline.plans.plan import Plan, PlannedColumn


def decided_on(db: sa.Connection, plan_id: str) -> tuple[StoredPlan, list[Decision]]:
    """The plan that was approved or rejected in the end, or else the last one. Also the decisions on the way."""
    first, *later = _onwards(db, plan_id)
    found: dict[int, Decision] = {}
    decided = None
    for stored in (first, *later):
        # A successor may be an old plan, which was decided for other files.
        is_older = stored.created_at < first.created_at
        own = [each for each in _last_round(db, stored.id) if not is_older or each.decided_at >= first.created_at]
        found |= {each.id: each for each in own}
        if (last := _standing(own, stored.id)) and last.resolved_id == stored.id and last.verdict != "edited":
            decided = stored
    return decided or stored, [found[key] for key in sorted(found)]


def files_of(db: sa.Connection, decisions: Sequence[Decision]) -> list[FileRecord]:
    return files.among(db, "id", file_decisions.file_ids(db, [each.id for each in decisions], is_own=True))


def waiting_successor(db: sa.Connection, plan_id: str) -> str | None:
    """The plan on which the same files, or the same repair, wait now. It may be this one."""
    *_, last = _onwards(db, plan_id)
    return last.id if _waits(db, last.id) else None


def predecessors(db: sa.Connection, plan_id: str) -> list[str]:
    """The plans whose files have gone on to this one, the nearest first."""
    replaced_by: dict[str, list[str]] = {}
    column = tables.plans.c
    for old, new in db.execute(sa.select(column.id, column.successor).where(column.successor.is_not(None))):
        replaced_by.setdefault(new, []).append(old)
    found = [plan_id]
    for new in found:
        found += [old for old in replaced_by.pop(new, ()) if old != plan_id and not _waits(db, old)]
    return found[1:]


def heir_of(db: sa.Connection, stored: StoredPlan) -> StoredPlan | None:
    """The plan that waits in its place with no other files, if nobody has approved or edited one on the way."""
    _, *later = _onwards(db, stored.id)
    if not later or not (held := files.find(db, plan_id=later[-1].id, state=State.HELD)):
        return None
    way = {each.id for each in (stored, *later)}
    if any(decision.verdict != "rejected" for each in way for decision in _last_round(db, each)):
        return None
    # The ledger keeps no list of a plan's former files. Others have come from another plan, or too late for this one.
    is_merged = set(predecessors(db, later[-1].id)) - way - set(predecessors(db, stored.id))
    closed_at = min(filter(None, (later[0].created_at, _next_version_at(db, stored.plan))))
    return None if is_merged or any(file.arrived_at > closed_at for file in held) else later[-1]


def _next_version_at(db: sa.Connection, plan: Plan) -> datetime | None:
    column = tables.versions.c
    at: datetime | None = db.scalar(
        sa.select(column.created_at).where(column.table_name == plan.table, column.version == plan.version + 1)
    )
    return at


def as_decided(stored: StoredPlan, decisions: Sequence[Decision], decided: Sequence[FileRecord]) -> Plan:
    """An approval that agrees with what a plan assumes makes no new plan, so the stored one still asks."""
    plan = stored.plan
    last = _standing([each for each in decisions if each.resolved_id == stored.id], stored.id)
    if not last or last.verdict != "approved":
        return plan.replace(questions=tuple(question.replace(suggested=None) for question in plan.questions))
    # Nor does an answer that keeps a file out. It stays with the file.
    given = {asked: answer for file in decided if file.edits for asked, answer in file.edits.answers.items()}
    return plan.replace(
        questions=tuple(q.replace(answer=q.answer or given.get(q.id, q.choice)) for q in plan.questions),
        columns=tuple(_confirmed(column) if column.decision == "ask" else column for column in plan.columns),
    )


def _confirmed(column: PlannedColumn) -> PlannedColumn:
    evidence = (*column.evidence, "Confirmed by the reviewer.")
    return column.replace(decision="map" if column.target else "other", confidence=1, evidence=evidence)


def _onwards(db: sa.Connection, plan_id: str) -> Iterator[StoredPlan]:
    """A plan's id is a hash, so the way may come back to a plan that it has passed."""
    passed: set[str] = set()
    following: str | None = plan_id
    while following and following not in passed:
        stored = plans.get(db, following)
        passed.add(stored.id)
        yield stored
        following = None if _waits(db, stored.id) else _successor(db, stored)


def _successor(db: sa.Connection, stored: StoredPlan) -> str | None:
    """Where it ended in a load or a rejection, a successor is left over from other files."""
    last = _standing(_last_round(db, stored.id), stored.id)
    if last and last.resolved_id != stored.id:
        return last.resolved_id
    if stored.applied_at or not stored.successor:
        return None
    if last and last.verdict == "rejected" and plans.get(db, stored.successor).created_at < last.decided_at:
        return None
    return stored.successor


def _last_round(db: sa.Connection, plan_id: str) -> list[Decision]:
    """A plan that was rejected waits again when the next such file comes, and is then decided for that file alone."""
    decisions = plans.decisions_on(db, plan_id)
    arrived_at = min((file.arrived_at for file in files_of(db, decisions[-1:])), default=None)
    return [each for each in decisions[:-1] if arrived_at and each.decided_at >= arrived_at] + decisions[-1:]


def _standing(decisions: Sequence[Decision], plan_id: str) -> Decision | None:
    """The last, unless that only turned away the sheets beside one that was chosen."""
    onward = [each for each in decisions if each.verdict == "approved" or each.resolved_id != plan_id]
    return next(reversed(onward or decisions), None)


def _waits(db: sa.Connection, plan_id: str) -> bool:
    return bool(files.find(db, plan_id=plan_id, state=State.HELD, limit=1)) or repairs.stage_of(db, plan_id) == "open"
