"""The outbox, with one row for each alert and channel, and notes of what has been told already."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from event_pipeline.integrations.alerts.settings import Event
from event_pipeline.ledger.database import in_groups
from event_pipeline.ledger.tables import UtcDateTime, metadata

Status = Literal["waiting", "sent", "abandoned", "outdated"]

outbox = sa.Table(
    "alert_outbox",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("event", sa.Text, nullable=False),
    sa.Column("channel", sa.Text, nullable=False),
    sa.Column("partner", sa.Text, index=True),
    sa.Column("message", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("due_at", UtcDateTime, nullable=False),
    sa.Column("sent_at", UtcDateTime),
    sqlite_autoincrement=True,
)

# Names are hashed, so that a mark can outlive its partner and keep an alert from being raised again.
marks = sa.Table(
    "alert_marks",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("moment", UtcDateTime, key="when", nullable=False),
    sa.Column("number", sa.BigInteger, nullable=False),
)

told_failures = sa.Table(
    "alert_failures",
    metadata,
    sa.Column("file_id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("is_final", sa.Boolean, primary_key=True),
)


@dataclass(frozen=True)
class Entry:
    id: int
    key: str
    event: Event
    channel: str
    partner: str | None
    message: str
    status: Status
    attempts: int
    error: str | None
    created_at: datetime
    due_at: datetime
    sent_at: datetime | None


@dataclass(frozen=True)
class Mark:
    when: datetime
    number: int = 0


def hashed(name: str) -> str:
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:32]


def mark(db: sa.Connection, name: str) -> Mark | None:
    row = db.execute(sa.select(marks.c.when, marks.c.number).where(marks.c.name == hashed(name))).first()
    return Mark(*row) if row else None


def set_mark(db: sa.Connection, name: str, to: Mark | None) -> None:
    db.execute(marks.delete().where(marks.c.name == hashed(name)))
    if to:
        db.execute(marks.insert().values(name=hashed(name), when=to.when, number=to.number))


def add(
    db: sa.Connection, key: str, event: Event, partner: str | None, messages: Mapping[str, str], at: datetime
) -> None:
    """`messages` has one for each channel."""
    row = {"key": hashed(key), "event": event, "partner": partner, "status": "waiting", "attempts": 0}
    for channel, message in messages.items():
        db.execute(outbox.insert().values(**row, channel=channel, message=message, created_at=at, due_at=at))


def waiting(db: sa.Connection, *conditions: Any) -> list[Entry]:
    query = sa.select(outbox).where(outbox.c.status == "waiting", *conditions).order_by(outbox.c.id)
    return [Entry(*row) for row in db.execute(query)]


def due(db: sa.Connection, channel: str, at: datetime) -> list[Entry]:
    return waiting(db, outbox.c.channel == channel, outbox.c.due_at <= at)


def newest(db: sa.Connection, limit: int, status: Status | None = None) -> list[Entry]:
    query = sa.select(outbox).where(outbox.c.status == status) if status else sa.select(outbox)
    return [Entry(*row) for row in db.execute(query.order_by(outbox.c.id.desc()).limit(limit))]


def change(db: sa.Connection, entries: Collection[Entry], **values: Any) -> None:
    for group in in_groups([entry.id for entry in entries]):
        db.execute(outbox.update().where(outbox.c.id.in_(group)).values(**values))


def revive(db: sa.Connection, at: datetime) -> None:
    """Make all that has failed due now."""
    unsent = outbox.update().where(outbox.c.status.in_(("waiting", "abandoned")), outbox.c.attempts > 0)
    db.execute(unsent.values(status="waiting", attempts=0, due_at=at))
