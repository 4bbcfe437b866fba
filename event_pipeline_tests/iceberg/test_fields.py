from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.errors import CommitConflict
from event_pipeline.schema.changes import (
    AddColumn,
    CreateTable,
    DropColumn,
    PromoteColumn,
    RebuildColumn,
    RenameColumn,
)
from event_pipeline.schema.types import LINEAGE, LONG, TEXT, Column, decimal, parse_type
from event_pipeline_tests.iceberg.tables import NAME, agreed_rows, columns, create, list_of, load, struct
from event_pipeline_tests.other_engine import read_with_duckdb


def add(name, kind=TEXT):
    return AddColumn(column=Column(name=name, type=kind))


def test_every_type_is_plain_arrow_and_reads_back(lake):
    cases = {
        "long": (pa.int64(), -(2**63)),
        "double": (pa.float64(), 0.1),
        "boolean": (pa.bool_(), False),
        "date": (pa.date32(), date(1, 1, 1)),
        "time": (pa.time64("us"), time(23, 59, 59, 999999)),
        "timestamp": (pa.timestamp("us"), datetime(1969, 1, 2, 3, 4, 5, 6)),
        "timestamptz": (pa.timestamp("us", "UTC"), datetime(2025, 1, 2, tzinfo=UTC)),
        "text": (pa.string(), "Björk 出演"),
        "decimal(9,2)": (pa.decimal128(9, 2), Decimal("-1.28")),
        "decimal(18,0)": (pa.decimal128(18, 0), Decimal(10**18 - 1)),
        "decimal(38,10)": (pa.decimal128(38, 10), Decimal("-" + "9" * 28 + "." + "9" * 10)),
    }
    row = {f"c{n}": value for n, (_, value) in enumerate(cases.values())}
    table = load(lake, create(**dict(zip(row, map(parse_type, cases), strict=True))), [row, {}])
    assert table.arrow_schema.types[: len(cases)] == [arrow for arrow, _ in cases.values()]
    assert agreed_rows(table) == [row, dict.fromkeys(row)]


def test_a_table_is_plain_v2_with_its_docs(lake):
    change = CreateTable(columns=(Column(name="a", type=TEXT, doc="First."),), doc="Things.")
    load(lake, [change], [])
    table = load(lake, [RebuildColumn(name="a", old=TEXT, new=LONG)], []).iceberg
    assert (table.format_version, table.properties["comment"]) == (2, "Things.")
    assert table.schema().find_field("a").doc == "First."
    assert table.name_mapping() is None


def test_new_columns_go_before_lineage_and_a_rebuilt_one_keeps_its_place(lake):
    load(lake, create(a=LONG, b=TEXT), [{"a": 1, "b": "x"}])
    table = load(lake, [add("c"), RebuildColumn(name="a", old=LONG, new=TEXT)], [{"a": "one", "c": "y"}])
    assert table.arrow_schema.names == ["a", "b", "c", *(column.name for column in LINEAGE)]
    assert agreed_rows(table) == [{"a": None, "b": "x", "c": None}, {"a": "one", "b": None, "c": "y"}]


def test_a_column_added_again_shows_no_old_values(lake):
    load(lake, create(a=LONG), [])
    load(lake, [add("b")], [{"a": 1, "b": "old"}])
    load(lake, [DropColumn(name="b")], [])
    table = load(lake, [add("b")], [{"a": 2, "b": "new"}])
    assert agreed_rows(table) == [{"a": 1, "b": None}, {"a": 2, "b": "new"}]


def test_values_follow_columns_that_swap_names_and_swap_back(lake):
    load(lake, create(a=TEXT, b=TEXT), [{"a": "1", "b": "2"}])
    swap = [RenameColumn(name=old, new_name=new) for old, new in ("at", "ba", "tb")]
    assert agreed_rows(load(lake, swap, [{"a": "3"}])) == [{"a": "2", "b": "1"}, {"a": "3", "b": None}]
    assert agreed_rows(load(lake, swap, [])) == [{"a": "1", "b": "2"}, {"a": None, "b": "3"}]


def test_a_decimal_grows_through_all_its_physical_types(lake):
    values = [Decimal("-1.25"), Decimal("9" * 16 + ".01"), Decimal("9" * 36 + ".01")]
    load(lake, create(a=decimal(5, 2)), [{"a": values[0]}])
    load(lake, [PromoteColumn(name="a", old=decimal(5, 2), new=decimal(18, 2))], [{"a": values[1]}])
    table = load(lake, [PromoteColumn(name="a", old=decimal(18, 2), new=decimal(38, 2))], [{"a": values[2]}])
    assert [row["a"] for row in agreed_rows(table)] == values


def test_nested_fields_are_added_reordered_and_promoted(lake):
    old = struct(city=TEXT, acts=list_of(struct(fee=decimal(5, 2))))
    new = struct(zip=TEXT, acts=list_of(struct(name=TEXT, fee=decimal(20, 2))), city=TEXT)
    fee = Decimal("1.50")
    before = [{"city": "Oslo", "acts": [{"fee": fee}, None]}, None, {"acts": []}]
    load(lake, create(v=old), [{"v": value} for value in before])
    late = {"zip": "01", "acts": [{"name": "A", "fee": None}], "city": None}
    table = load(lake, [PromoteColumn(name="v", old=old, new=new)], [{"v": late}])
    assert [row["v"] for row in agreed_rows(table)] == [
        {"zip": None, "acts": [{"name": None, "fee": fee}, None], "city": "Oslo"},
        None,
        {"zip": None, "acts": [], "city": None},
        late,
    ]


def test_a_null_list_of_structs_is_not_an_empty_one(lake):
    # pyiceberg's own reader turns these nulls into empty lists, so it has no vote here.
    values = [None, [], [{"a": 1}]]
    table = load(lake, create(v=list_of(struct(a=LONG))), [{"v": value} for value in values])
    assert [row["v"] for row in read_with_duckdb(table.metadata_location)] == values
    assert next(table.batches(["v"]))["v"].to_pylist() == values


def test_nested_keys_may_be_any_text(lake):
    kind = struct(**{"a.b": LONG, "c": struct(b=TEXT), 'it\'s "x"': TEXT, "出演 者": list_of(list_of(LONG))})
    value = {"a.b": 1, "c": {"b": "two"}, 'it\'s "x"': "q", "出演 者": [[1], [], None]}
    assert agreed_rows(load(lake, create(v=kind), [{"v": value}])) == [{"v": value}]


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (PromoteColumn(name="a", old=decimal(5, 2), new=decimal(9, 3)), PipelineError, "in place"),
        (PromoteColumn(name="a", old=decimal(3, 2), new=decimal(4, 2)), PipelineError, "in place"),
        (PromoteColumn(name="a", old=decimal(5, 2), new=TEXT), PipelineError, "in place"),
        (add("_pos"), PipelineError, "reserves"),
        (add("v", list_of(struct())), PipelineError, "no fields"),
        (add("v", struct(**{"a.b": LONG, "a": struct(b=LONG)})), PipelineError, "v.a.b"),
        (add("v", struct(id=LONG, ID=LONG)), PipelineError, "only in case"),
        (add("v", struct(**{"": LONG})), PipelineError, "empty"),
        (DropColumn(name="_file_id"), PipelineError, "lineage"),
        (add("A"), CommitConflict, "already has"),
        (RenameColumn(name="a", new_name="_line"), CommitConflict, "already has"),
        (DropColumn(name="gone"), CommitConflict, "no column"),
        (CreateTable(columns=columns(a=TEXT)), CommitConflict, "already exists"),
    ],
)
def test_changes_that_do_not_fit_are_refused(lake, change, error, words):
    load(lake, create(a=decimal(5, 2)), [])
    with pytest.raises(PipelineError, match=words) as caught:
        lake.begin(NAME, [change])
    assert type(caught.value) is error
