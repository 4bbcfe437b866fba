"""Each local file's change time, as of when its bytes were last known to be those in the archive."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from event_pipeline.ledger.database import in_groups
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.ledger.tables import files, metadata

stamps = sa.Table(
    "stamps",
    metadata,
    sa.Column("file_id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("partner", sa.Text, nullable=False),  # so that it is forgotten with its file
    sa.Column("stamp", sa.Text, nullable=False),
)
_VERSIONS = (
    sa.select(files.c.origin, files.c.fingerprint + sa.func.coalesce(stamps.c.stamp, ""))
    .outerjoin_from(files, stamps, stamps.c.file_id == files.c.id)
    .where(files.c.origin.in_(sa.bindparam("origins", expanding=True)))
    .where(files.c.feed == sa.bindparam("feed"), files.c.parent_id.is_(None))
    .order_by(files.c.id)
)


def put(db: sa.Connection, found: Sequence[tuple[FileRecord, str]]) -> None:
    """A file that has been forgotten meanwhile gets none."""
    by_id = {file.id: (file, stamp) for file, stamp in found}
    for ids in in_groups(list(by_id)):
        db.execute(stamps.delete().where(stamps.c.file_id.in_(ids)))
        present = (by_id[file_id] for file_id in db.scalars(sa.select(files.c.id).where(files.c.id.in_(ids))))
        if rows := [{"file_id": file.id, "partner": file.partner, "stamp": stamp} for file, stamp in present]:
            db.execute(stamps.insert(), rows)


def of(db: sa.Connection, file_ids: Collection[int]) -> dict[int, str]:
    query = sa.select(stamps.c.file_id, stamps.c.stamp)
    groups = in_groups(list(file_ids))
    return {row[0]: row[1] for ids in groups for row in db.execute(query.where(stamps.c.file_id.in_(ids)))}


def versions(db: sa.Connection, feed: str, origins: Sequence[str]) -> dict[str, str]:
    """The latest fingerprint, followed by any stamp, of each of these that the feed has seen."""
    found: dict[str, str] = {}
    for group in in_groups(origins):
        found.update(db.execute(_VERSIONS, {"feed": feed, "origins": group}).all())
    return found
