"""For a repair that has more to do after a commit. Each commit gets a plan of its own, so the repair's stays open."""

import sqlalchemy as sa

from event_pipeline.core.gate import check_approved
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.runner import commit_work
from event_pipeline.core.repair.work import Work
from event_pipeline.ledger import plans, repairs
from event_pipeline.plans.plan import Plan


def spanning(plan: Plan, tables: tuple[str, ...]) -> Plan:
    assert plan.repair
    return plan.replace(repair=plan.repair.replace(tables=tables))


def commit_step(pipeline: Pipeline, approved: Plan, step: Work) -> list[int]:
    """With the table's lock held. The step is recorded under the name of whoever approved the whole."""
    with pipeline.ledger.write() as db:
        decision_id = repairs.at(db, "approved").get(approved.id)
        check_approved(db, plans.get(db, approved.id), decision_id)
        decision = plans.decision(db, decision_id)
        assert decision
        plans.store(db, step.plan.replace(notes=(f"It is a step of plan {approved.id}.",)))
        if not plans.decisions_on(db, step.plan.id):
            plans.decide(db, step.plan.id, step.plan.id, "approved", decision.decided_by)
    return commit_work(pipeline, step)


def close(db: sa.Connection, approved: Plan) -> None:
    plans.mark_applied(db, approved.id)
    repairs.move(db, approved.id, "approved", "closed")
