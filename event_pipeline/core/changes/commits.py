"""The commits that changed a table, for telling whatever waits on it."""

from dataclasses import dataclass

import sqlalchemy as sa

from event_pipeline.iceberg.catalog import Lake
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.tables import commits

# A listener that is further behind than this hears only of the latest.
MAX_COMMITS = 200


@dataclass(frozen=True)
class Landed:
    marker: str
    version: int
    snapshot_id: int | None


def changed_since(ledger: Ledger, lake: Lake, table: str, marker: str | None) -> list[Landed]:
    """Oldest first. A commit that only stored a mapping, a receipt or quarantined rows is left out."""
    done = sa.select(commits.c.marker, commits.c.version, commits.c.snapshot_id, commits.c.id).where(
        commits.c.table_name == table, commits.c.state == "done"
    )
    with ledger.read() as db:
        known = db.execute(done.where(commits.c.marker == marker)).first()
        later = done.where(commits.c.id > known.id) if known else done
        rows = db.execute(later.order_by(commits.c.id.desc()).limit(MAX_COMMITS)).all()
    if not rows or (live := lake.open(table)) is None:
        return []
    snapshots = {snapshot.snapshot_id: snapshot for snapshot in live.iceberg.snapshots()}
    found, version = [], known.version if known else 0
    for row in reversed(rows):
        summary = snapshot.summary if (snapshot := snapshots.get(row.snapshot_id)) else None
        moved_rows = summary is None or any(int(summary[key] or 0) for key in ("added-records", "deleted-records"))
        if moved_rows or row.version != version:
            found.append(Landed(row.marker, row.version, row.snapshot_id))
        version = row.version
    return found
