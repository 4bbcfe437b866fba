"""Times of day stored as ISO text, since Spark 3.5 cannot read a table with a column of Iceberg's `time`.

Only the stored form differs: whatever is read or written through the lake holds times.
"""

from collections.abc import Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.schema import Schema
from pyiceberg.types import IcebergType, NestedField, StringType, TimeType

from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.trees import changed, mapped, walk

_TIME = r"^([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?$"


class NotATime(PipelineError):
    """Another engine has stored other text in a column of times."""


def time_ids(fields: Iterable[NestedField]) -> set[int]:
    return {field.field_id for _, field in walk(fields) if isinstance(field.field_type, TimeType)}


def as_shown(stored: Schema, text_times: Collection[int]) -> Schema:
    return _retyped(stored, text_times, StringType(), TimeType())


def as_stored(shown: Schema, text_times: Collection[int]) -> Schema:
    return _retyped(shown, text_times, TimeType(), StringType())


def spelled(values: pa.Array, stored: pa.DataType) -> pa.Array:
    """With text for each time that `stored` has as text: 09:30:00 or 09:30:00.250000, which sort as the times do."""
    kind = values.type
    if kind == stored:
        return values
    if pa.types.is_time(kind) and pa.types.is_string(stored):
        return pc.replace_substring(values.cast(stored), ".000000", "")
    if pa.types.is_struct(kind) and pa.types.is_struct(stored) and kind.names == stored.names:
        inner = [spelled(part, field.type) for part, field in zip(values.flatten(), stored, strict=True)]
        return pa.StructArray.from_arrays(inner, kind.names, mask=values.is_null())
    if pa.types.is_list(kind) and pa.types.is_list(stored):
        values = pa.concat_arrays([values])  # Arrow cannot put a null mask on sliced offsets
        return pa.ListArray.from_arrays(
            values.offsets, spelled(values.values, stored.value_type), mask=values.is_null()
        )
    return values


def spelled_as(batch: pa.RecordBatch, stored: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch(list(map(spelled, batch.columns, stored.types)), stored.names)


def parsed(texts: pa.Array, column: str) -> pa.Array:
    if invalid := texts.filter(pc.invert(pc.match_substring_regex(texts, _TIME))):
        raise NotATime(
            f'Another engine stored "{invalid[0]}" in "{column}", which holds times of day. '
            "Change it with that engine to a time such as 09:30:00."
        )
    date_times = pc.binary_join_element_wise("1970-01-01", texts.cast(pa.string()), "T")
    return date_times.cast(pa.timestamp("us")).cast(pa.time64("us"))


def _retyped(schema: Schema, ids: Collection[int], old: IcebergType, new: IcebergType) -> Schema:
    def retype(field: NestedField) -> NestedField:
        return changed(field, field_type=new) if field.field_id in ids and field.field_type == old else field

    return Schema(*mapped(schema.fields, retype)) if ids else schema
