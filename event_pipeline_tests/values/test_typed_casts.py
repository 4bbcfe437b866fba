"""A typed value gives just what its spelling gives."""

from decimal import Decimal
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

from event_pipeline.schema import types
from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.types import Column, ColumnType
from event_pipeline.values import casts
from event_pipeline.values.arrow import arrow_type, from_arrow
from event_pipeline.values.casts import cast
from event_pipeline.values.datetimes import DAY, FIRST, LAST
from event_pipeline.values.findings import Origin
from event_pipeline.values.spelling import spell

CHANCE = np.random.default_rng(19)
DECIMALS = [types.decimal(*each) for each in ((18, 2), (4, 4), (5, 0), (38, 0), (38, 15), (38, 18), (38, 38))]
NUMBERS = [types.LONG, types.DOUBLE, *DECIMALS, types.BOOLEAN, types.DATE, types.TEXT]
TIMES = [types.TIMESTAMP, types.TIMESTAMPTZ, types.DATE, types.TIME, types.LONG, types.TEXT]
NUMBER_FORMATS = [
    ValueFormat(),
    ValueFormat(unit="%"),
    ValueFormat(unit="$", decimal_mark=",", credit="negative", meaning="days_1900"),
]
TIME_FORMATS = [
    ValueFormat(),
    ValueFormat(zone="Europe/Paris", date_order="dmy", meaning="days_1904", century_pivot=50),
    ValueFormat(zone="America/St_Johns", clock_change="later", date_order="mdy"),
]
EDGES = [sign * (10**n + off) for n in (0, 5, 15, 16, 18) for off in (-1, 0, 1) for sign in (1, -1)]
CLOCK_CHANGES = [start + 1800 * n for start in (1_743_292_800, 1_761_436_800, 1_762_041_600) for n in range(8)]


def integers(type):
    bounds = np.iinfo(type.to_pandas_dtype())
    edges = [each for each in (*EDGES, bounds.min, bounds.max, 45_750, 20_250_403) if bounds.min <= each <= bounds.max]
    return pa.array(sorted(edges, key=abs), type)


def floats(type):
    tidy = CHANCE.integers(-(10**9), 10**9, 60) / 10.0 ** CHANCE.integers(0, 6, 60)
    odd = [
        -0.0,
        0.1 + 0.2,
        1.005,
        1.234,
        1.23457e12,
        1e22,
        1e23,
        5e-324,
        2.2250738585072014e-308,
        1.7976931348623157e308,
    ]
    any_bits = np.frombuffer(CHANCE.bytes(8 * 40), type.to_pandas_dtype())
    with np.errstate(all="ignore"):
        known = np.array([*tidy, *odd, *EDGES, np.nan, -np.nan, np.inf, -np.inf], float).astype(any_bits.dtype)
    return pa.array(np.concatenate([known, any_bits]))


def decimals(precision, scale):
    counts = [each * 10**zeros for each in (*EDGES, 12345) for zeros in (0, scale)] + [10**precision - 1]
    values = [Decimal(f"{count}e-{scale}") for count in sorted(set(counts), key=abs) if abs(count) < 10**precision]
    return pa.array(values, pa.decimal128(precision, scale))


def times(type):
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[type.unit]
    seconds = [0, 1, 86_399, 86_400, -86_400, FIRST // 10**6, (LAST + 1) // 10**6, 10**12, *CLOCK_CHANGES]
    counts = [each * per_second + off for each in seconds for off in (0, -1, 1000)] + [2**63 - 1, -(2**63)]
    bits = type.bit_width
    return pa.array([each for each in counts if -(2 ** (bits - 1)) <= each < 2 ** (bits - 1)], f"int{bits}").view(type)


ARRAYS = [
    *map(integers, (pa.int8(), pa.uint32(), pa.int64(), pa.uint64())),
    *map(floats, (pa.float32(), pa.float64())),
    *(decimals(*each) for each in ((9, 2), (18, 0), (38, 18), (38, 38))),
    pa.array([True, False, True]),
    *(times(pa.timestamp(unit, zone)) for unit in ("s", "ms", "us", "ns") for zone in (None, "Asia/Tokyo")),
    *map(times, (pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"))),
    pa.array([0, -1, 20_000, FIRST // DAY, FIRST // DAY - 1, LAST // DAY, LAST // DAY + 1, 2**31 - 1], pa.date32()),
]


def outcome(found):
    found.values.validate(full=True)
    values = found.values.view(pa.int64()) if found.values.type == pa.float64() else found.values
    return found.values.type, spell(values).to_pylist(), list(found.misfits), sorted(found.nulled)


def assert_same(array, type, format, *rest):
    assert outcome(cast(array, type, format, *rest)) == outcome(cast(spell(array), type, format, *rest)), (type, format)


def with_nulls(array):
    """The values stay under the nulls, and the array starts within its buffers."""
    valid = pa.array(CHANCE.random(len(array)) < 0.8).buffers()[1]
    return pa.Array.from_buffers(array.type, len(array), [valid, array.buffers()[1]])[1:]


@pytest.mark.parametrize("array", ARRAYS, ids=[str(array.type) for array in ARRAYS])
def test_a_typed_value_casts_as_its_spelling_does(array):
    native = from_arrow(array.type)
    for type, format in product(TIMES, TIME_FORMATS) if native.is_temporal else product(NUMBERS, NUMBER_FORMATS):
        origin = Origin("v", int(CHANCE.integers(1, 3)))
        assert_same(with_nulls(array), type, format, native, bool(CHANCE.integers(2)), origin)
        # Integers and decimals are proved a chunk at a time.
        is_exact = native.kind in ("long", "decimal") and format == ValueFormat() and type.is_number
        for start in range(0, len(array), 2) if is_exact else ():
            assert_same(array[start : start + 2], type, format, native)
    assert_same(array, native, ValueFormat(), None)
    assert_same(array, native, ValueFormat(), types.LONG)


def test_typed_values_within_structs_and_lists_cast_as_their_spelling_does():
    array = pa.array([{"a": [1.5, None, 0.125], "b": 1}, None, {"a": [], "b": 7}, {"a": [2.0], "b": None}])

    def struct(**fields):
        return ColumnType(kind="struct", fields=tuple(Column(name=name, type=type) for name, type in fields.items()))

    cents = ColumnType(kind="list", item=DECIMALS[0])
    shapes = [struct(a=cents, b=types.BOOLEAN), struct(a=ColumnType(kind="list", item=cents), b=cents)]
    for type in (*shapes, struct(a=types.TEXT), ColumnType(kind="list", item=shapes[0]), types.TEXT, types.LONG):
        for native in (from_arrow(array.type), None):
            assert_same(array, type, ValueFormat(), native)


@pytest.mark.parametrize(
    ("array", "type", "spelled"),
    [
        (pa.array([1, None, -(2**63)]), types.LONG, 0),
        (pa.array([1, 2], pa.uint8()), DECIMALS[0], 0),
        (pa.array([0.1 + 0.2, np.nan, None]), types.DOUBLE, 0),
        (pa.array([19.99, 0.125, None]), DECIMALS[0], 1),
        (pa.array([Decimal("1.500")]), DECIMALS[0], 0),
        (pa.array([1000, 1001, None], pa.timestamp("ns")), types.TIMESTAMP, 1),
        (pa.array([0], pa.timestamp("s")), types.TIMESTAMPTZ, 0),
        (pa.array([[{"a": True}]]), from_arrow(pa.list_(pa.struct([("a", pa.bool_())]))), 0),
    ],
)
def test_only_doubtful_values_are_spelled(monkeypatch, array, type, spelled):
    counts = []
    monkeypatch.setattr(casts, "spell", lambda values: counts.append(len(values)) or spell(values))
    found = cast(array, type, ValueFormat(zone="Europe/Paris"), from_arrow(array.type))
    assert (sum(counts), found.values.type) == (spelled, arrow_type(type))
