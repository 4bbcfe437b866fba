"""What waits for a decision, in brief. It reads no file's whole record, so it can be asked every few seconds."""

from dataclasses import dataclass

import sqlalchemy as sa

from event_pipeline.ledger import plans, repairs, waits
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import State
from event_pipeline.ledger.tables import files
from event_pipeline.plans.plan import Plan


@dataclass(frozen=True)
class WaitingPlan:
    id: str
    plan: Plan
    files: int  # none for a repair
    first_file: str
    is_outdated: bool


@dataclass(frozen=True)
class Waiting:
    plans: int
    files: int
    longest: list[WaitingPlan]  # the longest wait first, and repairs last


def waiting(ledger: Ledger, feed: str | None, limit: int) -> Waiting:
    """In all batches of one feed. Without a feed, in the whole home, with the repairs."""
    held = sa.select(files.c.plan_id, sa.func.count(), sa.func.min(files.c.uri)).filter_by(state=State.HELD)
    held = (held.filter_by(feed=feed) if feed else held).group_by(files.c.plan_id)
    with ledger.read() as db:
        found = [(plan_id, count, uri) for plan_id, count, uri in db.execute(held.order_by(sa.func.min(files.c.id)))]
        found += [] if feed else [(plan_id, 0, "") for plan_id in repairs.at(db, "open")]
        stored = {each.id: each.plan for each in plans.among(db, [plan_id for plan_id, _, _ in found[:limit]])}
        outdated = waits.outdated_plans(db) if stored else set()
    longest = [WaitingPlan(i, stored[i], count, uri, i in outdated) for i, count, uri in found if i in stored]
    return Waiting(len(found), sum(count for _, count, _ in found), longest)
