"""Plans and batches as the fronts show them. Nothing here decides anything."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import sqlalchemy as sa

from event_pipeline import plugins
from event_pipeline.core.views.impacts import impacts
from event_pipeline.core.views.receipts import Receipt, receipts_of
from event_pipeline.ledger import batches, files, plans, repairs, waits
from event_pipeline.ledger.batches import Batch
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import State
from event_pipeline.ledger.plans import Decision, StoredPlan
from event_pipeline.plans.plan import Plan
from event_pipeline.settings import Settings


@dataclass(frozen=True)
class PlanView:
    id: str
    plan: Plan
    status: str  # pending, approved, rejected, applied or outdated
    created_at: datetime
    waiting: list[Receipt]
    decisions: list[Decision]
    successor: str | None
    settings: Settings = field(compare=False, repr=False)
    is_outdated: bool = False  # files still wait on it, and it is made again when it is opened or decided

    def impacts(self, edited: Plan | None = None) -> list[plugins.Impact]:
        return impacts(edited or self.plan, self.settings, self.status in ("pending", "proposed"))


@dataclass(frozen=True)
class BatchView:
    batch: Batch
    receipts: list[Receipt]
    released: list[Receipt]  # free to load, and not loaded yet
    plan_ids: list[str]  # of its held, released, loaded and rejected files
    pending_ids: list[str]  # those on which its files wait
    ledger: Ledger = field(compare=False, repr=False)
    settings: Settings = field(compare=False, repr=False)

    def plans(self, plan_ids: Sequence[str]) -> list[PlanView]:
        """A batch may have hundreds, so only those that are asked for are read."""
        return plan_views(self.ledger, self.settings, plan_ids)


def pending_plans(ledger: Ledger, settings: Settings) -> list[PlanView]:
    with ledger.read() as db:
        return _views(settings, db, plans.pending(db))


def plans_of_files(
    ledger: Ledger, settings: Settings, table: str, start: int, limit: int
) -> tuple[list[PlanView], list[int]]:
    """Up to `limit` of the table's plans whose first waiting file is `start` or later. Also each such file's id."""
    with ledger.read() as db:
        waiting = {first: plan_id for first, plan_id in plans.first_files(db, table).items() if first >= start}
        views = _views(settings, db, plans.among(db, list(waiting.values())[:limit]))
    return [view for view in views if view.waiting], list(waiting)


def plan_view(ledger: Ledger, settings: Settings, plan_id: str) -> PlanView:
    with ledger.read() as db:
        return _views(settings, db, [plans.get(db, plan_id)])[0]


def plan_views(ledger: Ledger, settings: Settings, plan_ids: Sequence[str]) -> list[PlanView]:
    """By their whole ids."""
    with ledger.read() as db:
        return _views(settings, db, plans.among(db, plan_ids)) if plan_ids else []


def batch_view(ledger: Ledger, settings: Settings, key: str) -> BatchView:
    with ledger.read() as db:
        batch = batches.get(db, key)
        found = [file for file in files.find(db, batch=key) if file.state is not State.UNPACKED]
    plan_ids = dict.fromkeys(file.plan_id for file in found if file.plan_id and file.state is not State.DUPLICATE)
    pending = dict.fromkeys(file.plan_id for file in found if file.plan_id and file.state is State.HELD)
    receipts = receipts_of(found)
    released = [receipt for file, receipt in zip(found, receipts, strict=True) if file.state is State.RELEASED]
    return BatchView(batch, receipts, released, list(plan_ids), list(pending), ledger, settings)


def _views(settings: Settings, db: sa.Connection, found: Sequence[StoredPlan]) -> list[PlanView]:
    plan_ids = [stored.id for stored in found]
    held = files.among(db, "plan_id", plan_ids, state=State.HELD)
    outdated = {file.plan_id for file in waits.outdated(db, held, intents={})}
    waiting: dict[str | None, list[Receipt]] = {}
    for receipt in receipts_of(held):
        waiting.setdefault(receipt.plan, []).append(receipt)
    decisions = plans.decisions_on_each(db, plan_ids)
    return [
        PlanView(
            stored.id,
            stored.plan,
            "pending" if stored.id in waiting else _status(db, stored),
            stored.created_at,
            waiting.get(stored.id, []),
            decisions[stored.id],
            stored.successor,
            settings,
            stored.id in outdated,
        )
        for stored in found
    ]


def _status(db: sa.Connection, stored: StoredPlan) -> str:
    """Of a plan that no file waits on."""
    if stored.plan.repair and repairs.stage_of(db, stored.id) == "open":
        return "pending"
    if stored.applied_at:
        return "applied"
    if verdicts := plans.verdicts_on(db, stored.id):
        return verdicts[-1].verdict
    return "outdated" if stored.plan.needs_approval else "approved"
