"""Which of a table's snapshots may go. Every commit asks, and so does `maintain`."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

import sqlalchemy as sa
from pyiceberg.table.snapshots import Snapshot

from event_pipeline.iceberg.table import LakeTable, marker_of
from event_pipeline.ledger import holds, upkeep
from event_pipeline.ledger.database import Ledger, now
from event_pipeline.schema.names import owner_table
from event_pipeline.settings.maintenance import MaintenanceSettings

_DAY_MS = 86_400_000


def expired_snapshots(
    ledger: Ledger, settings: MaintenanceSettings, table: LakeTable, when: datetime | None = None
) -> list[int]:
    """Never the current one, nor one that another tool has tagged or branched."""
    when = when or now()
    snapshots = sorted(table.iceberg.snapshots(), key=_number)
    kept = {ref.snapshot_id for ref in table.iceberg.metadata.refs.values()} | {table.snapshot_id}
    kept.update(_recent(snapshots, settings, when))
    if all(snapshot.snapshot_id in kept for snapshot in snapshots):
        return []
    with ledger.read() as db:
        kept.update(_held(db, table.name, snapshots, when - timedelta(days=settings.hold_days)))
        kept.update(_ending_versions(db, table.name, snapshots, settings.keep_versions))
    return [snapshot.snapshot_id for snapshot in snapshots if snapshot.snapshot_id not in kept]


def _recent(snapshots: Sequence[Snapshot], settings: MaintenanceSettings, when: datetime) -> Iterator[int]:
    """Of those that were current within `keep_days`, the latest, and each that was current at midnight UTC."""
    since_ms = (when - timedelta(days=settings.keep_days)).timestamp() * 1000
    for snapshot, successor in pairwise(snapshots):
        is_among_latest = _number(snapshots[-1]) - _number(snapshot) < settings.keep_snapshots
        ends_a_day = snapshot.timestamp_ms // _DAY_MS < successor.timestamp_ms // _DAY_MS
        if successor.timestamp_ms > since_ms and (is_among_latest or ends_a_day):
            yield snapshot.snapshot_id


def _held(db: sa.Connection, table: str, snapshots: Sequence[Snapshot], since: datetime) -> list[int]:
    held = {hold.snapshot_id for hold in holds.list_(db, table) if hold.held_since > since}
    ids = [snapshot.snapshot_id for snapshot in snapshots]
    return next((ids[place:] for place, snapshot_id in enumerate(ids) if snapshot_id in held), [])


def _ending_versions(db: sa.Connection, table: str, snapshots: Sequence[Snapshot], count: int) -> list[int]:
    """A quarantine table goes by its owner's versions, and may have no commit in some of them."""
    oldest = upkeep.latest_version(db, owner_table(table)) - count + 1
    markers = {each.snapshot_id: marker for each in snapshots if (marker := marker_of(each))}
    versions = upkeep.versions_by_marker(db, list(markers.values()))
    last = {max(versions[marker], oldest): snapshot for snapshot, marker in markers.items() if marker in versions}
    return list(last.values())


def _number(snapshot: Snapshot) -> int:
    return snapshot.sequence_number or 0
