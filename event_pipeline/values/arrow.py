"""Column types as Arrow types, and back."""

import pyarrow as pa

from event_pipeline.schema import types
from event_pipeline.schema.types import MAX_PRECISION, Column, ColumnType

_SCALARS = {
    "long": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
    "text": pa.string(),
    "map": pa.map_(pa.string(), pa.string()),
}


def arrow_type(type: ColumnType) -> pa.DataType:
    if type.kind == "decimal":
        return pa.decimal128(type.precision, type.scale)
    if type.kind == "struct":
        return pa.struct([(field.name, arrow_type(field.type)) for field in type.fields])
    if type.item:
        return pa.list_(arrow_type(type.item))
    return _SCALARS[type.kind]


def is_list(type: pa.DataType) -> bool:
    return isinstance(type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def from_arrow(type: pa.DataType) -> ColumnType:
    """The type that holds such values. A map is a list of keys and values, and what has no counterpart is text."""
    if pa.types.is_dictionary(type):
        return from_arrow(type.value_type)
    if pa.types.is_struct(type):
        fields = tuple(Column(name=field.name, type=from_arrow(field.type)) for field in type)
        return ColumnType(kind="struct", fields=fields)
    if pa.types.is_map(type):
        return from_arrow(pa.list_(pa.struct([("key", type.key_type), ("value", type.item_type)])))
    if is_list(type):
        return ColumnType(kind="list", item=from_arrow(type.value_type))
    if pa.types.is_integer(type):
        return types.decimal(MAX_PRECISION, 0) if pa.types.is_uint64(type) else types.LONG
    if pa.types.is_decimal(type):
        scale = max(type.scale, 0)
        precision = max(type.precision - type.scale, 0) + scale
        return types.decimal(precision, scale) if precision <= MAX_PRECISION else types.TEXT
    if pa.types.is_timestamp(type):
        return types.TIMESTAMPTZ if type.tz else types.TIMESTAMP
    others = (
        (pa.types.is_floating, types.DOUBLE),
        (pa.types.is_boolean, types.BOOLEAN),
        (pa.types.is_date, types.DATE),
        (pa.types.is_time, types.TIME),
    )
    return next((found for matches, found in others if matches(type)), types.TEXT)
