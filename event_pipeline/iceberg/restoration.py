"""Commits that change no row: noting which of a table's fields are ours, and putting them back."""

from collections.abc import Iterator, Mapping, Sequence

from pyiceberg.table.update import RemovePropertiesUpdate, SetPropertiesUpdate

from event_pipeline.iceberg.marks import FOREIGN_WRITE
from event_pipeline.iceberg.ownership import Restoration, claimed, listing, restoration
from event_pipeline.iceberg.snapshots import commit_updates, schema_updates
from event_pipeline.iceberg.table import LakeTable, marker_of
from event_pipeline.schema.types import Column

# Spark renames these along with a column, and refuses a table where one names no column.
_BY_COLUMN = "write.metadata.metrics.column."


def claim(table: LakeTable, columns: Sequence[Column]) -> dict[str, str]:
    """The properties that a table lacks if no commit has listed our fields in it. `columns` are the ledger's."""
    iceberg = table.iceberg
    schemas = iceberg.schemas()
    ours = [each.schema_id for each in reversed(iceberg.snapshots()) if marker_of(each)]
    likeliest = [schemas[n] for n in dict.fromkeys([*ours[:1], *sorted(schemas, reverse=True)]) if n in schemas]
    own = claimed(list(_paths(columns, ())), likeliest)
    return listing(own, table.text_times) | ({FOREIGN_WRITE: found} if (found := table.foreign_write) else {})


def restored(table: LakeTable) -> tuple[LakeTable, list[str]]:
    """The table as `restore` would leave it, and the new names of others' columns that would make way."""
    found = _restoration(table)
    return table.as_if(_listing(table, found), found.schema), list(found.set_aside.values())


def restore(table: LakeTable, properties: Mapping[str, str]) -> LakeTable:
    """Undo the alterations of our columns, and set these properties with that."""
    found, stored = _restoration(table), table.iceberg.schema()
    names, now = {field.field_id: field.name for field in found.schema.fields}, table.iceberg.properties
    moved = {
        old: _BY_COLUMN + names[field.field_id]
        for field in stored.fields
        if (old := _BY_COLUMN + field.name) in now and names.get(field.field_id, field.name) != field.name
    }
    changed = {**{new: now[old] for old, new in moved.items()}, **properties, **_listing(table, found)}
    removal = [RemovePropertiesUpdate(removals=stale)] if (stale := list(moved.keys() - changed.keys())) else []
    updates = (*schema_updates(table.iceberg, found.schema), *removal, SetPropertiesUpdate(updates=changed))
    return LakeTable(commit_updates(table.iceberg, updates))


def set_properties(table: LakeTable, properties: Mapping[str, str]) -> LakeTable:
    return LakeTable(commit_updates(table.iceberg, (SetPropertiesUpdate(updates=dict(properties)),)))


def _restoration(table: LakeTable) -> Restoration:
    own = table.own_schema
    names = {field.name.lower() for field in own.fields}
    usurpers = [f for f in table.schema.fields if f.name.lower() in names and not own.find_column_name(f.field_id)]
    unused = [f.field_id for f in usurpers if all(b[0].null_count == len(b) for b in table.batches([f.name]))]
    return restoration(own, table.iceberg.schema(), table.iceberg.metadata.last_column_id, unused)


def _listing(table: LakeTable, found: Restoration) -> dict[str, str]:
    return listing(found.own, table.text_times | {new for old, new in found.new_ids.items() if old in table.text_times})


def _paths(columns: Sequence[Column], above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for column in columns:
        yield (path := (*above, column.name))
        if column.type.kind == "map":
            yield from ((*path, "key"), (*path, "value"))
        item = column.type.item
        yield from _paths([Column(name="element", type=item)] if item else column.type.fields, path)
