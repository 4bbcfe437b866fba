"""The net change in a table's rows between two snapshots.

No data file is ever changed in place, so the rows of the files that went, less those of the files that came, are
what was deleted, and the reverse is what was inserted. A file whose delete files have changed both went and came.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.manifest import ManifestContent
from pyiceberg.table.snapshots import Snapshot

from event_pipeline.iceberg.data_files import stored_batches
from event_pipeline.iceberg.deletes import Deleted
from event_pipeline.iceberg.projection import arrow_schema, field_id, project
from event_pipeline.iceberg.table import LakeTable, keeps_rows

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# True for a row with a value in a column that has since been rebuilt. It has changed, even if it would print the same.
RETYPED = "_retyped"


@dataclass(frozen=True)
class Part:
    """The rows of a Parquet file that stand in some snapshot."""

    path: str
    deleted: Deleted = field(default_factory=Deleted)


@dataclass(frozen=True)
class Difference:
    went: tuple[Part, ...] = ()
    came: tuple[Part, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.went or self.came)

    def then(self, later: "Difference") -> "Difference":
        went, came = Counter((*self.went, *later.went)), Counter((*self.came, *later.came))
        return Difference(tuple((went - came).elements()), tuple((came - went).elements()))


def difference(table: LakeTable, since: int | None) -> Difference:
    """Up to the table's current snapshot. Compactions are stepped over, so that their files are not read."""
    iceberg, result = table.iceberg, Difference()
    if since is None:
        return Difference(came=_parts(table, table.snapshot_id))
    by_id = {snapshot.snapshot_id: snapshot for snapshot in iceberg.snapshots()}
    end = at = iceberg.current_snapshot()
    while at and end and at.snapshot_id != since and (parent := by_id.get(at.parent_snapshot_id or 0)):
        if keeps_rows(at):
            result, end = _between(table, at, end).then(result), parent
        at = parent
    return _between(table, by_id[since], end).then(result) if end else Difference(went=_parts(table, since))


def _parts(table: LakeTable, snapshot_id: int | None) -> tuple[Part, ...]:
    deletes, paths = table.deletes(snapshot_id), (each.file_path for each in table.data_files(None, snapshot_id))
    return tuple(Part(path, deletes.get(path, Deleted())) for path in paths)


def _between(table: LakeTable, old: Snapshot, new: Snapshot) -> Difference:
    if old is new:
        return Difference()
    io = table.iceberg.io
    before, after = ({manifest.manifest_path: manifest for manifest in each.manifests(io)} for each in (old, new))
    if any(manifest.content == ManifestContent.DELETES for manifest in (before | after).values()):
        return Difference(went=_parts(table, old.snapshot_id)).then(Difference(came=_parts(table, new.snapshot_id)))
    went, came = (
        [Part(e.data_file.file_path) for path in own if path not in other for e in own[path].fetch_manifest_entry(io)]
        for own, other in ((before, after), (after, before))
    )
    return Difference(went=tuple(went)).then(Difference(came=tuple(reversed(came))))


def compared_schema(table: LakeTable, with_ids: bool = False) -> pa.Schema:
    return arrow_schema(table.schema.fields, with_ids=with_ids).append(pa.field(RETYPED, pa.bool_()))


def rows_of(table: LakeTable, parts: Sequence[Part]) -> Iterator[pa.RecordBatch]:
    """In `compared_schema`. A rebuilt column shows its old values where its new type holds them exactly."""
    target, plain = arrow_schema(table.schema.fields, with_ids=True), compared_schema(table)
    current = set(map(field_id, target))
    for part in parts:
        skipping = part.deleted.places_in(part.path) if part.deleted else None
        for batch in filter(len, stored_batches(table.iceberg.io, part.path, None, skipping)):
            stored = set(map(field_id, batch.schema))
            lost = {each.name for each in batch.schema if field_id(each) not in current}
            arrays = project(batch, target)
            retyped = batch[RETYPED] if RETYPED in lost else pa.repeat(False, len(batch))
            for place, column in enumerate(target):
                if column.name in lost and field_id(column) not in stored:
                    old = batch[column.name]
                    arrays[place], retyped = _exactly(old, plain[place].type), pc.or_(retyped, old.is_valid())
            yield pa.RecordBatch.from_arrays([*arrays, retyped], schema=plain)


def net(db: "DuckDBPyConnection", table: LakeTable, found: Difference) -> None:
    """Leave the rows that really went and came in the database's tables `went` and `came`."""
    for name, parts in (("old", found.went), ("new", found.came)):
        db.from_arrow(compared_schema(table).empty_table()).create(name)
        # An error that was raised under DuckDB's own reading would come back as a bug.
        for batch in rows_of(table, parts):
            db.from_arrow(batch).insert_into(name)
    db.execute("CREATE TABLE went AS FROM old EXCEPT ALL FROM new; CREATE TABLE came AS FROM new EXCEPT ALL FROM old")


def _exactly(values: pa.Array, wanted: pa.DataType) -> pa.Array:
    """Null for each value that would not come back the same."""

    def converted(part: pa.Array) -> pa.Array:
        try:
            result = part.cast(wanted)
            if result.cast(part.type).equals(part):
                return result
        except pa.ArrowNotImplementedError:
            return pa.nulls(len(part), wanted)
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            pass
        half = len(part) // 2
        return (
            pa.concat_arrays([converted(part[:half]), converted(part[half:])]) if half else pa.nulls(len(part), wanted)
        )

    return converted(values)
