"""Tells the ledger that the files which it has seen inside the old home are now those inside the new one.

A file's `uri` stays, since its rows carry that as `_source_file`, and a rebuild must give the same rows.
"""

import hashlib
from pathlib import Path

import sqlalchemy as sa

from event_pipeline.core.intake.offers import UNFIT
from event_pipeline.ledger import tombstones
from event_pipeline.ledger.tables import files
from event_pipeline.settings import Settings
from event_pipeline.sources.listing import Listed, SourceUnavailable
from event_pipeline.sources.local import LocalSource
from event_pipeline.sources.registry import absolute


def follow(db: sa.Connection, old_home: Path, new: Settings) -> None:
    for before, after in ((str(old_home), str(new.home)), (old_home.as_uri(), new.home.as_uri())):
        # LIKE ignores case on SQLite.
        is_inside = sa.func.substr(files.c.origin, 1, len(before) + 1) == f"{before}/"
        query = sa.select(files.c.origin, files.c.fingerprint, files.c.raw_content, files.c.parent_id)
        rows = db.execute(query.where(is_inside).order_by(files.c.id)).all()
        latest = {row.origin: row for row in rows if row.parent_id is None}
        for origin in {row.origin for row in rows}:
            moved, at = after + origin.removeprefix(before), files.update().where(files.c.origin == origin)
            last, path = latest.get(origin), Path(absolute(moved, new.home))
            if last and (now := _fingerprint_of_same(path, last.fingerprint, last.raw_content)):
                db.execute(at.where(files.c.fingerprint == last.fingerprint).values(fingerprint=now))
            db.execute(at.values(origin=moved))
    if tombstones.exist(db):
        _keep_out_forgotten(db, old_home, new)


def listing_of(path: Path) -> str | None:
    """The tombstone that the file has if it is forgotten."""
    item = _listed(path)
    return tombstones.of_listing(item.uri, item.fingerprint) if item else None


def _fingerprint_of_same(path: Path, fingerprint: str, content: str | None) -> str | None:
    """The file's fingerprint now, if it is the one that was seen. A copy has another inode, and maybe another time.

    Size and time are enough here, since a copy's new change time has the sensor compare its bytes.
    """
    if (item := _listed(path)) is None:
        return None
    now = UNFIT * fingerprint.startswith(UNFIT) + item.fingerprint
    if now.rpartition("-")[0] == fingerprint.rpartition("-")[0]:
        return now
    with path.open("rb") as stream:
        return now if hashlib.file_digest(stream, "sha256").hexdigest() == content else None


def _keep_out_forgotten(db: sa.Connection, old_home: Path, new: Settings) -> None:
    """Those that came along in a folder that was renamed."""
    places = {absolute(source.uri, new.home) for feed in new.feeds for source in feed.sources}
    inside = [path for path in map(Path, places) if path.is_relative_to(new.home) and path.exists()]
    renamed = {
        tombstones.of_listing(str(old_home) + item.uri.removeprefix(str(new.home)), item.fingerprint): item
        for path in inside
        for item in LocalSource(path).list()
    }
    forgotten = (renamed[digest] for digest in tombstones.among(db, renamed))
    tombstones.add(db, [tombstones.of_listing(item.uri, item.fingerprint) for item in forgotten])


def _listed(path: Path) -> Listed | None:
    try:
        return next(LocalSource(path).list()) if path.is_file() else None
    except SourceUnavailable:  # it has just gone
        return None
