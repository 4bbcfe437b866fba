"""What maintenance asks of the ledger: which version a commit belongs to, and what is no longer in use."""

from collections.abc import Collection, Sequence
from datetime import datetime

import sqlalchemy as sa

from event_pipeline.ledger.database import in_groups
from event_pipeline.ledger.file_record import IN_MOTION, State
from event_pipeline.ledger.tables import UtcDateTime, batches, commits, files, metadata, versions

orphans = sa.Table(
    "orphans",
    metadata,
    sa.Column("table_name", sa.Text, primary_key=True),
    sa.Column("file_name", sa.Text, primary_key=True),
    sa.Column("found_at", UtcDateTime, nullable=False),
)


def note_orphans(db: sa.Connection, table: str, names: Collection[str], when: datetime) -> dict[str, datetime]:
    """These are all the table's orphans. Returns when each was first found to be one."""
    known = dict(db.execute(sa.select(orphans.c.file_name, orphans.c.found_at).filter_by(table_name=table)).all())
    for gone in in_groups(list(known.keys() - names)):
        db.execute(orphans.delete().filter_by(table_name=table).where(orphans.c.file_name.in_(gone)))
    if new := [{"table_name": table, "file_name": name, "found_at": when} for name in names if name not in known]:
        db.execute(orphans.insert(), new)
    return {name: known.get(name, when) for name in names}


def latest_version(db: sa.Connection, table: str) -> int:
    return db.scalar(sa.select(sa.func.max(versions.c.version)).where(versions.c.table_name == table)) or 0


def versions_by_marker(db: sa.Connection, markers: Sequence[str]) -> dict[str, int]:
    query = sa.select(commits.c.marker, commits.c.version)
    found = (db.execute(query.where(commits.c.marker.in_(group))) for group in in_groups(markers))
    return {marker: version for rows in found for marker, version in rows}


def finished_batches(db: sa.Connection, keys: Sequence[str]) -> dict[str, datetime]:
    """Of these, the batches with no file on its way or waiting and no news to show, and when each was made."""
    is_open = sa.exists().where(files.c.batch == batches.c.key, files.c.state.in_((*IN_MOTION, State.HELD)))
    query = sa.select(batches.c.key, batches.c.created_at)
    query = query.where(~is_open, batches.c.revision <= batches.c.shown_revision)
    found = (db.execute(query.where(batches.c.key.in_(group))) for group in in_groups(keys))
    return {key: created_at for rows in found for key, created_at in rows}


def feeds_with_batches(db: sa.Connection) -> list[str]:
    return list(db.scalars(sa.select(batches.c.feed).distinct()))
