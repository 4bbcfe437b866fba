"""The net change in a table's rows between two snapshots.

No data file is ever changed in place, so the rows of the files that went, less those of the files that came, are
what was deleted, and the reverse is what was inserted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyiceberg.table.snapshots import Snapshot

from event_pipeline.lake.projection import arrow_schema, field_id, project
from event_pipeline.lake.table import UPKEEP, LakeTable

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# True for a row with a value in a column that has since been rebuilt. It has changed, even if it would print the same.
RETYPED = "_retyped"
_BATCH_ROWS = 16_384


@dataclass(frozen=True)
class Difference:
    """Paths of Parquet files."""

    went: tuple[str, ...] = ()
    came: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.went or self.came)

    def then(self, later: "Difference") -> "Difference":
        fleeting = set(self.came) & set(later.went)
        went, came = ((*self.went, *later.went), (*self.came, *later.came))
        return Difference(tuple(p for p in went if p not in fleeting), tuple(p for p in came if p not in fleeting))


def difference(table: LakeTable, since: int | None) -> Difference:
    """Up to the table's current snapshot. Compactions are stepped over, so that their files are not read."""
    iceberg, result = table.iceberg, Difference()
    if since is None:
        return Difference(came=tuple(data_file.file_path for data_file in table.data_files()))
    by_id = {snapshot.snapshot_id: snapshot for snapshot in iceberg.snapshots()}
    end = at = iceberg.current_snapshot()
    while at and end and at.snapshot_id != since and (parent := by_id.get(at.parent_snapshot_id or 0)):
        if at.summary is not None and at.summary[UPKEEP]:
            result, end = _between(table, at, end).then(result), parent
        at = parent
    return _between(table, by_id[since], end).then(result) if end else result


def _between(table: LakeTable, old: Snapshot, new: Snapshot) -> Difference:
    if old is new:
        return Difference()
    io = table.iceberg.io
    before, after = ({manifest.manifest_path: manifest for manifest in each.manifests(io)} for each in (old, new))
    went, came = (
        dict.fromkeys(
            e.data_file.file_path for path in own if path not in other for e in own[path].fetch_manifest_entry(io)
        )
        for own, other in ((before, after), (after, before))
    )
    return Difference(
        tuple(path for path in went if path not in came), tuple(path for path in reversed(came) if path not in went)
    )


def compared_schema(table: LakeTable, with_ids: bool = False) -> pa.Schema:
    return arrow_schema(table.iceberg.schema().fields, with_ids=with_ids).append(pa.field(RETYPED, pa.bool_()))


def rows_of(table: LakeTable, paths: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """In `compared_schema`. A rebuilt column shows its old values where its new type holds them exactly."""
    target, plain = arrow_schema(table.iceberg.schema().fields, with_ids=True), compared_schema(table)
    current = set(map(field_id, target))
    for path in paths:
        with table.iceberg.io.new_input(path).open() as stream:
            file = pq.ParquetFile(stream, pre_buffer=False)
            stored = set(map(field_id, file.schema_arrow))
            lost = {field.name for field in file.schema_arrow if field_id(field) not in current}
            rebuilt = [
                place for place, field in enumerate(target) if field.name in lost and field_id(field) not in stored
            ]
            for batch in file.iter_batches(_BATCH_ROWS):
                arrays = project(batch, target)
                retyped = batch[RETYPED] if RETYPED in lost else pa.repeat(False, len(batch))
                for place in rebuilt:
                    old = batch[target[place].name]
                    arrays[place], retyped = _exactly(old, plain[place].type), pc.or_(retyped, old.is_valid())
                yield pa.RecordBatch.from_arrays([*arrays, retyped], schema=plain)


def net(db: "DuckDBPyConnection", table: LakeTable, found: Difference) -> None:
    """Leave the rows that really went and came in the database's tables `went` and `came`."""
    for name, paths in (("old", found.went), ("new", found.came)):
        db.from_arrow(pa.RecordBatchReader.from_batches(compared_schema(table), rows_of(table, paths))).create(name)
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
