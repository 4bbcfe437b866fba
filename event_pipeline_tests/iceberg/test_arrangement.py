import random
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from pyiceberg.expressions import EqualTo, IsNull
from pyiceberg.manifest import ManifestFile
from pyiceberg.table import StaticTable

from event_pipeline.iceberg import arranged_writer, compaction, external_sort, writer
from event_pipeline.iceberg.arrangement import partition_of
from event_pipeline.iceberg.catalog import Lake
from event_pipeline.iceberg.storage import local_path
from event_pipeline.schema.changes import AddColumn, DropColumn, PromoteColumn, RebuildColumn, RenameColumn
from event_pipeline.schema.types import LONG, TEXT, Column, ColumnType, decimal
from event_pipeline.settings.maintenance import Arrangement
from event_pipeline_tests.iceberg.tables import NAME, agreed_rows, batch, create, load, write
from event_pipeline_tests.other_engine import read_with_duckdb

DATE = ColumnType(kind="date")
DATETIMES = [datetime(1969, 12, 31, 23, 59, 59), datetime(2025, 3, 14, 9, 30)]
SAMPLES = {
    "long": (LONG, [-7, 2**40]),
    "text": (TEXT, ["a/b=ü", "😀 two"]),
    "decimal": (decimal(9, 2), [Decimal("-1.05"), Decimal("1234.56")]),
    "boolean": (ColumnType(kind="boolean"), [False, True]),
    "date": (DATE, [when.date() for when in DATETIMES]),
    "time": (ColumnType(kind="time"), [time(0, 0, 1), time(9, 30)]),
    "timestamp": (ColumnType(kind="timestamp"), DATETIMES),
    "timestamptz": (ColumnType(kind="timestamptz"), [when.replace(tzinfo=UTC) for when in DATETIMES]),
}
DATETIME_KINDS = ("date", "timestamp", "timestamptz")
TERMS = [
    *(("v", kind) for kind in SAMPLES),
    *((f"{unit}(v)", kind) for unit in ("year", "month", "day") for kind in DATETIME_KINDS),
    *(("hour(v)", kind) for kind in DATETIME_KINDS[1:]),
    *(("bucket(101, v)", kind) for kind in SAMPLES if kind != "boolean"),
    *(("truncate(3, v)", kind) for kind in ("long", "text")),
]


@pytest.fixture
def arranged(tmp_path):
    properties = {"type": "sql", "uri": f"sqlite:///{tmp_path}/catalog.db", "warehouse": f"{tmp_path}/warehouse"}
    return lambda *read_spec: Lake(properties, {NAME: Arrangement(partition_by=read_spec)})


def partitions(table):
    return sorted((partition_of(data_file) for data_file in table.data_files()), key=str)


def found(table, column, value):
    """How many rows both readers find with this value, and how many files pyiceberg opens for them."""
    value = value.isoformat() if isinstance(value, time) else value
    wanted = IsNull(column) if value is None else EqualTo(column, value)
    scan = StaticTable.from_metadata(table.metadata_location).scan(wanted)
    rows = read_with_duckdb(table.metadata_location, f"{column} IS NULL" if value is None else f"{column} = '{value}'")
    assert len(rows) == len(scan.to_arrow())
    return len(rows), len(scan.plan_files())


@pytest.mark.parametrize(("term", "kind"), TERMS)
def test_other_readers_find_each_value_in_its_partition(arranged, term, kind):
    column_type, values = SAMPLES[kind]
    rows = [{"v": value} for value in [*values, None] * 2]

    table = load(arranged(term), create(v=column_type), rows)

    assert agreed_rows(table) == rows
    assert len(set(partitions(table))) == len(table.data_files()) == 3
    assert [found(table, "v", value) for value in [*values, None]] == [(2, 1)] * 3


def test_a_column_is_waited_for_and_followed_through_a_rename(arranged):
    lake = arranged("_partner", "month(on_day)")
    load(lake, create(n=LONG), [{"n": 1, "_partner": "a"}])
    load(lake, [AddColumn(column=Column(name="on_day", type=DATE))], [{"on_day": date(1970, 2, 1), "_partner": "a"}])

    table = load(lake, [RenameColumn(name="on_day", new_name="d")], [{"d": date(1970, 3, 1), "_partner": "b"}])

    assert partitions(table) == [("a", 1), ("a",), ("b", 2)]
    assert [found(table, "d", value)[0] for value in (date(1970, 2, 1), date(1970, 3, 1), None)] == [1, 1, 1]


@pytest.mark.parametrize("term", ["v", "bucket(4, v)", "truncate(2, v)"])
@pytest.mark.parametrize("change", [DropColumn(name="v"), RebuildColumn(name="v", old=LONG, new=TEXT)])
def test_a_partition_column_can_go_and_come_back(arranged, term, change):
    lake = arranged(term, "k")
    before = load(lake, create(v=LONG, k=LONG), [{"v": 1, "k": 1}, {"v": 20, "k": 2, "_file_id": 2}], marker="first")
    commit = lake.begin(NAME, [change])
    commit.remove_files([2])

    table = commit.commit("second")

    assert (len(agreed_rows(table)), partitions(table), found(table, "k", 1)) == (1, [(1,)], (1, 1))
    again = [AddColumn(column=Column(name="v", type=TEXT))] if isinstance(change, DropColumn) else []
    table = load(lake, again, [{"v": "1", "k": 3}])
    assert agreed_rows(table) == [{"v": None, "k": 1}, {"v": "1", "k": 3}]
    assert (found(table, "v", "1")[0], found(table, "v", None)[0], found(table, "k", 3)) == (1, 1, (1, 1))
    assert list(table.at_marker("first").batches()) == list(before.batches())


@pytest.mark.parametrize("term", ["v", "bucket(4, v)"])
def test_a_partition_column_can_gain_precision(arranged, term):
    lake, small, large = arranged(term), Decimal("-1.25"), Decimal("1" + "0" * 20 + ".50")
    load(lake, create(v=decimal(5, 2)), [{"v": small}])

    table = load(lake, [PromoteColumn(name="v", old=decimal(5, 2), new=decimal(30, 2))], [{"v": large}])

    assert agreed_rows(table) == [{"v": small}, {"v": large}]
    assert found(table, "v", small) == found(table, "v", large) == (1, 1)


@pytest.mark.parametrize(("term", "kind"), [("day(v)", "text"), ("truncate(10, v)", "decimal")])
def test_a_term_that_does_not_suit_its_column_stops_no_load(arranged, term, kind):
    lake, (column_type, [value, _]) = arranged(term), SAMPLES[kind]

    assert partitions(load(lake, create(v=column_type), [{"v": value}])) == [()]
    assert 'of "v"' in lake.begin(NAME, []).arranging.passed_over[0]


def test_timestamps_before_1970_stay_unpartitioned_and_are_not_compacted_for_ever(arranged):
    lake = arranged("k", "day(v)")
    rows = [{"k": k, "v": when} for k in (1, 2) for when in DATETIMES]

    table = load(lake, create(k=LONG, v=SAMPLES["timestamp"][0]), rows)

    assert partitions(table) == [(), (1, 20161), (2, 20161)]
    for choose in (compaction.misplaced, compaction.untidy):
        assert choose(table.data_files(), lake.begin(NAME, []).arranging, 2**20) == []


def test_rows_that_a_removal_spares_and_files_added_by_path_are_partitioned(arranged):
    load(arranged(), create(k=LONG), [{"k": 1}, {"k": 2}, {"k": 2, "_file_id": 2}])
    mixed = write(arranged().begin(NAME, []), [{"k": 3}, {"k": 4}])
    lake = arranged("k")
    commit = lake.begin(NAME, [])
    commit.remove_files([2])
    commit.add_paths(file.file_path for file in [*mixed, *write(lake.begin(NAME, []), [{"k": 5}])])

    table = commit.commit("done")

    assert partitions(table) == [(), (1,), (2,), (5,)]
    assert [found(table, "k", k) for k in range(1, 6)] == [(1, 1)] * 5


def test_many_partitions_need_two_open_files_and_get_one_file_each(arranged, monkeypatch):
    monkeypatch.setattr(external_sort, "RUN_BYTES", 20_000)
    monkeypatch.setattr(arranged_writer, "MAX_PARTITIONS", 25)
    commit, writers, most_open = arranged("k").begin(NAME, create(k=LONG)), [], []
    start, close = writer.DataWriter.__init__, writer.DataWriter.close
    monkeypatch.setattr(
        writer.DataWriter, "__init__", lambda self, *a, **k: writers.append(self) or start(self, *a, **k)
    )
    monkeypatch.setattr(
        writer.DataWriter, "close", lambda self: most_open.append(len(writers)) or writers.remove(self) or close(self)
    )
    rows = [{"k": 0}] * 100 + [{"k": n * 7 % 30} for n in range(900)]
    output = commit.writer()
    for first in range(0, len(rows), 100):
        output.write(batch(commit, rows[first : first + 100]))
    commit.add(output.close())

    table = commit.commit("done")

    assert agreed_rows(table) == rows and max(most_open) == 2
    assert sorted(partitions(table)) == [(), *((k,) for k in range(25))]
    assert found(table, "k", 29) == (30, 1)


def test_an_abandoned_commit_leaves_no_partition_behind(arranged):
    commit = arranged("k").begin(NAME, create(k=LONG))
    paths = [local_path(data_file.file_path) for data_file in write(commit, [{"k": 1}, {"k": 2}])]

    commit.abandon()

    assert len(paths) == 2 and not any(path.exists() for path in paths)


@pytest.mark.parametrize("run_bytes", [3000, 30_000, 10**9])
def test_the_sorter_is_stable_whatever_it_spills(monkeypatch, run_bytes):
    monkeypatch.setattr(external_sort, "RUN_BYTES", run_bytes)
    pick = random.Random(1).choice
    rows = [{"a": pick([None, *range(5)]), "b": pick("xyz"), "n": [n]} for n in range(3000)]
    sorter = external_sort.Sorter([("a", "descending"), ("b", "ascending")])
    for first in range(0, len(rows), 30):
        sorter.add(pa.RecordBatch.from_pylist(rows[first : first + 30]))

    drained = [row for part in sorter.drain() for row in part.to_pylist()]

    assert drained == sorted(rows, key=lambda row: (row["a"] is None, -(row["a"] or 0), row["b"]))


def test_manifests_stay_few_and_one_files_rows_need_only_one(lake, monkeypatch):
    for number in range(1, 31):
        table = load(lake, create(n=LONG) if number == 1 else [], [{"n": number, "_file_id": number}])
    assert len(table.iceberg.current_snapshot().manifests(table.iceberg.io)) == 9
    assert agreed_rows(table) == [{"n": number} for number in range(1, 31)]
    opened, fetch = [], ManifestFile.fetch_manifest_entry
    monkeypatch.setattr(ManifestFile, "fetch_manifest_entry", lambda self, io: opened.append(self) or fetch(self, io))

    assert lake.open(NAME).rows_by_file([12]) == {12: 1}
    assert len(opened) == 1
