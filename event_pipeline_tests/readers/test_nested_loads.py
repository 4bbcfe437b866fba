"""JSON, XML and the typed formats through the whole pipeline."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from event_pipeline_tests.homes import TABLE, Home
from event_pipeline_tests.other_engine import read_with_duckdb
from event_pipeline_tests.readers.writers import WRITERS

SCALARS = {
    pa.int64(): lambda rng: rng.randrange(-(2**63), 2**63),
    pa.decimal128(30, 3): lambda rng: Decimal(f"{rng.randrange(-(10**29), 10**29)}e-3"),
    pa.bool_(): lambda rng: rng.random() < 0.5,
    pa.date32(): lambda rng: date(1900, 1, 1) + timedelta(rng.randrange(70_000)),
    pa.timestamp("us", "UTC"): lambda rng: datetime(1990, 1, 1, tzinfo=UTC) + timedelta(0, 0, rng.randrange(10**15)),
    pa.string(): lambda rng: "w" + "".join(rng.choices("ab é漢😀\"'\\<&>,\n{}", k=rng.randrange(8))),
}


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


def any_type(rng, depth, may_be_list=True):
    chance = rng.random() if depth else 1
    if chance < 0.3:
        return pa.struct([(f"f{n}", any_type(rng, depth - 1)) for n in range(rng.randint(1, 3))])
    if chance < 0.6 and may_be_list:
        return pa.list_(any_type(rng, depth - 1, may_be_list=False))
    return rng.choice(list(SCALARS))


def any_value(rng, type, is_full, may_be_null=True):
    """Within what XML can say: no empty list, and no null item."""
    if pa.types.is_list(type):
        return [any_value(rng, type.value_type, is_full, False) for _ in range(2 if is_full else rng.randint(1, 3))]
    if may_be_null and not is_full and rng.random() < 0.2:
        return None
    if pa.types.is_struct(type):
        return {field.name: any_value(rng, field.type, is_full) for field in type}
    return SCALARS[type](rng)


def in_duckdb(home, names):
    rows = read_with_duckdb(home.pipeline.lake.open(TABLE).metadata_location)
    return [{name: row[name] for name in names} for row in sorted(rows, key=lambda row: row["_row_key"])]


@pytest.mark.parametrize("depth", [0, 2, 3])
@pytest.mark.parametrize("kind", WRITERS)
def test_any_table_loads_back_equal(home, kind, depth):
    rng = random.Random(f"{kind} {depth}")
    schema = pa.schema([("n", pa.int64()), *((f"c{n}", any_type(rng, depth)) for n in range(6))])
    rows = [{field.name: any_value(rng, field.type, not n) for field in schema} | {"n": n} for n in range(20)]
    home.load(f"a.{kind}", WRITERS[kind](pa.Table.from_pylist(rows, schema)))
    assert [{name: row[name] for name in schema.names} for row in home.rows()] == rows
    assert in_duckdb(home, schema.names) == rows
    assert not home.quarantined()


@pytest.mark.parametrize("kind", WRITERS)
def test_rows_read_are_loaded_or_quarantined(home, kind):
    home.load("a.csv", "label,day\nfirst,2025-01-20\n")
    strays = random.Random(kind).sample(range(1, 101), 3)
    days = ["soon" if n in strays else "2025-01-21" for n in range(1, 101)]
    home.load(f"b.{kind}", WRITERS[kind](pa.table({"label": [f"row {n}" for n in range(1, 101)], "day": days})))
    assert home.column("_line")[1:] == [n for n in range(1, 101) if n not in strays]
    assert [row["_line"] for row in home.quarantined()] == sorted(strays)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_new_nested_field_is_a_plan_that_evolves_the_column(home, kind):
    home.load(f"a.{kind}", WRITERS[kind](pa.table({"n": [1], "at": [{"city": "Ely"}]})))
    held = home.send(f"b.{kind}", WRITERS[kind](pa.table({"n": [2], "at": [{"city": "Rye", "floor": 3}]})))
    assert (held.status, home.types()["at"]) == ("held", "struct<city: text>")
    home.approve(*home.pending())
    assert in_duckdb(home, ["at"]) == [{"at": {"city": "Ely", "floor": None}}, {"at": {"city": "Rye", "floor": 3}}]


def test_an_xml_list_stays_a_list_when_a_file_has_one_child(home):
    home.load("a.xml", '<rs><r><n>1</n><t>5</t><t>6</t><p k="a"/><p k="b"/></r></rs>')
    assert home.send("b.xml", '<rs><r><n>2</n><t>7</t><p k="c"/></r><r><n>3</n></r></rs>').status == "loaded"
    home.load("c.xml", '<rs><r><n>4</n><t>8</t><p k="d" z="e"/></r></rs>')
    assert home.column("t") == [[5, 6], [7], None, [8]]
    assert home.column("p")[1:] == [[{"k": "c", "z": None}], None, [{"k": "d", "z": "e"}]]


def test_json_numbers_get_the_types_of_the_same_csv(home):
    cells = {"a": "0", "b": "1.0", "c": "1.234", "d": "9223372036854775809", "e": "1e400", "f": "NaN", "g": "2.5e-7"}
    home.load("a.jsonl", "{" + ",".join(f'"{key}": {cell}' for key, cell in cells.items()) + ', "code": "12"}')
    home.load("a.csv", f"{','.join(cells)}\n{','.join(cells.values())}\n", table="shop.other")
    assert home.types() == home.types("shop.other") | {"code": "text"}
    assert home.column("c") == [Decimal("1.234")]


def test_awkward_objects_load(home):
    home.load(
        "a.json", '[{"e": {}, "s": {"k": 1, "K": 2, "": 3, "x.y": 4, "x": {"y": 5}, "e": {}}, "l": [{}], "z": []}]'
    )
    home.load("b.json", '[{"e": {}, "s": {}, "l": [], "z": ["a"]}]')
    inner = {"k": 1, "K (2)": 2, "blank": 3, "x_y": 4, "x": {"y": 5}, "e": "{}"}
    assert in_duckdb(home, "eslz") == [
        {"e": "{}", "s": inner, "l": ["{}"], "z": []},
        {"e": "{}", "s": dict.fromkeys(inner), "l": [], "z": ["a"]},
    ]


def test_values_with_no_iceberg_type_are_kept_as_text(home):
    table = pa.table({"fine": pa.array([1], pa.timestamp("ns")), "far": pa.array([3_000_000], pa.date32())})
    home.load("a.parquet", WRITERS["parquet"](table.append_column("part", pa.array([0.1], pa.float32()))))
    assert in_duckdb(home, ["fine", "far", "part"]) == [
        {"fine": "1970-01-01T00:00:00.000000001", "far": "10183-09-21", "part": 0.1}
    ]
