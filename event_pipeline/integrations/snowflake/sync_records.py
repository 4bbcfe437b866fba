"""How each table's last sync went, so that a sensor need not wake a warehouse to ask, and what a copy lacks."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from event_pipeline.ledger.commits import Effects
from event_pipeline.ledger.database import now
from event_pipeline.ledger.file_record import State
from event_pipeline.ledger.tables import UtcDateTime, commits, files, metadata

snowflake_syncs = sa.Table(
    "snowflake_syncs",
    metadata,
    sa.Column("table_name", sa.Text, primary_key=True),
    sa.Column("position", sa.Text),
    sa.Column("unfinished", sa.Integer, nullable=False),
    sa.Column("tried_at", UtcDateTime, nullable=False),
)


@dataclass(frozen=True)
class LastSync:
    table_name: str
    position: str | None  # what Snowflake was last known to show
    unfinished: int  # tries since then
    tried_at: datetime


@dataclass(frozen=True)
class Gap:
    version: int  # the table's, at the start of the gap
    file_ids: set[int]  # whose rows were written or taken out


def last(db: sa.Connection, table: str) -> LastSync | None:
    row = db.execute(sa.select(snowflake_syncs).filter_by(table_name=table)).first()
    return LastSync(*row) if row else None


def begin(db: sa.Connection, table: str) -> None:
    """Counted beforehand, so that a killed sync is backed off from too."""
    before = last(db, table)
    _set(db, table, None, before.unfinished + 1 if before else 1)


def finish(db: sa.Connection, table: str, position: str) -> None:
    _set(db, table, position, 0)


def gap_since(db: sa.Connection, table: str, marker: str | None) -> Gap | None:
    """None unless the marker is that of one of the table's finished commits.

    A file that was only relabelled, or overwritten by key, is left out: its other rows are as they were.
    """
    done = (commits.c.table_name == table, commits.c.state == "done")
    start = db.execute(sa.select(commits.c.id, commits.c.version).where(*done, commits.c.marker == marker)).first()
    if start is None:
        return None
    later = map(Effects.from_json, db.scalars(sa.select(commits.c.effects).where(*done, commits.c.id > start.id)))
    return Gap(start.version, {outcome.id for effects in later for outcome in effects.outcomes if outcome.state})


def loaded_ids(db: sa.Connection, table: str) -> set[int]:
    return set(db.scalars(sa.select(files.c.id).filter_by(table_name=table, state=State.LOADED)))


def _set(db: sa.Connection, table: str, position: str | None, unfinished: int) -> None:
    db.execute(snowflake_syncs.delete().filter_by(table_name=table))
    row = {"table_name": table, "position": position, "unfinished": unfinished, "tried_at": now()}
    db.execute(snowflake_syncs.insert().values(**row))
