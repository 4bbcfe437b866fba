"""Snapshots that someone has yet to read. A hold keeps its snapshot, and every later one, from expiring."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from event_pipeline.ledger.database import now
from event_pipeline.ledger.tables import UtcDateTime, metadata

holds = sa.Table(
    "holds",
    metadata,
    sa.Column("table_name", sa.Text, primary_key=True),
    sa.Column("holder", sa.Text, primary_key=True),
    sa.Column("snapshot_id", sa.BigInteger, nullable=False),
    sa.Column("held_since", UtcDateTime, nullable=False),
)


@dataclass(frozen=True)
class Hold:
    table_name: str
    holder: str
    snapshot_id: int
    held_since: datetime


def set_(db: sa.Connection, table: str, holder: str, snapshot_id: int) -> None:
    """Place, move or renew a hold. Unless the holder's last one covers the snapshot, do so under the table's lock."""
    release(db, table, holder)
    db.execute(holds.insert().values(table_name=table, holder=holder, snapshot_id=snapshot_id, held_since=now()))


def release(db: sa.Connection, table: str, holder: str) -> None:
    db.execute(holds.delete().filter_by(table_name=table, holder=holder))


def list_(db: sa.Connection, table: str | None = None) -> list[Hold]:
    """Also those too old to be honoured."""
    query = sa.select(holds).order_by(holds.c.table_name, holds.c.holder)
    return [Hold(*row) for row in db.execute(query.filter_by(table_name=table) if table else query)]
