import io
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

from event_pipeline.schema.types import LONG, TEXT
from event_pipeline.values.arrow import from_arrow
from event_pipeline.values.casts import cast
from event_pipeline_tests.values.columns import UNKNOWN, fitted, loaded, verdict

POINT = from_arrow(pa.struct([("x", pa.int64())]))
LONGS = from_arrow(pa.list_(pa.int64()))


def test_leaves_are_typed_and_keys_are_kept():
    cells = [{"Unit Price": "$1.50", "days": ["2025-04-03", None]}, None, {"Unit Price": None, "days": []}]
    assert loaded(cells) == (
        "struct<Unit Price: decimal(18,2), days: list<date>>",
        [{"Unit Price": Decimal("1.5"), "days": [date(2025, 4, 3), None]}, None, {"Unit Price": None, "days": []}],
    )


def test_a_new_field_needs_a_plan_and_widens_the_type():
    assert verdict({"x": "1", "y": "2"}, POINT) == "plan"
    assert verdict({"x": "1", "y": None}, POINT) == {"x": 1}
    assert loaded([{"y": "2"}], POINT) == ("struct<x: long, y: long>", [{"x": None, "y": 2}])


def test_leaves_share_one_format():
    assert loaded([{"a": "03/04/2025"}])[0] == "struct<a: text>"
    assert loaded([{"a": "03/04/2025", "b": "13/04/2025"}])[1] == [{"a": date(2025, 4, 3), "b": date(2025, 4, 13)}]
    assert (
        loaded([{"a": "$1", "b": "€1", "c": "5%", "d": "2"}])[0]
        == "struct<a: decimal(18,2), b: text, c: text, d: long>"
    )


def test_a_stray_leaf_nulls_its_whole_cell():
    result = cast(pa.array([["0"], ["1"], None, ["2", "x", "y"], ["3"]]).slice(1), LONGS, UNKNOWN)
    assert result.values.to_pylist() == [[1], None, None, [3]]
    assert [(misfit.position, misfit.needs_plan) for misfit in result.misfits] == [(2, False)]
    pq.write_table(pa.table({"lists": result.values}), io.BytesIO())


def test_the_wrong_shape_is_a_stray():
    for cell, type in (("1", POINT), ({"x": "1"}, LONGS), ({"x": "1"}, LONG)):
        assert verdict(cell, type) == "stray"
        assert (fitted([cell], type).type, fitted([cell], type).invalid_values) == (type, 1)


def test_nested_values_fill_text_as_json():
    assert verdict({"x": "1", "é": ['a"b'], "z": None}, TEXT, native=POINT) == '{"x":1,"é":["a\\"b"]}'
