"""How far each named consumer has read a table's changes."""

import json
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from event_pipeline.ledger import holds
from event_pipeline.ledger.database import now
from event_pipeline.ledger.tables import UtcDateTime, metadata

consumers = sa.Table(
    "consumers",
    metadata,
    sa.Column("table_name", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("snapshot_id", sa.BigInteger, nullable=False),
    sa.Column("backlog", sa.Text, nullable=False),
    sa.Column("read_at", UtcDateTime, nullable=False),
)


@dataclass(frozen=True)
class Offset:
    table: str
    name: str
    snapshot_id: int
    backlog: tuple[str, ...]  # files of the rows that went and came before that snapshot, where history was erased
    read_at: datetime


def list_(db: sa.Connection, table: str | None = None, name: str | None = None) -> list[Offset]:
    wanted = {column: value for column, value in (("table_name", table), ("name", name)) if value}
    rows = db.execute(sa.select(consumers).filter_by(**wanted).order_by(consumers.c.table_name, consumers.c.name))
    return [
        Offset(row.table_name, row.name, row.snapshot_id, tuple(json.loads(row.backlog)), row.read_at) for row in rows
    ]


def move(db: sa.Connection, table: str, name: str, snapshot_id: int, backlog: tuple[str, ...] = ()) -> None:
    drop(db, table, name)
    row = {"table_name": table, "name": name, "snapshot_id": snapshot_id, "backlog": json.dumps(backlog)}
    db.execute(consumers.insert().values(**row, read_at=now()))
    holds.set_(db, table, f"consumer {name}", snapshot_id)


def drop(db: sa.Connection, table: str, name: str) -> bool:
    holds.release(db, table, f"consumer {name}")
    return bool(db.execute(consumers.delete().filter_by(table_name=table, name=name)).rowcount)
