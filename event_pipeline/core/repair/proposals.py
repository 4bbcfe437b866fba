"""Turns a request into a pending plan, and keeps such plans in step with their tables."""

from event_pipeline.core.commit.recovery import recover_idle
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.enriched_columns import check_no_header_fills
from event_pipeline.core.repair.kinds import request_of
from event_pipeline.core.repair.obstacles import check_applicable
from event_pipeline.core.repair.work import Request, previewed
from event_pipeline.core.views.impacts import breakage
from event_pipeline.core.views.tables import history
from event_pipeline.errors import Locked, PipelineError
from event_pipeline.ledger import plans, registry, repairs
from event_pipeline.plans.plan import Plan


def draft_repair(pipeline: Pipeline, table: str, request: Request) -> Plan:
    """The plan with its preview. Nothing is stored."""
    recover_idle(pipeline.ledger, pipeline.lake)
    if request.needs_table:
        history(pipeline.ledger, table, last=1)
    state = pipeline.table_state(table)
    work = request.work(pipeline, state)
    check_no_header_fills(state, work.plan)
    check_applicable(pipeline, state, work)
    plan = previewed(pipeline, state, work)
    assert plan.repair
    warning = " ".join(filter(None, (plan.repair.warning, breakage(plan, pipeline.settings))))
    return plan.replace(repair=plan.repair.replace(warning=warning))


def propose_repair(pipeline: Pipeline, table: str, request: Request) -> str:
    """Returns the id of the plan, which waits for a decision."""
    pipeline.check_not_moved([request.kind])
    return _open(pipeline, table, request)


def _open(pipeline: Pipeline, table: str, request: Request) -> str:
    plan = draft_repair(pipeline, table, request)
    with pipeline.ledger.write() as db:
        plans.store(db, plan)
        plans.refresh(db, plan)
        repairs.open_(db, plan.id)
    return plan.id


def renew(pipeline: Pipeline, plan_id: str, plan: Plan, stage: repairs.Stage) -> None:
    """Close an outdated plan. If its request still makes sense, it waits again under another."""
    try:
        successor = _open(pipeline, plan.table, request_of(plan))
    except Locked:
        raise
    except PipelineError:
        successor = None
    with pipeline.ledger.write() as db:
        if successor != plan_id and repairs.move(db, plan_id, stage, "closed") and successor:
            plans.mark_succeeded(db, plan_id, successor)


def renew_outdated(pipeline: Pipeline) -> None:
    with pipeline.ledger.read() as db:
        versions = registry.current_versions(db)
        waiting = [plans.get(db, plan_id) for plan_id in repairs.at(db, "open")]
    for stored in waiting:
        if stored.plan.version != versions.get(stored.plan.table, 0):
            renew(pipeline, stored.id, stored.plan, "open")
