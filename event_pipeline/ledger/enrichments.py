"""What enrichers have worked out, the rows that they failed on, and where each has got to."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from event_pipeline.ledger.database import in_groups
from event_pipeline.ledger.file_record import State
from event_pipeline.ledger.tables import Words, files, metadata

results = sa.Table(
    "enrichment_results",
    metadata,
    sa.Column("processor", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("partner", sa.Text, nullable=False),
    sa.Column("body", sa.Text),
    sa.Column("error", Words),
)
failures = sa.Table(
    "enrichment_failures",
    metadata,
    sa.Column("processor", sa.Text, primary_key=True),
    sa.Column("row_key", sa.BigInteger, primary_key=True),
    sa.Column("partner", sa.Text, nullable=False),
    sa.Column("file_id", sa.BigInteger, nullable=False),
    sa.Column("line", sa.BigInteger, nullable=False),
    sa.Column("reason", Words, nullable=False),
    sa.Column("raw", Words, nullable=False),
)
positions = sa.Table(
    "enrichment_positions",
    metadata,
    sa.Column("processor", sa.Text, primary_key=True),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("place", sa.Text, nullable=False),
    sa.Column("recheck", sa.Text, nullable=False),
)


class Kept(NamedTuple):
    partner: str
    body: str | None
    error: str | None


class Failure(NamedTuple):
    row_key: int
    partner: str
    file_id: int
    line: int
    reason: str
    raw: str


@dataclass(frozen=True)
class Position:
    fingerprint: str  # of all that decides the results
    place: str  # the table, and the very columns that are read and filled
    recheck: frozenset[int] = frozenset()  # files whose rows must be looked at, whatever the stream says


def position(db: sa.Connection, processor: str) -> Position | None:
    row = db.execute(sa.select(positions).filter_by(processor=processor)).first()
    return Position(row.fingerprint, row.place, frozenset(json.loads(row.recheck))) if row else None


def set_position(db: sa.Connection, processor: str, new: Position) -> None:
    db.execute(positions.delete().filter_by(processor=processor))
    row = {"fingerprint": new.fingerprint, "place": new.place, "recheck": json.dumps(sorted(new.recheck))}
    db.execute(positions.insert().values(processor=processor, **row))


def clear(db: sa.Connection, processor: str, with_results: bool) -> None:
    for table in (failures, results) if with_results else (failures,):
        db.execute(table.delete().filter_by(processor=processor))


def look_up(db: sa.Connection, processor: str, keys: Collection[str]) -> dict[str, Kept]:
    query = sa.select(results).filter_by(processor=processor)
    found = (row for group in in_groups(list(keys)) for row in db.execute(query.where(results.c.key.in_(group))))
    return {row.key: Kept(row.partner, row.body, row.error) for row in found}


def keep(db: sa.Connection, processor: str, new: Mapping[str, Kept]) -> None:
    """Nothing of a partner that has been forgotten meanwhile."""
    partners = {each.partner for each in new.values()}
    loaded = sa.select(files.c.id).filter_by(state=State.LOADED).limit(1)
    present = {partner for partner in partners if db.scalar(loaded.filter_by(partner=partner)) is not None}
    rows = [
        {"processor": processor, "key": key, **each._asdict()} for key, each in new.items() if each.partner in present
    ]
    if rows:
        db.execute(results.insert(), rows)


def drop_errors(db: sa.Connection, processor: str) -> None:
    db.execute(results.delete().filter_by(processor=processor).where(results.c.error.is_not(None)))


def failed_files(db: sa.Connection, processor: str) -> set[int]:
    return set(db.scalars(sa.select(failures.c.file_id).filter_by(processor=processor).distinct()))


def count_failures(db: sa.Connection, processor: str) -> int:
    return db.execute(sa.select(sa.func.count()).select_from(failures).filter_by(processor=processor)).scalar_one()


def replace_failures(db: sa.Connection, processor: str, row_keys: Sequence[int], new: Sequence[Failure]) -> None:
    """Of these rows, only the `new` have failed."""
    for group in in_groups(row_keys):
        db.execute(failures.delete().filter_by(processor=processor).where(failures.c.row_key.in_(group)))
    loaded = sa.select(files.c.id).filter_by(state=State.LOADED)
    present: set[int] = set()
    for group in in_groups(list({each.file_id for each in new})):
        present.update(db.scalars(loaded.where(files.c.id.in_(group))))
    if rows := [{"processor": processor, **each._asdict()} for each in new if each.file_id in present]:
        db.execute(failures.insert(), rows)


def list_failures(db: sa.Connection, table: str, processors: Collection[str]) -> list[dict[str, Any]]:
    """With each one's `uri`. Those of files that are no longer loaded are left out."""
    query = sa.select(failures, files.c.uri).join(files, files.c.id == failures.c.file_id)
    wanted = (files.c.table_name == table, files.c.state == State.LOADED, failures.c.processor.in_(processors))
    return [dict(row) for row in db.execute(query.where(*wanted)).mappings()]
