"""The mails to partners, and which rows each has been told of. No cell is kept: a mail is made when it is sent."""

import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import numpy as np
import sqlalchemy as sa

from event_pipeline.ledger import files, tables
from event_pipeline.ledger.database import now
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.ledger.tables import UtcDateTime, Words, metadata
from event_pipeline.plans.omissions import Lines

Status = Literal["waiting", "sent", "cancelled"]
LOCK = "feedback"  # held by whoever sends

# Those whose backlog has been set aside. Names are hashed, since the settings may still have one that is forgotten.
started = sa.Table("feedback_partners", metadata, sa.Column("digest", sa.Text, primary_key=True))

known = sa.Table(
    "feedback_files",
    metadata,
    sa.Column("file_id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("partner", sa.Text, nullable=False),
    sa.Column("revision", sa.BigInteger, index=True),  # the file's, when last dealt with. Null: backlog, not yet read.
    sa.Column("told", sa.LargeBinary),  # the lines that are not to be mailed again
)

mails = sa.Table(
    "feedback_mails",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("partner", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("recipients", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("text", Words, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("error", Words),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("due_at", UtcDateTime, nullable=False),
    sa.Column("sent_at", UtcDateTime),
    sqlite_autoincrement=True,
)

_file = tables.files.c


@dataclass(frozen=True)
class Mail:
    """A partner has at most one that waits. It takes in whatever else is refused until it is sent."""

    id: int
    partner: str
    status: Status
    recipients: str
    subject: str
    text: str
    attempts: int
    error: str | None
    created_at: datetime
    due_at: datetime
    sent_at: datetime | None


def newest(db: sa.Connection, limit: int | None = None, **equal: Any) -> list[Mail]:
    query = sa.select(mails).filter_by(**equal).order_by(mails.c.id.desc()).limit(limit)
    return [Mail(*row) for row in db.execute(query)]


def add(db: sa.Connection, partner: str, **values: Any) -> Mail:
    fresh = {"partner": partner, "status": "waiting", "attempts": 0, "created_at": now(), "due_at": now()}
    db.execute(mails.insert().values(**fresh, **values))
    return newest(db, 1, partner=partner)[0]


def change(db: sa.Connection, mail: Mail, **values: Any) -> None:
    db.execute(mails.update().filter_by(id=mail.id).values(**values))


def make_due(db: sa.Connection) -> None:
    db.execute(mails.update().filter_by(status="waiting").values(due_at=now()))


def changed_files(db: sa.Connection, partners: Collection[str]) -> list[FileRecord]:
    """The loaded files with quarantined rows that are new, or have changed since they were last dealt with."""
    is_dealt_with = sa.exists().where(
        known.c.file_id == _file.id, sa.func.coalesce(known.c.revision, _file.revision) == _file.revision
    )
    return files.find(db, _file.rows_quarantined > 0, ~is_dealt_with, state=State.LOADED, partner=list(partners))


def told(db: sa.Connection, file: FileRecord) -> Lines:
    packed = db.scalar(sa.select(known.c.told).filter_by(file_id=file.id))
    return np.frombuffer(zlib.decompress(packed) if packed else b"", "<i8").cumsum()


def note_told(db: sa.Connection, news: Iterable[tuple[FileRecord, Lines]]) -> None:
    for file, lines in news:
        steps = np.diff(np.union1d(told(db, file), lines), prepend=0).astype("<i8")
        values = {"revision": file.revision, "told": zlib.compress(steps.tobytes())}
        if not db.execute(known.update().filter_by(file_id=file.id).values(values)).rowcount:
            # From the file's own record, so that nothing is left of one that has just been forgotten.
            db.execute(
                known.insert().from_select(
                    ["file_id", "partner"], sa.select(_file.id, _file.partner).filter_by(id=file.id)
                )
            )
            db.execute(known.update().filter_by(file_id=file.id).values(values))


def erase(db: sa.Connection, partner: str) -> None:
    for table in (known, mails):
        db.execute(table.delete().filter_by(partner=partner))
