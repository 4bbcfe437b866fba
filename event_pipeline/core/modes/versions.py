"""Finds the previous version of a file that is sent again under its name."""

from collections.abc import Iterable

import sqlalchemy as sa

from event_pipeline.ledger import files
from event_pipeline.ledger.file_record import FileRecord, State

STOOD_IN_FOR = (State.DUPLICATE, State.REPLACED)


def previous_version(file: FileRecord, same_origin: Iterable[FileRecord]) -> FileRecord | None:
    """The next to arrive after it, or else the last before it."""
    alike = [
        other
        for other in same_origin
        if other.partner == file.partner and other.arrival != file.arrival
        if other.uri == file.uri or (other.member, other.sheet) == (file.member, file.sheet)
    ]
    later = [other for other in alike if file.id and other.arrival > file.arrival]
    return min(later, key=_arrival) if later else max(alike, key=_arrival, default=None)


def stand_in(db: sa.Connection, file: FileRecord, same_origin: Iterable[FileRecord]) -> FileRecord | None:
    """The loaded file that has the rows of its name: the one that its previous version repeated, or was replaced by."""
    other, met = previous_version(file, same_origin), set[int]()
    while other and other.state in STOOD_IN_FOR and other.covered_by and other.id not in met:
        met.add(other.id)
        other = next(iter(files.find(db, id=other.covered_by, partner=file.partner, table_name=file.table_name)), None)
    return other if other and other.state is State.LOADED and other.arrival != file.arrival else None


def _arrival(file: FileRecord) -> int:
    return file.arrival
