"""The one spelling of typed values: 1234.5, 2025-04-03T20:00:00, 2025-04-03T18:00:00Z, true."""

from binascii import hexlify

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.schema.sketch import SKETCH_VALUE_LENGTH, SKETCH_VALUES, Sketch
from event_pipeline.values.arrow import from_arrow, is_list
from event_pipeline.values.nested import as_json, fields_of, is_nested, offsets_of
from event_pipeline.values.samples import lowest, ranks
from event_pipeline.values.shapes import bytes_of


def has_typed_values(type: pa.DataType) -> bool:
    """Whether it has numbers, booleans, dates or times at any depth."""
    if type.num_fields:
        return any(has_typed_values(type.field(at).type) for at in range(type.num_fields))
    return (pa.types.is_primitive(type) and not pa.types.is_null(type)) or pa.types.is_decimal(type)


def spelled(array: pa.Array) -> pa.Array:
    """`spell`, at no cost for cells that are text already."""
    return spell(array) if has_typed_values(array.type) else array


def spell(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Strings that cast back to the same values. Nested values keep their shape, and bytes are hexadecimal."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    type = array.type
    if pa.types.is_dictionary(type):
        return spell(array.dictionary_decode())
    if isinstance(type, pa.UuidType):
        text = pc.binary_replace_slice(spell(array.storage), 0, 2, "")
        for place in (20, 16, 12, 8):
            text = pc.binary_replace_slice(text, place, place, "-")
        return text
    if isinstance(type, pa.BaseExtensionType):
        return spell(array.storage)
    if pa.types.is_struct(type):
        fields = {name: spell(values) for name, values in fields_of(array).items()}
        return pa.StructArray.from_arrays(fields.values(), list(fields), mask=array.is_null()) if fields else array
    if pa.types.is_map(type):
        return spell(array.cast(pa.list_(pa.struct([("key", type.key_type), ("value", type.item_type)]))))
    if is_list(type):
        return pa.ListArray.from_arrays(offsets_of(array), spell(array.flatten()), mask=array.is_null())
    return _spell_scalars(array)


def _spell_scalars(array: pa.Array) -> pa.Array:
    type = array.type
    if pa.types.is_timestamp(type):
        text = array.cast(pa.timestamp(type.unit)).cast(pa.string())
        text = pc.replace_substring(text if type.unit == "s" else _without_trailing_zeros(text), " ", "T")
        return _with_far_years(pc.binary_join_element_wise(text, "Z", "") if type.tz else text, array)
    if pa.types.is_date(type):
        return _with_far_years(array.cast(pa.string()), array)
    if pa.types.is_time(type) and type.unit != "s":
        return _without_trailing_zeros(array.cast(pa.string()))
    if pa.types.is_decimal(type):
        return _spell_decimals(array)
    if pa.types.is_duration(type):
        return pc.binary_join_element_wise(array.cast(pa.int64()).cast(pa.string()), type.unit, " ")
    if type in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(type):
        return _spell_bytes(array.cast(pa.binary()))
    return array.cast(pa.string())


def _spell_bytes(array: pa.Array) -> pa.Array:
    data, offsets = bytes_of(array)
    digits = pa.StringArray.from_buffers(len(array), pa.py_buffer(2 * offsets), pa.py_buffer(hexlify(data.data)))
    return pc.binary_join_element_wise(pc.if_else(array.is_valid(), "0x", None), digits, "")


def _with_far_years(text: pa.Array, array: pa.Array) -> pa.Array:
    """Past the year 32767 Arrow writes a complaint in place of the date."""
    if not (far := pc.starts_with(text, "<")).true_count:
        return text
    far = far.fill_null(False)
    zone = "UTC" if getattr(array.type, "tz", None) else "naive"
    written = np.datetime_as_string(array.filter(far).to_numpy(zero_copy_only=False), timezone=zone)  # type: ignore[call-overload]
    return pc.replace_with_mask(text, far, pa.array(written.tolist(), pa.string()))


def _spell_decimals(array: pa.Array) -> pa.Array:
    text = array.cast(pa.string())
    # Arrow gives very small values, and zero at a large scale, an exponent.
    if (exponent := pc.match_substring(text, "E")).true_count:
        exponent = exponent.fill_null(False)
        written = [format(value, "f") for value in array.filter(exponent).to_pylist()]
        text = pc.replace_with_mask(text, exponent, pa.array(written, pa.string()))
    return _without_trailing_zeros(text) if array.type.scale > 0 else text


def _without_trailing_zeros(fractions: pa.Array) -> pa.Array:
    return pc.ascii_rtrim(pc.ascii_rtrim(fractions, "0"), ".")


def sketch_of(array: pa.Array | pa.ChunkedArray) -> Sketch:
    filled, type = array.drop_null() if array.null_count else array, from_arrow(array.type)
    sample = spell(filled.take(lowest(ranks(0, len(filled)))) if len(filled) > SKETCH_VALUES else filled)
    values = (as_json(sample, type) if is_nested(sample) else sample).to_pylist()
    return Sketch(
        kind=type.kind,
        rows=len(array),
        filled=len(filled),
        values=tuple([value[:SKETCH_VALUE_LENGTH] for value in filter(str.strip, values)]),
    )
