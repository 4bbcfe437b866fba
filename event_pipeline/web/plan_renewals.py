"""Brings the outdated plans that a page is about to show up to date."""

from collections.abc import Sequence

from event_pipeline.core.approve.decisions import Decided
from event_pipeline.core.approve.renewals import renew
from event_pipeline.core.views.plans import PlanView
from event_pipeline.web.visits import Visit


def renewed(visit: Visit, views: Sequence[PlanView]) -> dict[str, str]:
    """For each that was outdated, the plan to show instead, which may be itself. Files that are set free load."""
    outdated = [view.id for view in views if view.is_outdated]
    if not outdated or visit.pipeline.moved_notice:
        return {}
    renewal = renew(visit.pipeline, outdated)
    if renewal.freed:
        visit.site.loads.start(outdated[0], Decided.of(outdated[0], renewal.freed))
    return {plan_id: renewal.waits_on.get(plan_id, plan_id) for plan_id in outdated}
