"""Arrivals that are more, or less, than a partner's delivery."""

from collections.abc import Collection, Sequence
from typing import Literal

import sqlalchemy as sa

from event_pipeline.ledger.database import in_groups
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.ledger.tables import metadata

# Somebody ingested it by name; it is the file last seen at its path; it is an earlier delivery at another path.
Kind = Literal["asked", "touched", "copied"]

sightings = sa.Table(
    "sightings",
    metadata,
    sa.Column("file_id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("partner", sa.Text, nullable=False),  # so that it is forgotten with its file
    sa.Column("kind", sa.Text, nullable=False),
)


def add(db: sa.Connection, found: Sequence[tuple[FileRecord, Kind]]) -> None:
    if found:
        rows = [{"file_id": file.id, "partner": file.partner, "kind": kind} for file, kind in found]
        db.execute(sightings.insert(), rows)


def kinds(db: sa.Connection, file_ids: Collection[int]) -> dict[int, Kind]:
    query = sa.select(sightings.c.file_id, sightings.c.kind)
    groups = in_groups(list(file_ids))
    return {row[0]: row[1] for ids in groups for row in db.execute(query.where(sightings.c.file_id.in_(ids)))}
