import math
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from event_pipeline.values.arrow import arrow_type, from_arrow
from event_pipeline.values.casts import cast
from event_pipeline.values.spelling import sketch_of, spell
from event_pipeline_tests.values.columns import UNKNOWN, profiled

SPELLINGS = [
    (pa.int32(), -120, "-120"),
    (pa.uint64(), 2**64 - 1, str(2**64 - 1)),
    (pa.decimal128(18, 2), Decimal("1200.00"), "1200"),
    (pa.decimal128(38, 20), Decimal("1e-19"), "0.0000000000000000001"),
    (pa.decimal128(38, 20), Decimal(0), "0"),
    (pa.float64(), 1.234, "1.234"),
    (pa.float64(), 5e-324, "5e-324"),
    (pa.float64(), -math.inf, "-inf"),
    (pa.bool_(), True, "true"),
    (pa.date32(), date(999, 4, 3), "0999-04-03"),
    (pa.date64(), date(2025, 4, 3), "2025-04-03"),
    (pa.time32("s"), time(20, 0), "20:00:00"),
    (pa.time64("us"), time(20, 0, 0, 500), "20:00:00.0005"),
    (pa.timestamp("s"), datetime(2025, 4, 3, 20), "2025-04-03T20:00:00"),
    (pa.timestamp("ns"), datetime(2025, 4, 3, 20), "2025-04-03T20:00:00"),
    (pa.timestamp("ms", "Asia/Tokyo"), datetime(2025, 4, 3, 20, tzinfo=UTC), "2025-04-03T20:00:00Z"),
    (pa.large_string(), " a ", " a "),
    (pa.dictionary(pa.int8(), pa.string()), "a", "a"),
    (pa.large_list(pa.struct([("n", pa.int64())])), [{"n": 1}, None], [{"n": "1"}, None]),
]


@pytest.mark.parametrize(("type", "value", "spelling"), SPELLINGS)
def test_a_spelling_casts_back_and_sketches_alike(type, value, spelling):
    array, native = pa.array([None, value, None], type).slice(1), from_arrow(type)
    assert spell(array).to_pylist() == [spelling, None]
    back = cast(spell(array), native, UNKNOWN, native)
    assert (back.values.to_pylist(), back.values.type) == ([value, None], arrow_type(native))
    assert sketch_of(back.values) == profiled([spelling, None], native=native).sketch


def test_types_with_no_counterpart():
    assert spell(pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8()))).to_pylist() == [[{"key": "a", "value": "1"}]]
    assert spell(pa.array([b"\x00\xff"])).to_pylist() == ["0x00ff"]
    assert spell(pa.array([1], pa.timestamp("ns"))).to_pylist() == ["1970-01-01T00:00:00.000000001"]
    assert sketch_of(pa.array([], pa.int64())).values == ()
