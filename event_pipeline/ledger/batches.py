"""Sealed sets of files. Each is one Dagster partition."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from event_pipeline.errors import PipelineError
from event_pipeline.ledger.database import now
from event_pipeline.ledger.file_record import IN_MOTION
from event_pipeline.ledger.tables import batches, files


@dataclass(frozen=True)
class Batch:
    key: str
    feed: str
    created_at: datetime
    revision: int
    shown_revision: int


def create(db: sa.Connection, feed: str) -> str:
    when = now()
    key = f"{when:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
    db.execute(batches.insert().values(key=key, feed=feed, created_at=when, revision=1, shown_revision=0))
    return key


def get(db: sa.Connection, key: str) -> Batch:
    row = db.execute(sa.select(batches).where(batches.c.key == key)).first()
    if row is None:
        raise PipelineError(f'There is no batch "{key}". Batches are made by a sensor or by `event-pipeline ingest`.')
    return Batch(*row)


def touch(db: sa.Connection, keys: Collection[str]) -> None:
    """Note that these batches' last runs no longer show how their files stand."""
    if keys:
        db.execute(batches.update().where(batches.c.key.in_(set(keys))).values(revision=batches.c.revision + 1))


def mark_shown(db: sa.Connection, key: str, revision: int) -> None:
    db.execute(
        batches.update()
        .where(batches.c.key == key, batches.c.shown_revision < revision)
        .values(shown_revision=revision)
    )


def due(db: sa.Connection) -> list[Batch]:
    """Batches with work to do or news to show, oldest first."""
    moving = sa.select(files.c.batch).where(files.c.state.in_(IN_MOTION))
    query = sa.select(batches).where(batches.c.key.in_(moving) | (batches.c.revision > batches.c.shown_revision))
    return [Batch(*row) for row in db.execute(query.order_by(batches.c.created_at))]
