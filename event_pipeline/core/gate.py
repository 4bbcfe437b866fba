"""The approval gate. The code that commits calls it, so no choice of assets, backfill or command gets round it."""

from collections.abc import Sequence

import sqlalchemy as sa

from event_pipeline.errors import PipelineError
from event_pipeline.ledger import plans
from event_pipeline.ledger.files import FileRecord
from event_pipeline.ledger.plans import StoredPlan
from event_pipeline.plans.plan import Plan


class NotApproved(PipelineError):
    pass


def check_approved(db: sa.Connection, stored: StoredPlan, decision_id: int | None) -> None:
    decision = plans.decision(db, decision_id)
    is_approved = decision and decision.verdict == "approved" and decision.resolved_id == stored.plan.id
    if stored.plan.needs_approval and not is_approved:
        raise NotApproved(f"Plan {stored.id} has no approval on record, so nothing was written.")


def plans_to_apply(db: sa.Connection, released: Sequence[FileRecord]) -> dict[str, Plan]:
    """The files' plans that have not been applied yet. Each is approved, or needs no approval."""
    found: dict[str, Plan] = {}
    for plan_id, decision_id in dict.fromkeys((file.plan_id or "", file.decision_id) for file in released):
        stored = plans.get(db, plan_id)
        if stored.applied_at:
            continue
        check_approved(db, stored, decision_id)
        found[plan_id] = stored.plan
    return found
