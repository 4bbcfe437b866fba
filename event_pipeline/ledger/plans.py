"""Plans, and the decisions taken on them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from event_pipeline.errors import PipelineError
from event_pipeline.ledger import moves, repairs
from event_pipeline.ledger.database import in_groups, now
from event_pipeline.ledger.file_record import State
from event_pipeline.ledger.tables import decisions, files, plans
from event_pipeline.plans.outline import Outline
from event_pipeline.plans.plan import Plan

# `edited` approves nothing: the edits were kept, and led to a further plan.
Verdict = Literal["approved", "rejected", "edited"]


@dataclass(frozen=True)
class StoredPlan:
    id: str
    plan: Plan
    created_at: datetime
    applied_at: datetime | None
    successor: str | None  # the plan that its files went on to


@dataclass(frozen=True)
class Decision:
    id: int
    plan_id: str
    resolved_id: str
    verdict: Verdict
    decided_by: str
    reason: str | None
    decided_at: datetime
    failure: str | None = None  # why the repair that it approved was not applied


def store(db: sa.Connection, plan: Plan) -> None:
    """A plan is never overwritten: its first file's samples and preview stand for all that wait on it."""
    plan_id = plan.id
    if db.scalar(sa.select(plans.c.id).where(plans.c.id == plan_id)) is None:
        row = {"id": plan_id, "table_name": plan.table, "partner": plan.partner, "body": plan.model_dump_json()}
        # On PostgreSQL another planner may be storing the same plan.
        with suppress(sa.exc.IntegrityError), db.begin_nested():
            db.execute(plans.insert().values(**row, created_at=now()))


def refresh(db: sa.Connection, plan: Plan) -> None:
    """A repair that is asked for again shows the files and rows that it concerns now."""
    db.execute(plans.update().filter_by(id=plan.id, applied_at=None).values(body=plan.model_dump_json()))


def get(db: sa.Connection, plan_id: str) -> StoredPlan:
    """By its id, or enough of its start."""
    query = sa.select(plans).where(plans.c.id.startswith(plan_id.strip().lower(), autoescape=True)).limit(2)
    exact = db.execute(sa.select(plans).where(plans.c.id == plan_id)).all()
    rows = exact or (db.execute(query).all() if len(plan_id.strip()) >= 4 else [])
    if len(rows) != 1:
        cause = f'More than one plan starts with "{plan_id}".' if rows else f'There is no plan "{plan_id}".'
        raise PipelineError(f"{cause} `event-pipeline plans` lists those that wait.")
    return _stored(rows[0])


def among(db: sa.Connection, plan_ids: Sequence[str]) -> list[StoredPlan]:
    """By their whole ids, in that order."""
    found = {row.id: row for row in _rows(db, plan_ids)}
    return [_stored(found[plan_id]) for plan_id in plan_ids if plan_id in found]


def outlines(db: sa.Connection, plan_ids: Collection[str]) -> dict[str, Outline]:
    return {row.id: Outline.model_validate_json(row.body) for row in _rows(db, list(plan_ids))}


def _rows(db: sa.Connection, plan_ids: Sequence[str]) -> Iterator[sa.Row[Any]]:
    for group in in_groups(plan_ids):
        yield from db.execute(sa.select(plans).where(plans.c.id.in_(group)))


def _stored(row: sa.Row[Any]) -> StoredPlan:
    return StoredPlan(row.id, Plan.model_validate_json(row.body), row.created_at, row.applied_at, row.successor)


def pending_ids(db: sa.Connection) -> list[str]:
    """A plan is pending for as long as a file waits on it. The longest wait comes first, and open repairs last."""
    query = sa.select(files.c.plan_id).filter_by(state=State.HELD).group_by(files.c.plan_id)
    return [*db.scalars(query.order_by(sa.func.min(files.c.id))), *repairs.at(db, "open")]


def pending(db: sa.Connection) -> list[StoredPlan]:
    return among(db, pending_ids(db))


def waited_on(db: sa.Connection) -> list[tuple[str, str, int]]:
    """The id, table and first file of each plan on which files wait, in the order of `pending`."""
    first = sa.func.min(files.c.id)
    query = sa.select(plans.c.id, plans.c.table_name, first).join(files, files.c.plan_id == plans.c.id)
    query = query.where(files.c.state == State.HELD).group_by(plans.c.id, plans.c.table_name).order_by(first)
    return [tuple(row) for row in db.execute(query)]


def first_files(db: sa.Connection, table: str) -> dict[int, str]:
    """The table's plans on which files wait, each by its first file's id, in that order."""
    first = sa.func.min(files.c.id)
    query = sa.select(first, files.c.plan_id).filter_by(state=State.HELD, table_name=table).group_by(files.c.plan_id)
    return dict(db.execute(query.order_by(first)).all())


def mark_applied(db: sa.Connection, plan_id: str) -> None:
    db.execute(plans.update().where(plans.c.id == plan_id, plans.c.applied_at.is_(None)).values(applied_at=now()))
    _set_failure(db, plan_id, None)


def mark_failed(db: sa.Connection, plan_id: str, failure: str) -> None:
    """On its latest approval. That is put right if the same approval has the plan applied after all."""
    if db.scalar(sa.select(plans.c.applied_at).filter_by(id=plan_id)) is None:
        _set_failure(db, plan_id, failure)


def _set_failure(db: sa.Connection, plan_id: str, failure: str | None) -> None:
    if (latest := approval_of(db, plan_id)) and latest.failure != failure:
        db.execute(decisions.update().filter_by(id=latest.id).values(failure=failure))


def mark_succeeded(db: sa.Connection, plan_id: str, successor: str) -> None:
    db.execute(plans.update().where(plans.c.id == plan_id).values(successor=successor))


def decide(
    db: sa.Connection,
    plan_id: str,
    resolved_id: str,
    verdict: Verdict,
    by: str,
    reason: str | None = None,
    at: datetime | None = None,
) -> int:
    if moves.refusal(db):
        repair = get(db, plan_id).plan.repair
        moves.check_not_moved(db, [repair.kind] if repair else [])
    row = {"plan_id": plan_id, "resolved_id": resolved_id, "verdict": verdict, "decided_by": by, "reason": reason}
    return db.execute(decisions.insert().values(**row, decided_at=at or now()).returning(decisions.c.id)).scalar_one()


def pass_on(db: sa.Connection, decision_id: int, old: str, new: str) -> bool:
    """Make an approval that has not been applied one of the plan that does the same to a later version."""
    is_as_expected = decisions.c.resolved_id.in_((old, new))
    return bool(
        db.execute(decisions.update().filter_by(id=decision_id).where(is_as_expected).values(resolved_id=new)).rowcount
    )


def decided_with(db: sa.Connection, decision: Decision) -> list[Decision]:
    """Those that were taken in the same step, and this one."""
    query = sa.select(decisions).filter_by(decided_by=decision.decided_by, decided_at=decision.decided_at)
    return [Decision(*row) for row in db.execute(query.order_by(decisions.c.id))]


def decision(db: sa.Connection, decision_id: int | None) -> Decision | None:
    row = db.execute(sa.select(decisions).where(decisions.c.id == decision_id)).first()
    return Decision(*row) if row else None


def last_decided(db: sa.Connection) -> datetime | None:
    return db.scalar(sa.select(decisions.c.decided_at).order_by(decisions.c.id.desc()).limit(1))


def approval_of(db: sa.Connection, plan_id: str) -> Decision | None:
    """The latest, since a repair that failed may have been approved again."""
    query = sa.select(decisions).filter_by(resolved_id=plan_id, verdict="approved")
    row = db.execute(query.order_by(decisions.c.id.desc()).limit(1)).first()
    return Decision(*row) if row else None


def verdicts_on(db: sa.Connection, plan_id: str) -> list[Decision]:
    """The approvals and rejections that stand. One whose repair failed does so only while that is to be tried again."""
    return [
        each
        for each in decisions_on(db, plan_id)
        if each.verdict != "edited" and (not each.failure or each.id in repairs.at(db, "approved").values())
    ]


def decisions_on(db: sa.Connection, plan_id: str) -> list[Decision]:
    return decisions_on_each(db, [plan_id])[plan_id]


def decisions_on_each(db: sa.Connection, plan_ids: Sequence[str]) -> dict[str, list[Decision]]:
    found: dict[str, list[Decision]] = {plan_id: [] for plan_id in plan_ids}
    for group in in_groups(plan_ids):
        query = sa.select(decisions).where(decisions.c.plan_id.in_(group) | decisions.c.resolved_id.in_(group))
        asked = set(group)
        for row in db.execute(query.order_by(decisions.c.id)):
            for plan_id in asked & {row.plan_id, row.resolved_id}:
                found[plan_id].append(Decision(*row))
    return found
