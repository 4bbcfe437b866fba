"""Typed values as a column's type without the detour through text, wherever that is sure to give the same."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.types import ColumnType
from event_pipeline.values import zones
from event_pipeline.values.arrow import arrow_type
from event_pipeline.values.datetimes import DAY, FIRST, LAST, SECOND
from event_pipeline.values.numbers import SAFE_DOUBLE_DIGITS
from event_pipeline.values.shapes import Vector

# The values, and which of them are sure. One truth value stands for all.
Proof = tuple[pa.Array, Vector | bool]

_MICROSECONDS = {"s": SECOND, "ms": 1000, "us": 1}
_ANY_INTEGER = pa.decimal128(20, 0)


def cast_directly(
    array: pa.Array, type: ColumnType, format: ValueFormat, native: ColumnType | None
) -> tuple[pa.Array, Vector] | None:
    """The values, and the positions at which only a cast of their text can tell. None if that is so for all."""
    if (proof := _proof(array, type, format, native)) is None:
        return None
    values, is_sure = proof
    if np.all(is_sure):
        return values, np.zeros(0, np.intp)
    return values, np.flatnonzero(~np.asarray(is_sure) & array.is_valid().to_numpy(zero_copy_only=False))


def _proof(array: pa.Array, type: ColumnType, format: ValueFormat, native: ColumnType | None) -> Proof | None:
    given = array.type
    if type.is_number and native and native.is_number and format.unit != "%":
        if pa.types.is_integer(given) or pa.types.is_decimal128(given):
            return _exact_numbers(array, type)
        if pa.types.is_float32(given):
            # A float stands for its shortest digits: 0.1, and not 0.10000000149.
            array = array.cast(pa.string()).cast(pa.float64())
        return _doubles(array, type, native) if pa.types.is_float64(array.type) else None
    if type.kind == "time" and pa.types.is_time(given):
        times, is_sure = _microseconds(array, 0, DAY - 1)
        return _like(array, times, type), is_sure
    if type.is_temporal and type.kind != "time" and (pa.types.is_timestamp(given) or pa.types.is_date32(given)):
        return _datetimes(array, type, format.zone)
    return (array, True) if type.kind == "boolean" and pa.types.is_boolean(given) else None


def _exact_numbers(array: pa.Array, type: ColumnType) -> Proof | None:
    wanted = arrow_type(type)
    if type.kind == "long" and pa.types.is_signed_integer(array.type):
        return array.cast(wanted), True
    digits = {"double": SAFE_DOUBLE_DIGITS - getattr(array.type, "scale", 0), "long": 18}
    bound = Decimal(f"1e{digits.get(type.kind, type.precision - type.scale)}")
    least, greatest = pc.min_max(array).as_py().values()
    if not (bound.copy_negate() < least and greatest < bound):
        return None
    if pa.types.is_integer(array.type):
        array = array.cast(_ANY_INTEGER) if type.kind == "decimal" else array
    elif type.kind == "double":
        array = array.cast(pa.string())  # Arrow's own division may be a bit off
    try:
        return array.cast(wanted), True
    except pa.ArrowInvalid:  # some have more decimals than the column keeps
        return None


def _doubles(array: pa.Array, type: ColumnType, native: ColumnType) -> Proof | None:
    numbers = _words(array, np.float64)
    if type.kind == "double":
        if np.all(is_finite := np.isfinite(numbers)) or native != type:
            return array, is_finite
        return _like(array, np.where(np.isnan(numbers), np.nan, numbers), type), True
    if type.scale > SAFE_DOUBLE_DIGITS:
        return None
    # No two numbers of so few digits are the same double. So one that gives it back is its shortest spelling.
    power, digits = float(10**type.scale), min(type.precision or SAFE_DOUBLE_DIGITS, SAFE_DOUBLE_DIGITS)
    with np.errstate(all="ignore"):
        scaled = np.rint(numbers * power)
        is_sure = (np.abs(scaled) < 10**digits) & (scaled / power == numbers)
    whole = np.where(is_sure, scaled, 0).astype(np.int64)
    return _like(array, np.stack([whole, whole >> 63], axis=1) if type.kind == "decimal" else whole, type), is_sure


def _datetimes(array: pa.Array, type: ColumnType, zone: str | None) -> Proof | None:
    times, is_sure = _microseconds(array, FIRST, LAST)
    if type.kind == "date":
        days = times // DAY
        return _like(array, days.astype(np.int32), type), is_sure & (days * DAY == times)
    is_zoned = bool(getattr(array.type, "tz", None))
    if is_zoned == (type.kind == "timestamptz"):
        return _like(array, times, type), is_sure
    if not (zone and (is_sure := is_sure & array.is_valid().to_numpy(zero_copy_only=False)).any()):
        return None
    times = np.where(is_sure, times, 0)
    if is_zoned:
        times += zones.offsets_of_utc(times, zone)
    else:
        before, after = zones.offsets_of_local(times, zone)
        times, is_sure = times - before, is_sure & (before == after)
    return _like(array, times, type), is_sure & (times >= FIRST) & (times <= LAST)


def _microseconds(array: pa.Array, least: int, greatest: int) -> tuple[Vector, Vector | bool]:
    """With which of them are whole, and within these bounds."""
    counts = _words(array, f"i{array.type.byte_width}").astype(np.int64, copy=False)
    is_sure: Vector | bool = True
    if pa.types.is_date(array.type):
        unit = DAY
    elif not (unit := _MICROSECONDS.get(array.type.unit, 0)):
        coarser = counts // 1000
        counts, unit, is_sure = coarser, 1, coarser * 1000 == counts
    least, greatest = least // unit, greatest // unit
    if counts.min() < least or counts.max() > greatest:
        is_sure = is_sure & (counts >= least) & (counts <= greatest)
    return counts if unit == 1 else counts * unit, is_sure


def _words(array: pa.Array, dtype: type[np.number] | str) -> Vector:
    """Whatever lies under a null is among them."""
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * array.type.byte_width)


def _like(array: pa.Array, values: Vector, type: ColumnType) -> pa.Array:
    """Null where `array` is."""
    valid = array.is_valid().buffers()[1] if array.null_count else None
    return pa.Array.from_buffers(arrow_type(type), len(array), [valid, pa.py_buffer(values)], array.null_count)
