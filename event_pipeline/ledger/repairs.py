"""How far each repair has got. No file waits on such a plan, so its state is kept here."""

from contextlib import suppress
from typing import Literal

import sqlalchemy as sa

from event_pipeline.ledger.tables import metadata

Stage = Literal["open", "approved", "closed"]

repairs = sa.Table(
    "repairs",
    metadata,
    sa.Column("plan_id", sa.Text, primary_key=True),
    sa.Column("stage", sa.Text, nullable=False, index=True),
    sa.Column("decision_id", sa.BigInteger),
)


def open_(db: sa.Connection, plan_id: str) -> None:
    """A plan that was closed can be asked for again. One that is approved stays so."""
    if stage_of(db, plan_id) is None:
        with suppress(sa.exc.IntegrityError), db.begin_nested():
            db.execute(repairs.insert().values(plan_id=plan_id, stage="open"))
    move(db, plan_id, "closed", "open")


def move(db: sa.Connection, plan_id: str, before: Stage, after: Stage, decision_id: int | None = None) -> bool:
    """False if somebody else has moved it first."""
    update = repairs.update().where(repairs.c.plan_id == plan_id, repairs.c.stage == before)
    return bool(db.execute(update.values(stage=after, decision_id=decision_id)).rowcount)


def stage_of(db: sa.Connection, plan_id: str) -> Stage | None:
    return db.scalar(sa.select(repairs.c.stage).where(repairs.c.plan_id == plan_id))


def at(db: sa.Connection, stage: Stage) -> dict[str, int | None]:
    """The plans at this stage, each with its decision."""
    return dict(db.execute(sa.select(repairs.c.plan_id, repairs.c.decision_id).where(repairs.c.stage == stage)).all())
