"""What another engine does to a table is followed or stops the write."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from pyiceberg import types

from event_pipeline.core.commit import recovery
from event_pipeline.core.commit.other_engines import rows_taken_out
from event_pipeline.core.repair.replay_runner import replay
from event_pipeline.core.views import tables
from event_pipeline.errors import PipelineError
from event_pipeline.iceberg import data_files
from event_pipeline.iceberg.errors import OutOfStep
from event_pipeline.ledger import files
from event_pipeline.ledger.file_record import State
from event_pipeline.ops.maintain.tables import maintain
from event_pipeline.ops.verify import repair as verify_repair
from event_pipeline.ops.verify import runner
from event_pipeline.plans.mapping import Fix
from event_pipeline.schema.changes import DropColumn
from event_pipeline.schema.names import quarantine_table
from event_pipeline_tests.core.changes.test_streams import read, told
from event_pipeline_tests.core.repair.forget.test_forget import marked, traces
from event_pipeline_tests.faults.scenarios import with_bad_row
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.other_engine import read_with_duckdb
from event_pipeline_tests.other_writer import OtherWriter
from event_pipeline_tests.release import written_by_release

QUARANTINE = quarantine_table(TABLE)
UPSERT = {TABLE: {"mode": "upsert", "key": ["sale_id"]}}


@pytest.fixture
def other(home):
    home.load("a.csv", sales(1, 4))
    home.load("b.csv", with_bad_row(11, 3))
    return OtherWriter(home)


def faults(home):
    return runner.verify(home.pipeline).faults


def repair(home, **options):
    return runner.repair(home.pipeline, **options).findings


def query(home, sql, as_of=None):
    return tables.connect(home.pipeline, sql, as_of).execute(sql).to_arrow_table().to_pylist()


def ids(home):
    """Once we, our SQL and another reader have agreed on them."""
    live = home.pipeline.lake.open(TABLE)
    ours = [row for batch in live.batches() for row in batch.to_pylist()]
    readings = (ours, query(home, f"FROM {TABLE}"), read_with_duckdb(live.metadata_location))
    first, *others = (sorted(row["sale_id"] for row in rows) for rows in readings)
    assert others == [first, first] and live.row_count == len(first)
    return first


def orders(first, count):
    same = {"parts": [{"sku": "a"}, {"sku": "b"}], "tag": "x"}
    rows = ({"n": n, "to": {"city": f"c{n}", "zip": f"z{n}"}} | same for n in range(first, first + count))
    return "\n".join(map(json.dumps, rows))


def swap(other, one, two):
    for old, new in ((one, "spare"), (two, one), ("spare", two)):
        other.rename(old, new)


def drop_and_add(other, name="item"):
    other.columns().delete_column(name).commit()
    other.columns().add_column(name, types.StringType()).commit()


STOPS = {
    "rename": ('renamed the column "price" to "amount"', lambda other: other.rename("price", "amount")),
    "swap": ('renamed the column "item" to "price"', lambda other: swap(other, "item", "price")),
    "lineage": ('"_file_id" to "batch"', lambda other: other.rename("_file_id", "batch")),
    "drop": ('dropped the column "item"', lambda other: other.columns().delete_column("item").commit()),
    "drop lineage": ('dropped the column "_line"', lambda other: other.columns().delete_column("_line").commit()),
    "drop and add": ('dropped the column "item"', drop_and_add),
    "retype": ("type binary", lambda other: other.columns().update_column("item", types.BinaryType()).commit()),
    "require": ('"item" required', lambda other: other.columns().update_column("item", required=True).commit()),
    "roll back": ("rolled it back", lambda other: other.roll_back(other.table.snapshots()[0].snapshot_id)),
}


@pytest.mark.parametrize("then_expire", [False, True])
@pytest.mark.parametrize(("said", "change"), STOPS.values(), ids=STOPS)
def test_the_write_stops_until_verify_has_undone_it(home, other, said, change, then_expire):
    before, names = home.rows(), other.table.schema().column_names
    change(other)
    if then_expire:
        other.expire()

    with pytest.raises(OutOfStep, match=f"{said}.*verify {TABLE} --repair"):
        home.send("c.csv", sales(21, 2))

    assert "another engine" in faults(home)[0].cause
    assert repair(home) == []
    assert (home.rows()[:-2], home.column("price")[-2:]) == (before, [Decimal("21.25"), Decimal("22.25")])
    assert other.table.schema().column_names == names


def test_a_rename_is_undone_by_id_with_no_row_written(home, other):
    other.update("sale_id = 2", price=Decimal("9.99"))
    other.rename("price", "amount")
    snapshot = other.table.metadata.current_snapshot_id

    assert repair(home) == []
    assert (other.table.metadata.current_snapshot_id, home.column("price")[1]) == (snapshot, Decimal("9.99"))
    home.approve(home.rename(TABLE, "price", "amount"))
    home.load("c.csv", sales(21, 1))
    assert None not in home.column("amount")


def test_a_column_that_took_the_name_of_ours_keeps_its_values(home, other):
    before = home.column("item")
    drop_and_add(other)
    other.update("sale_id = 2", item="theirs")

    assert repair(home) == []
    assert (home.column("item"), home.column("item_2")[:3]) == (before, [None, "theirs", None])


@pytest.mark.parametrize(
    "change",
    [
        lambda other: other.rename("to.city", "town"),
        lambda other: other.rename("parts.element.sku", "code"),
        lambda other: other.columns().delete_column("to.zip").commit(),
    ],
)
def test_nested_fields_are_found_by_id(home, change):
    home.load("a.jsonl", orders(1, 3))
    before = home.rows()
    change(OtherWriter(home))

    with pytest.raises(OutOfStep):
        home.send("b.jsonl", orders(4, 1))

    assert repair(home) == []
    assert (home.rows()[:3], home.column("to")[3]) == (before, {"city": "c4", "zip": "z4"})


@pytest.mark.parametrize(
    "change",
    [
        lambda other: swap(other, "raw", "reason"),
        lambda other: other.columns().delete_column("raw").commit(),
        lambda other: other.roll_back(other.table.snapshots()[0].snapshot_id),
    ],
)
def test_the_quarantine_is_guarded_too(home, other, change):
    home.load("c.csv", with_bad_row(21, 3))
    before = home.quarantined()
    change(OtherWriter(home, QUARANTINE))

    with pytest.raises(OutOfStep, match=QUARANTINE):
        home.send("d.csv", sales(31, 3))

    assert repair(home) == []
    assert home.quarantined() == before and 31 in home.column("sale_id")


def test_a_rollback_is_seen_under_later_commits_and_after_expiry(home, other):
    with_both = other.table.metadata.current_snapshot_id
    home.approve(home.unload(1))
    expected = ids(home)
    other.roll_back(with_both)
    other.insert(sale_id=99)
    for _ in range(2):
        with pytest.raises(OutOfStep, match="rolled it back"):
            recovery.recover(home.pipeline.ledger, home.pipeline.lake, TABLE)
        other.expire()

    assert repair(home) == []
    assert ids(home) == [*expected, 99]


def test_a_repair_that_is_cut_short_is_taken_up_again(home, other, monkeypatch):
    before = home.rows()
    other.columns().delete_column("item").commit()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(verify_repair, "begin_write", lambda *_: 1 / 0)
        repair(home)

    assert [fault.kind for fault in faults(home)] == ["unfinished"]
    assert (repair(home), home.rows()) == ([], before)


def test_a_lost_row_key_is_rebuilt_only_when_told(home, other):
    before = home.rows()
    other.columns().delete_column("_row_key").commit()

    assert "--trust-ledger" in repair(home)[0].next_step
    assert (repair(home, table=TABLE, trust_ledger=True), home.rows()) == ([], before)


HARMLESS = {
    "added": lambda other: other.columns().add_column("note", types.StringType()).commit(),
    "moved": lambda other: other.columns().move_first("price").move_first("_line").commit(),
    "widened": lambda other: other.columns().update_column("price", types.DecimalType(30, 2)).commit(),
    "property": lambda other: other.table.transaction().set_properties(owner="them").commit_transaction(),
    "compacted": OtherWriter.compact,
    "compacted and expired": lambda other: (other.compact(), other.expire()),
    "inserted": lambda other: other.insert(sale_id=99),
}


@pytest.mark.parametrize("change", HARMLESS.values(), ids=HARMLESS)
def test_harmless_changes_are_followed(home, other, change):
    change(other)
    theirs, fields = other.rows(), [field for field in other.table.schema().fields if field.name != "item"]

    assert home.send("a again.csv", sales(1, 4)).status == "duplicate"
    home.load("c.csv", sales(21, 2, ",courier", ",Swift"))
    home.approve(home.retire(TABLE, "item"))

    assert [done.fault for done in maintain(home.pipeline)] == [None, None] and faults(home) == []
    assert [field for field in other.table.schema().fields if field.name != "courier"] == fields
    assert [row["price"] for row in other.rows()] == [*(r["price"] for r in theirs), Decimal("21.25"), Decimal("22.25")]


def test_no_data_file_is_read_when_nobody_else_has_written(home, other, monkeypatch):
    with home.pipeline.ledger.read() as db:
        loaded = files.find(db, state=State.LOADED)
    monkeypatch.setattr(data_files, "stored_batches", None)
    monkeypatch.setattr("pyiceberg.table.snapshots.Snapshot.manifests", None)

    recovery.recover(home.pipeline.ledger, home.pipeline.lake, TABLE)
    assert rows_taken_out(home.pipeline, loaded) == {}


@pytest.mark.parametrize("settings", [{}, UPSERT])
def test_added_columns_of_any_type_keep_their_values(home, settings):
    home.configure(tables=settings)
    home.load("a.csv", sales(1, 4))
    other = OtherWriter(home)
    added = {
        "small": (types.IntegerType(), 7),
        "ratio": (types.FloatType(), 0.5),
        "raw": (types.BinaryType(), b"\xff"),
        "uid": (types.UUIDType(), UUID(int=2**127).bytes),
        "labels": (types.MapType(1, types.StringType(), 2, types.LongType(), False), [("a", 1)]),
    }
    for name, (kind, _) in added.items():
        other.columns().add_column(name, kind).commit()
    values = {name: value for name, (_, value) in added.items()}
    other.update("sale_id = 2", **values)
    read(home)

    home.load("b.csv", sales(2 if settings else 5, 1).replace(".25", ".75"))
    home.approve(home.retire(TABLE, "item"))
    maintain(home.pipeline)

    for rows in (home.rows(), query(home, f"FROM {TABLE}"), read(home, "new")):
        assert [(row["sale_id"], {name: row[name] for name in added}) for row in rows if row["small"]] == [(2, values)]
    assert read(home) and faults(home) == []


def test_added_nested_fields_keep_their_values(home):
    home.load("a.jsonl", orders(1, 3))
    other = OtherWriter(home)
    with other.columns() as change:
        change.add_column(("to", "floor"), types.IntegerType()).add_column(("parts", "kg"), types.IntegerType())
    other.columns().move_first("to.zip").commit()
    theirs = {"to": {"city": "c2", "zip": "z2", "floor": 3}, "parts": [{"sku": "a", "kg": None}, {"sku": "b", "kg": 5}]}
    other.update("n = 2", **theirs)

    home.load("b.jsonl", orders(4, 1).replace('"zip"', '"door": "d", "zip"'))
    home.approve(home.retire(TABLE, "tag"))

    assert home.column("to")[1::2] == [
        theirs["to"] | {"door": None},
        {"city": "c4", "zip": "z4", "floor": None, "door": "d"},
    ]
    assert home.column("parts")[1] == theirs["parts"] and faults(home) == []


def test_a_plan_waits_while_another_engine_has_its_new_name(home, other):
    other.columns().add_column("Courier", types.LongType()).commit()

    with pytest.raises(OutOfStep, match='added a column "courier"'):
        home.load("c.csv", sales(21, 1, ",courier", ",Swift"))

    other.rename("Courier", "courier_id")
    [receipt] = home.ingest(home.drop / "c.csv")
    assert (receipt.status, home.column("courier")[-1]) == ("loaded", "Swift")


DELETES = {
    "copy on write": lambda other, *gone: other.table.delete(f"sale_id in {(*gone, 0)}"),
    "position": lambda other, *gone: other.delete_by_position("sale_id", *gone),
    "equality": lambda other, *gone: other.delete_by_equality("sale_id", *gone),
}
deleting = pytest.mark.parametrize("delete", DELETES.values(), ids=DELETES)


@deleting
def test_deleted_rows_are_gone_for_every_reader_and_stay_gone(home, other, delete):
    read(home)
    delete(other, 2)
    assert told(read(home), "sale_id") == [("DELETE", False, 2)]
    between = datetime.now(UTC)
    delete(other, 3, 11)
    home.load("c.csv", sales(21, 1))
    assert ids(home) == [1, 4, 12, 13, 21] == sorted(row["sale_id"] for row in read(home, "new"))
    assert len(query(home, f"FROM {TABLE}", between)) == 6

    assert [done.fault for done in maintain(home.pipeline)] == [None, None]

    assert ids(home) == [1, 4, 12, 13, 21] and not home.pipeline.lake.open(TABLE).has_delete_files()
    assert told(read(home), "sale_id") == [("DELETE", False, 3), ("DELETE", False, 11), ("INSERT", False, 21)]
    assert read(home, "new") == []


@deleting
def test_an_upsert_brings_no_deleted_row_back(home, delete):
    home.configure(tables=UPSERT)
    home.load("a.csv", sales(1, 4))
    delete(OtherWriter(home), 2, 4)

    home.load("b.csv", sales(3, 2).replace(".25", ".75"))

    assert (ids(home), home.column("price")[-1]) == ([1, 3, 4], Decimal("4.75"))


def test_deletes_outlast_the_column_that_partitions_their_files(home):
    home.configure(tables={TABLE: {"partition_by": ["item"]}})
    home.load("a.csv", sales(1, 14))
    OtherWriter(home).delete_by_position("sale_id", 1)

    commit = home.pipeline.lake.begin(TABLE, [DropColumn(name="item")])

    assert not commit.commit(commit.base_marker).has_delete_files()
    assert ids(home) == list(range(2, 15))


@pytest.mark.parametrize("delete", [*DELETES.values(), lambda other, n: other.update(f"sale_id = {n}", item="theirs")])
def test_a_rebuild_does_not_undo_changes_to_rows(home, other, delete):
    delete(other, 12)
    maintain(home.pipeline)
    other.expire()
    before = home.rows()

    with pytest.raises(OutOfStep, match=r"b\.csv.*--repair"):
        home.approve(home.retire(TABLE, "sold_on"))
    with pytest.raises(OutOfStep, match=r"b\.csv"):
        replay(home.pipeline, TABLE, [Fix(source="price", old=home.quarantined()[0]["raw"].split(",")[2], new="1.00")])

    assert home.rows() == before
    home.approve(home.unload(2))
    assert ids(home) == [1, 2, 3, 4]


@deleting
def test_verify_puts_deleted_rows_back(home, other, delete):
    before = home.rows()
    delete(other, 2)
    with home.pipeline.ledger.read() as db:
        [reason] = rows_taken_out(home.pipeline, files.find(db, state=State.LOADED)).values()

    assert "taken 1 of them out" in reason and "Another engine" in faults(home)[0].next_step
    assert (repair(home), home.rows()) == ([], before)


def test_verify_overwrites_updated_values_only_when_told(home, other):
    before = home.rows()
    other.table.delete("sale_id = 2")
    other.update("sale_id = 3", item="theirs")

    assert "updated_rows" in {finding.kind for finding in repair(home)} and "theirs" in home.column("item")
    assert (repair(home, table=TABLE, trust_ledger=True), home.rows()) == ([], before)


@pytest.mark.parametrize("is_compacted", [False, True])
@pytest.mark.parametrize("kind", ["position", "equality"])
def test_forget_erases_rows_that_were_only_marked_as_deleted(home, other, kind, is_compacted):
    home.load("theirs.csv", marked(31), partner="gone")
    if is_compacted:
        maintain(home.pipeline)
    read(home)
    getattr(other, f"delete_by_{kind}")("item", *home.column("item")[-3:], "item 2")

    home.approve(home.forget("gone"))

    assert (traces(home), ids(home)) == ([], [1, 3, 4, 11, 12, 13])
    assert [row["sale_id"] for row in read(home)] == [2, None, None, None]


def test_deleted_quarantine_rows_are_not_listed(home, other):
    OtherWriter(home, QUARANTINE).delete_by_position("_file_id", 2)

    assert query(home, f"FROM {QUARANTINE}") == [] and [done.fault for done in maintain(home.pipeline)] == [None, None]
    assert (repair(home), len(home.quarantined())) == ([], 1)


def test_a_stream_follows_inserts_updates_and_a_rollback(home, other):
    start = other.table.metadata.current_snapshot_id
    read(home)
    other.insert(sale_id=98), other.insert(sale_id=99), other.update("sale_id = 1", item="theirs")
    updated = [("DELETE", True, 1), ("INSERT", True, 1)]

    assert sorted(told(read(home), "sale_id")) == sorted([*updated, ("INSERT", False, 98), ("INSERT", False, 99)])
    other.roll_back(start)
    assert sorted(told(read(home), "sale_id")) == sorted([*updated, ("DELETE", False, 98), ("DELETE", False, 99)])
    other.rename("_row_key", "id")
    with pytest.raises(PipelineError, match='renamed the column "_row_key"'):
        read(home)


@pytest.mark.parametrize("change", [None, "swap", "added", "roll back"])
def test_a_home_of_the_release_is_guarded_from_its_first_write(home, change):
    written_by_release(home, "home.load('a.csv', sales(1, 4)); home.load('b.csv', sales(11, 3))")
    before, other = home.rows(), OtherWriter(home)
    if change == "added":
        HARMLESS[change](other)
    elif change:
        STOPS[change][1](other)
        other.expire()
        with pytest.raises(OutOfStep):
            home.send("c.csv", sales(21, 1))
    assert repair(home) == []

    home.send("c.csv", sales(21, 1))

    assert [{name: row[name] for name in before[0]} for row in home.rows()[:-1]] == before
    assert ids(home)[-1] == 21 and faults(home) == []
