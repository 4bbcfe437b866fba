"""Columns as Iceberg fields, whose ids decide which stored values they show."""

from collections.abc import Iterator, Sequence
from itertools import count

from pyiceberg import types as iceberg
from pyiceberg.schema import Schema

from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.errors import CommitConflict
from event_pipeline.schema.changes import (
    AddColumn,
    Change,
    CreateTable,
    DescribeColumn,
    DropColumn,
    MoveColumn,
    PromoteColumn,
    RebuildColumn,
    RenameColumn,
    is_promotion,
)
from event_pipeline.schema.types import Column, ColumnType, Scalar, decimal

_SCALARS: dict[Scalar, iceberg.IcebergType] = {
    "long": iceberg.LongType(),
    "double": iceberg.DoubleType(),
    "boolean": iceberg.BooleanType(),
    "date": iceberg.DateType(),
    "time": iceberg.TimeType(),
    "timestamp": iceberg.TimestampType(),
    "timestamptz": iceberg.TimestamptzType(),
    "text": iceberg.StringType(),
}
# Iceberg's metadata columns. pyiceberg allows these names, but Spark then refuses the table.
_RESERVED = frozenset({
    "_file", "_pos", "_deleted", "_spec_id", "_partition", "_row_id", "_last_updated_sequence_number",
    "_change_type", "_change_ordinal", "_commit_snapshot_id",
})  # fmt: skip


def evolve(
    table: str, base: Schema | None, last_id: int, changes: Sequence[Change], lineage: Sequence[Column]
) -> Schema:
    """The schema after the changes. Every new field gets an id above `last_id`, so it shows no stored value."""
    ids = count(last_id + 1)
    fields = list(base.fields) if base else []
    lineage_names = {column.name for column in lineage}

    def place_of(name: str) -> int:
        if name in lineage_names:
            raise PipelineError(f'{table}: "{name}" records lineage, and cannot be changed.')
        for place, field in enumerate(fields):
            if field.name == name:
                return place
        raise CommitConflict(f'{table} has no column "{name}" to change. Plan the change again.')

    def check_free(name: str) -> None:
        if name.lower() in _RESERVED:
            raise PipelineError(f'{table}: Iceberg reserves the column name "{name}". Choose another.')
        if any(field.name.lower() == name.lower() for field in fields):
            raise CommitConflict(f'{table} already has a column "{name}". Plan the change again.')

    for change in changes:
        match change:
            case CreateTable():
                if fields:
                    raise CommitConflict(f"{table} already exists. Plan the change again.")
                for column in (*change.columns, *lineage):
                    check_free(column.name)
                    fields.append(_field(column, ids))
            case AddColumn():
                check_free(change.column.name)
                place = next((n for n, field in enumerate(fields) if field.name in lineage_names), len(fields))
                if change.after is not None:
                    place = place_of(change.after) + 1 if change.after else 0
                fields.insert(place, _field(change.column, ids))
            case PromoteColumn():
                place = place_of(change.name)
                column = column_of(fields[place])
                if not is_promotion(column.type, change.new):
                    raise PipelineError(
                        f'{table}: Iceberg cannot change "{change.name}" from {column.type} to {change.new} in place. '
                        "Rebuild the column instead."
                    )
                fields[place] = _field(column.replace(type=change.new), ids, fields[place])
            case RebuildColumn():
                place = place_of(change.name)
                fields[place] = _field(Column(name=change.name, type=change.new, doc=fields[place].doc or ""), ids)
            case RenameColumn():
                place = place_of(change.name)
                check_free(change.new_name)
                fields[place] = fields[place].model_copy(update={"name": change.new_name})
            case DropColumn():
                del fields[place_of(change.name)]
            case MoveColumn():
                moved = fields.pop(place_of(change.name))
                fields.insert(place_of(change.after) + 1 if change.after else 0, moved)
            case DescribeColumn():
                place = place_of(change.name)
                fields[place] = fields[place].model_copy(update={"doc": change.doc or None})
    return checked_schema(table, fields)


def checked_schema(table: str, fields: Sequence[iceberg.NestedField]) -> Schema:
    try:
        return Schema(*fields)
    except ValueError as error:
        raise PipelineError(f"{table}: two nested fields have one dotted path ({error}). Skip their column.") from error


def column_of(field: iceberg.NestedField) -> Column:
    return Column(name=field.name, type=_column_type(field.field_type), doc=field.doc or "")


def _column_type(stored: iceberg.IcebergType) -> ColumnType:
    if isinstance(stored, iceberg.DecimalType):
        return decimal(stored.precision, stored.scale)
    if isinstance(stored, iceberg.StructType):
        return ColumnType(kind="struct", fields=tuple(map(column_of, stored.fields)))
    if isinstance(stored, iceberg.ListType):
        return ColumnType(kind="list", item=_column_type(stored.element_type))
    if isinstance(stored, iceberg.MapType) and stored.key_type == stored.value_type == iceberg.StringType():
        return ColumnType(kind="map")
    for kind, scalar in _SCALARS.items():
        if scalar == stored:
            return ColumnType(kind=kind)
    raise PipelineError(f"Another tool gave the table a column of type {stored}, which is not supported. Drop it.")


def _field(column: Column, ids: Iterator[int], old: iceberg.NestedField | None = None) -> iceberg.NestedField:
    """Ids are kept from `old`, at every depth, where it has the same field."""
    if column.type.kind == "struct":
        _check_struct(column)
    return iceberg.NestedField(
        field_id=old.field_id if old else next(ids),
        name=column.name,
        field_type=_field_type(column, ids, old.field_type if old else None),
        required=False,
        doc=column.doc or (old.doc if old else None),
    )


def _check_struct(column: Column) -> None:
    if not column.type.fields:
        raise PipelineError(f'"{column.name}" is a struct with no fields, which Parquet cannot store. Skip it.')
    seen = {""}
    for field in column.type.fields:
        if field.name.lower() in seen:
            raise PipelineError(
                f'"{column.name}" has the key "{field.name}", which is empty or differs from another only in case. '
                "SQL engines could not read the table. Rename the key in the file, or skip the column."
            )
        seen.add(field.name.lower())


def _field_type(column: Column, ids: Iterator[int], old: iceberg.IcebergType | None) -> iceberg.IcebergType:
    wanted = column.type
    if wanted.kind == "decimal":
        return iceberg.DecimalType(wanted.precision, wanted.scale)
    if wanted.kind == "struct":
        known = {field.name: field for field in old.fields} if isinstance(old, iceberg.StructType) else {}
        return iceberg.StructType(*(_field(field, ids, known.get(field.name)) for field in wanted.fields))
    if wanted.kind == "list":
        assert wanted.item
        old_element = old.element_field if isinstance(old, iceberg.ListType) else None
        element = _field(column.replace(type=wanted.item), ids, old_element)
        return iceberg.ListType(element.field_id, element.field_type, element_required=False)
    if wanted.kind == "map":
        return iceberg.MapType(next(ids), iceberg.StringType(), next(ids), iceberg.StringType(), value_required=False)
    return _SCALARS[wanted.kind]
