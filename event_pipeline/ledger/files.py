"""Stores and finds files' records."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import fields
from functools import cache, lru_cache
from typing import Any

import sqlalchemy as sa

from event_pipeline.frozen import Frozen
from event_pipeline.ledger.database import in_groups
from event_pipeline.ledger.file_record import (
    Breaches,
    Cause,
    Earlier,
    FileRecord,
    ReplanReason,
    State,
    Totals,
    record_of,
)
from event_pipeline.ledger.tables import files
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.mapping import ReadSpec
from event_pipeline.schema.folding import folded

_MODELS: dict[str, type[Frozen]] = {
    "read_spec": ReadSpec,
    "edits": Edits,
    "replan": ReplanReason,
    "earlier": Earlier,
    "breaches": Breaches,
    "totals": Totals,
}
_FIELDS = [field.name for field in fields(FileRecord) if field.name != "id"]
_COLUMNS = [str(column.key) for column in files.c]
_TELLING = {"id", "batch", "origin", "content", "outline"}  # indexed, and each value has few files
_UPDATE = files.update().where(files.c.id == sa.bindparam("was_id"), files.c.revision == sa.bindparam("was_revision"))
_REVISIONS = sa.select(files.c.id, files.c.revision).where(files.c.id.in_(sa.bindparam("ids", expanding=True)))


def add(db: sa.Connection, records: Sequence[FileRecord]) -> list[FileRecord]:
    if not records:
        return []
    insert = files.insert().returning(files.c.id, sort_by_parameter_order=True)
    ids = db.scalars(insert, [_to_row(record) for record in records])
    return [record.replace(id=file_id) for record, file_id in zip(records, ids, strict=True)]


def save(db: sa.Connection, records: Iterable[FileRecord]) -> list[FileRecord]:
    """Store those that nobody else has changed since they were read, and return them."""
    records, revisions, saved = list(records), dict[int, int](), []
    # The ledger has one writer at a time, so these revisions hold until the update.
    for ids in in_groups([record.id for record in records]):
        revisions.update(db.execute(_REVISIONS, {"ids": ids}).all())
    for record in records:
        if revisions.get(record.id) == record.revision:
            revisions[record.id] += 1
            saved.append(record.replace(revision=record.revision + 1))
    if saved:
        db.execute(_UPDATE, [{**_to_row(new), "was_id": new.id, "was_revision": new.revision - 1} for new in saved])
    return saved


def find(db: sa.Connection, *conditions: Any, limit: int | None = None, **equal: Any) -> list[FileRecord]:
    """In order of arrival. A keyword names a column, with one value or a collection of them."""
    query = _selection(_shape(equal))
    query = query.where(*conditions).limit(limit) if conditions or limit is not None else query
    return list(map(_from_row, db.execute(query, _bound(equal)).all()))


def outside(column: str, values: Collection[Any]) -> sa.ColumnElement[bool]:
    """A condition for `find`."""
    return files.c[column].not_in(list(values))


def headed_for(table: str) -> sa.ColumnElement[bool]:
    """A condition. A file that has failed, or is not planned yet, has only the table that was named for it."""
    # With OR, SQLite would take the index and sort all of a table's files to find the newest.
    return sa.func.coalesce(files.c.table_name, files.c.named_table) == table


def among(db: sa.Connection, column: str, values: Collection[Any], **equal: Any) -> list[FileRecord]:
    """`find`, for any number of values."""
    asked: list[dict[str, Any]] = [equal | {column: group} for group in in_groups(list(values))]
    found = (record for each in asked for record in find(db, **each))
    return sorted(found, key=lambda record: record.id)


def newest(
    db: sa.Connection, limit: int, before: int | None, search: str | None, *conditions: Any, **equal: Any
) -> list[FileRecord]:
    query = sa.select(files).where(files.c.state != State.UNPACKED, *conditions, *_conditions(_shape(equal)))
    query = query.where(files.c.folded_uri.contains(folded(search), autoescape=True)) if search else query
    query = query.where(files.c.id < before) if before else query
    return list(map(_from_row, db.execute(query.order_by(files.c.id.desc()).limit(limit), _bound(equal)).all()))


def ending_in(db: sa.Connection, name: str, **equal: Any) -> list[FileRecord]:
    """Those whose path or URI is this name, or ends in it."""
    ends = [column.endswith(f"/{name}", autoescape=True) for column in (files.c.uri, files.c.origin)]
    has_moved_here = (files.c.origin == name) & files.c.parent_id.is_(None)  # with its home
    return find(db, sa.or_(files.c.uri == name, has_moved_here, *ends), **equal)


def last_id(db: sa.Connection) -> int:
    return db.scalar(sa.select(sa.func.max(files.c.id))) or 0


def sent_again(db: sa.Connection, feed: str, after_id: int, limit: int) -> set[str]:
    """The origins of the feed's files after this id that were not the first from there."""
    earlier = files.alias()
    had_one = sa.exists().where(earlier.c.origin == files.c.origin, earlier.c.id < files.c.id)
    since = sa.select(files.c.origin).where(files.c.id > after_id, files.c.feed == feed, had_one)
    # With DISTINCT on the column itself, SQLite would go through the whole index of origins.
    return set(db.scalars(since.with_only_columns(unindexed(files.c.origin)).distinct().limit(limit)))


def partners_of(db: sa.Connection, table: str) -> set[str]:
    return set(db.scalars(sa.select(files.c.partner).where(files.c.table_name == table).distinct()))


def routes_of(db: sa.Connection, partner: str) -> set[tuple[str, str | None]]:
    """Each feed that the partner's files came by, with each table that they were planned for."""
    query = sa.select(files.c.feed, files.c.table_name).where(files.c.partner == partner).distinct()
    return {(feed, table) for feed, table in db.execute(query)}


def latest_repeats(db: sa.Connection, table: str, same_name: bool) -> dict[int, int]:
    """For each loaded file that its partner has sent again, the arrival of the latest copy."""
    original = files.alias()
    query = (
        sa.select(original.c.id, sa.func.max(sa.func.coalesce(files.c.parent_id, files.c.id)))
        .join_from(files, original, (files.c.covered_by == original.c.id) & (files.c.partner == original.c.partner))
        .where(files.c.table_name == table, files.c.state == State.DUPLICATE)
    )
    query = query.where(files.c.origin == original.c.origin) if same_name else query
    return dict(db.execute(query.group_by(original.c.id)).all())


def shared_with_batch(db: sa.Connection, batch: str, column: str, states: Collection[State]) -> dict[str, bool]:
    """Each value that the batch has in this column, and whether any file in one of these states has it."""
    other = files.alias()
    is_shared = sa.exists().where(other.c[column] == files.c[column], unindexed(other.c.state).in_(states))
    return dict(db.execute(sa.select(files.c[column], is_shared).where(files.c.batch == batch)).all())


Shape = tuple[tuple[str, str], ...]  # each column that is asked about, and whether for null, one value or many


def _shape(equal: dict[str, Any]) -> Shape:
    return tuple(
        (name, "null" if value is None else "many" if isinstance(value, list | tuple | set) else "one")
        for name, value in equal.items()
    )


def _bound(equal: dict[str, Any]) -> dict[str, Any]:
    return {f"is_{name}": list(value) if isinstance(value, set) else value for name, value in equal.items()}


@cache
def _selection(shape: Shape) -> sa.Select[Any]:
    """Building a statement takes longer than running it."""
    return sa.select(files).where(*_conditions(shape)).order_by(files.c.id)


def _conditions(shape: Shape) -> Iterator[Any]:
    is_narrow = any(name in _TELLING and kind != "null" for name, kind in shape)
    asked = {name for name, _ in shape}
    broad = {"table_name", "state", "partner"} if is_narrow else set()
    # Without a table, a state is asked for to find the few files that have not loaded.
    broad |= {"partner"} if "state" in asked and "table_name" not in asked else set()
    for name, kind in shape:
        column = unindexed(files.c[name]) if name in broad else files.c[name]
        value = sa.bindparam(f"is_{name}", type_=files.c[name].type, expanding=kind == "many")
        yield column.is_(None) if kind == "null" else column.in_(value) if kind == "many" else column == value


def unindexed(text: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    """SQLite may choose the index of a table, a state or a partner, and go through all of its files to find one."""
    return text.concat(sa.literal_column("''"))


def _to_row(record: FileRecord) -> dict[str, Any]:
    row: dict[str, Any] = {name: getattr(record, name) for name in _FIELDS} | {"folded_uri": folded(record.uri)}
    return row | {name: row[name].model_dump_json(exclude_defaults=True) for name in _MODELS if row[name]}


def _from_row(row: Sequence[Any]) -> FileRecord:
    values = dict(zip(_COLUMNS, row, strict=True))
    del values["folded_uri"]
    values.update({name: _parse(name, values[name]) for name in _MODELS if values[name]}, state=State(values["state"]))
    return record_of(values | {"cause": Cause(values["cause"])} if values["cause"] else values)


@lru_cache(maxsize=256)
def _parse(name: str, text: str) -> Any:
    """Most files of a batch have the same read spec."""
    return _MODELS[name].model_validate_json(text)
