"""Finds the layouts whose header was once in doubt. Approving a plan does not show that the row was no record."""

import sqlalchemy as sa

from event_pipeline.ledger.tables import plans
from event_pipeline.plans.plan import Plan

HEADER_QUESTION = "header_row"


def asks_for_header(plan: Plan) -> bool:
    return any(question.kind == HEADER_QUESTION for question in plan.questions)


def doubted_layouts(db: sa.Connection) -> frozenset[str]:
    bodies = db.scalars(sa.select(plans.c.body).where(plans.c.body.contains(f'"{HEADER_QUESTION}"')))
    return frozenset(plan.layout for plan in map(Plan.model_validate_json, bodies) if asks_for_header(plan))
