"""Iceberg schemas in Arrow, and stored batches as a later schema shows them."""

from collections.abc import Iterable

import pyarrow as pa
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.types import IcebergType, ListType, MapType, NestedField, StringType, StructType, UUIDType

from event_pipeline.iceberg.times import parsed, spelled

_FIELD_ID = b"PARQUET:field_id"


def arrow_schema(fields: Iterable[NestedField], *, with_ids: bool = False) -> pa.Schema:
    return pa.schema([_arrow_field(field, with_ids) for field in fields])


def field_id(field: pa.Field) -> int | None:
    stored = (field.metadata or {}).get(_FIELD_ID)
    return int(stored) if stored else None


def project(batch: pa.RecordBatch, target: pa.Schema) -> list[pa.Array]:
    """The batch's values for each field of `target`. Both carry field ids, and names play no part."""
    return _project_fields(batch.schema, batch.columns, target, batch.num_rows)


def layout(fields: Iterable[pa.Field]) -> list[object]:
    """Ids, names and types at every depth, for comparing. Arrow's own equality passes over nested ids."""
    return [
        (
            field_id(field),
            field.name,
            layout(map(field.type.field, range(field.type.num_fields))) or field.type,
        )
        for field in fields
    ]


def _project_fields(
    stored: Iterable[pa.Field], arrays: list[pa.Array], target: Iterable[pa.Field], length: int
) -> list[pa.Array]:
    by_id = dict(zip(map(field_id, stored), arrays, strict=True))
    return [
        _project_array(by_id[field_id(field)], field.type, field.name)
        if field_id(field) in by_id
        else pa.nulls(length, _plain(field.type))
        for field in target
    ]


def _project_array(array: pa.Array, target: pa.DataType, name: str) -> pa.Array:
    if pa.types.is_struct(target):
        children = _project_fields(array.type, array.flatten(), target, len(array))
        return pa.StructArray.from_arrays(children, [field.name for field in target], mask=array.is_null())
    if pa.types.is_nested(target):
        if array.offset:
            # Arrow cannot put a null mask on sliced offsets.
            array = pa.concat_arrays([array])
        offsets, mask = array.offsets.cast(pa.int32()), array.is_null()
        if pa.types.is_map(target):
            keys = _project_array(array.keys, target.key_type, name)
            return pa.MapArray.from_arrays(
                offsets, keys, _project_array(array.items, target.item_type, name), mask=mask
            )
        return pa.ListArray.from_arrays(offsets, _project_array(array.values, target.value_type, name), mask=mask)
    if pa.types.is_time(target) and not pa.types.is_time(array.type):
        return parsed(array, name)
    array = spelled(array, target)
    return array if array.type == target else array.cast(target)


def _plain(arrow_type: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(arrow_type):
        return pa.struct([(field.name, _plain(field.type)) for field in arrow_type])
    if pa.types.is_map(arrow_type):
        return pa.map_(_plain(arrow_type.key_type), _plain(arrow_type.item_type))
    return pa.list_(_plain(arrow_type.value_type)) if pa.types.is_list(arrow_type) else arrow_type


def _arrow_field(field: NestedField, with_ids: bool) -> pa.Field:
    metadata = {_FIELD_ID: str(field.field_id)} if with_ids else None
    return pa.field(field.name, _arrow_type(field.field_type, with_ids), metadata=metadata)


def _arrow_type(stored: IcebergType, with_ids: bool) -> pa.DataType:
    if isinstance(stored, StructType):
        return pa.struct([_arrow_field(field, with_ids) for field in stored.fields])
    if isinstance(stored, ListType):
        element = _arrow_field(stored.element_field, with_ids)
        return pa.list_(element if with_ids else element.type)
    if isinstance(stored, MapType):
        key, value = (_arrow_field(field, with_ids) for field in (stored.key_field, stored.value_field))
        return pa.map_(key.with_nullable(False), value)
    if isinstance(stored, UUIDType):
        return pa.binary(16)
    return pa.string() if isinstance(stored, StringType) else schema_to_pyarrow(stored)
