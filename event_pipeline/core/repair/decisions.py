"""A person's decision on a repair."""

from collections.abc import Callable

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.kinds import request_of
from event_pipeline.core.repair.proposals import draft_repair
from event_pipeline.ledger import plans, repairs
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.plans import StoredPlan, Verdict
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.plan import Plan
from event_pipeline.plans.review import raises_more


def edited_repair(pipeline: Pipeline, plan: Plan, edits: Edits) -> Plan:
    return plan if edits == Edits() else draft_repair(pipeline, plan.table, request_of(plan).edited(edits))


def approve_repair(
    pipeline: Pipeline, stored: StoredPlan, edits: Edits, by: str, seen: str | None, check: Callable[[Plan], None]
) -> str | None:
    """Returns the plan that was approved, or that now waits in its place. None if somebody else decided first."""
    check(edited := edited_repair(pipeline, stored.plan, edits))
    if edited.id == stored.id:
        return stored.id if record_repair_decision(pipeline.ledger, stored.id, "approved", by) else None
    with pipeline.ledger.write() as db:
        if not repairs.move(db, stored.id, "open", "closed"):
            return None
        plans.store(db, edited)
        plans.mark_succeeded(db, stored.id, edited.id)
        repairs.open_(db, edited.id)
        if not (raises_more(stored.plan, edited, edits, seen) or _warns_anew(stored.plan, edited, seen)):
            repairs.move(db, edited.id, "open", "approved", plans.decide(db, stored.id, edited.id, "approved", by))
    return edited.id


def _warns_anew(shown: Plan, edited: Plan, seen: str | None) -> bool:
    assert shown.repair and edited.repair
    return edited.id != seen and edited.repair.warning not in ("", shown.repair.warning)


def record_repair_decision(ledger: Ledger, plan_id: str, verdict: Verdict, by: str, reason: str | None = None) -> bool:
    """False if somebody else decided first."""
    after: repairs.Stage = "approved" if verdict == "approved" else "closed"
    with ledger.write() as db:
        if not repairs.move(db, plan_id, "open", after):
            return False
        return repairs.move(db, plan_id, after, after, plans.decide(db, plan_id, plan_id, verdict, by, reason))
