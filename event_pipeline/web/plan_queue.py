"""The order in which one reviewer goes through the plans that wait."""

from dataclasses import dataclass

from event_pipeline.core.approve.approvers import NotAllowed, check_approver, may_act
from event_pipeline.core.views.outcomes import PlanOutcome
from event_pipeline.core.views.plans import PlanView
from event_pipeline.ledger import plans, repairs
from event_pipeline.plans.plan import Plan
from event_pipeline.web.visits import Visit


@dataclass(frozen=True)
class Place:
    """Where a waiting plan stands among those that the reviewer may decide. The queue is a ring."""

    number: int | None
    count: int
    previous: str | None
    next: str | None


@dataclass(frozen=True)
class _Waiting:
    """All that the queue needs of a plan, since a wide one takes long to read."""

    id: str
    table: str
    first_file: int | None  # None for a repair


def why_barred(visit: Visit, *shown: Plan) -> str | None:
    try:
        check_approver(visit.pipeline.settings, shown, visit.name or "", bool(visit.name))
    except NotAllowed as error:
        return str(error)
    return None


class Queue:
    """Table by table, and within each the longest wait first."""

    def __init__(self, visit: Visit) -> None:
        with visit.pipeline.ledger.read() as db:
            self._pending = [_Waiting(*each) for each in plans.waited_on(db)]
            opened = [plans.get(db, plan_id) for plan_id in repairs.at(db, "open")]
        own = [each for each in self._pending if may_act(visit.pipeline.settings, each.table, visit.name)]
        own += [_Waiting(each.id, each.plan.table, None) for each in opened if not why_barred(visit, each.plan)]
        self._by_table: dict[str, list[_Waiting]] = {}
        for each in own:
            self._by_table.setdefault(each.table, []).append(each)
        self._ids = [view.id for views in self._by_table.values() for view in views]

    def place_of(self, view: PlanView) -> Place:
        count = len(self._ids)
        if view.id not in self._ids:
            return Place(None, count, None, self._next_in(view.plan.table, 0))
        index = self._ids.index(view.id)
        if count == 1:
            return Place(1, 1, None, None)
        return Place(index + 1, count, self._ids[index - 1], self._ids[(index + 1) % count])

    def after(self, outcome: PlanOutcome) -> str | None:
        """Plans that the reviewer has passed over come round again only after the table's others."""
        return self._next_in(outcome.plan.table, min((each.receipt.id for each in outcome.files), default=0))

    def others_of_table(self, table: str, plan_id: str | None) -> int:
        """Those on which files wait, whoever may decide them."""
        return sum(each.table == table and each.id != plan_id for each in self._pending)

    def _next_in(self, table: str, file_id: int) -> str | None:
        own = self._by_table.get(table, [])
        later = [view for view in own if view.first_file is None or view.first_file > file_id]
        return next(iter([view.id for view in later or own] or self._ids), None)
