"""Sealed sets of files. Each is one Dagster partition."""

import re
import secrets
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from event_pipeline.errors import PipelineError
from event_pipeline.ledger.database import now
from event_pipeline.ledger.file_record import IN_MOTION, State
from event_pipeline.ledger.files import unindexed
from event_pipeline.ledger.tables import batches, files

_LONGEST_NAME = 30


@dataclass(frozen=True)
class Batch:
    key: str
    feed: str
    created_at: datetime
    revision: int
    shown_revision: int


def create(db: sa.Connection, feed: str, partners: Collection[str] = ()) -> str:
    """The key names a lone partner. Several are only counted, since their batch outlives one that is forgotten."""
    when = now()
    whose = f"{len(partners)}_partners" if len(partners) > 1 else _as_key("".join(partners))
    key = f"{whose}-{when:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}".lstrip("-")
    db.execute(batches.insert().values(key=key, feed=feed, created_at=when, revision=1, shown_revision=0))
    return key


def _as_key(partner: str) -> str:
    """Dagster takes any text as a key, and then trips over some."""
    plain = unicodedata.normalize("NFKD", partner).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9]+", "_", plain)[:_LONGEST_NAME].strip("_")


def without_partner(key: str) -> str:
    return "-".join(key.split("-")[-3:])


def drop_unused_names(db: sa.Connection) -> dict[str, str]:
    """From the keys of batches that have only nameless receipts left. Returns the old keys, each with its feed."""
    is_named = sa.exists().where(files.c.batch == batches.c.key, files.c.partner != "")
    found = db.execute(sa.select(batches.c.key, batches.c.feed).where(~is_named)).all()
    renamed = {key: feed for key, feed in found if without_partner(key) != key}
    for key in renamed:
        db.execute(batches.update().where(batches.c.key == key).values(key=without_partner(key)))
        db.execute(files.update().where(files.c.batch == key).values(batch=without_partner(key)))
    touch(db, list(map(without_partner, renamed)))
    return renamed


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


def with_files(db: sa.Connection, state: State) -> set[str]:
    return set(db.scalars(sa.select(unindexed(files.c.batch)).where(files.c.state == state).distinct()))


def is_due(db: sa.Connection, key: str) -> bool:
    is_moving = sa.exists().where(files.c.batch == key, unindexed(files.c.state).in_(IN_MOTION))
    query = sa.select(batches.c.key).filter_by(key=key)
    return db.scalar(query.where((batches.c.revision > batches.c.shown_revision) | is_moving)) is not None


def due(db: sa.Connection) -> list[Batch]:
    """Batches with work to do or news to show, oldest first."""
    moving = sa.select(files.c.batch).where(files.c.state.in_(IN_MOTION))
    query = sa.select(batches).where(batches.c.key.in_(moving) | (batches.c.revision > batches.c.shown_revision))
    return [Batch(*row) for row in db.execute(query.order_by(batches.c.created_at))]
