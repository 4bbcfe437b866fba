"""No row goes missing, or is emptied, unasked."""

from decimal import Decimal

import pytest

from event_pipeline.core.repair import replay_runner
from event_pipeline.ops.verify import runner
from event_pipeline.plans.mapping import Fix
from event_pipeline_tests.homes import TABLE, priced, sales, zipped

BROKEN = bytes(range(256)) * 4


def ids(home):
    assert runner.verify(home.pipeline, deep=True).findings == []
    return sorted(home.column("sale_id"))


@pytest.fixture
def snapshots(home):
    home.configure(tables={TABLE: {"mode": "snapshot"}})
    home.ingest(home.write("monday.zip", zipped(north=sales(1, 10), south=sales(11, 10))), yes=True)
    return home


@pytest.mark.parametrize("north", [sales(2, 10), sales(1, 10)], ids=["changed", "the same"])
def test_a_snapshot_with_a_broken_member_replaces_nothing_until_approved(snapshots, north):
    good, broken = snapshots.ingest(snapshots.write("tuesday.zip", zipped(north=north, south=BROKEN)), yes=True)

    assert (broken.status, ids(snapshots)) == ("failed", list(range(1, 21)))
    assert "south.csv failed" in snapshots.asked(good)["incomplete"].text
    snapshots.approve(good.plan)
    assert len(ids(snapshots)) == 10


@pytest.mark.parametrize("north", [sales(2, 10), sales(2, 10, ",colour", ",red")], ids=["plain", "with DDL of its own"])
def test_a_snapshot_loads_whole_once_its_last_member_is_approved(snapshots, north):
    first, south = snapshots.ingest(
        snapshots.write("t.zip", zipped(north=north, south=sales(12, 10, ",van", ",Swift")))
    )
    if "colour" in north:
        snapshots.approve(first.plan)
    assert ids(snapshots) == list(range(1, 21))

    snapshots.approve(snapshots.receipt(south).plan)

    assert (ids(snapshots), snapshots.pending()) == (list(range(2, 22)), [])


def test_yes_takes_a_snapshot_whose_members_need_different_plans(snapshots):
    members = {"north": sales(2, 10, ",colour", ",red"), "south": sales(12, 10, ",van", ",Swift")}

    snapshots.ingest(snapshots.write("tuesday.zip", zipped(**members)), yes=True)

    assert (ids(snapshots), snapshots.pending()) == (list(range(2, 22)), [])


def test_a_member_that_never_loads_is_not_missed(home):
    home.configure(tables={TABLE: {"mode": "snapshot"}})
    home.ingest(home.write("1.zip", zipped(rows=sales(1, 10), logo=BROKEN)), yes=True)

    home.ingest(home.write("2.zip", zipped(rows=sales(2, 10), logo=BROKEN)))

    assert ids(home) == list(range(2, 12))


def test_an_empty_member_of_a_full_snapshot_asks_nothing(snapshots):
    snapshots.ingest(snapshots.write("tuesday.zip", zipped(north=sales(2, 20), south=sales(1, 0))))

    assert ids(snapshots) == list(range(2, 22))


def test_a_snapshot_that_lacks_a_member_of_the_last_asks(snapshots):
    [held] = snapshots.ingest(snapshots.write("tuesday.zip", zipped(north=sales(2, 12))))

    assert "it has nothing for south.csv" in snapshots.asked(held)["shrink"].text


def test_a_much_smaller_snapshot_asks_and_a_later_one_passes_it(snapshots):
    held = snapshots.send("cut.csv", sales(1, 2), yes=True)

    assert "has 2 good rows, and would replace the partner's 20 rows" in snapshots.asked(held)["shrink"].text
    assert snapshots.send("full.csv", sales(5, 15)).status == "loaded"
    snapshots.approve(held.plan)
    assert ids(snapshots) == list(range(5, 20))


def test_a_much_smaller_snapshot_loads_once_approved_whichever_member_is_asked(snapshots):
    members = {"north": sales(1, 2), "south": sales(11, 2).replace(",sold_on", ",Sold On")}
    _, south = snapshots.ingest(snapshots.write("tuesday.zip", zipped(**members)))

    snapshots.approve(south.plan)

    assert (ids(snapshots), snapshots.pending()) == ([1, 2, 11, 12], [])


def test_a_much_smaller_snapshot_does_not_pass_over_a_full_one_of_its_batch(home):
    home.configure(tables={TABLE: {"mode": "snapshot"}})

    _, cut = home.ingest(home.write("1.csv", sales(1, 100)), home.write("2.csv", sales(1, 2)), yes=True)

    assert (len(ids(home)), list(home.asked(cut))) == (100, ["shrink"])


@pytest.fixture
def upserts(home):
    home.configure(tables={TABLE: {"mode": "upsert", "key": ["sale_id"]}})
    home.load("first.csv", sales(1, 30))
    return home


def without_item(first, count):
    return "sale_id,price,sold_on\n" + "".join(f"{n},{n % 50}.25,2025-03-14\n" for n in range(first, first + count))


def test_an_upsert_that_lacks_a_column_asks_only_where_it_would_empty_it(upserts):
    upserts.load("new keys.csv", without_item(31, 5))

    held = upserts.send("old keys.csv", without_item(28, 5), yes=True)

    assert "overwriting 3 rows" in upserts.asked(held)["item.absent"].text
    assert upserts.column("item").count(None) == 5
    upserts.approve(held.plan, answers={"item.absent": "clear"})
    assert upserts.send("more.csv", without_item(1, 2)).status == "loaded"
    assert upserts.column("item").count(None) == 10


def test_it_asks_too_when_the_values_come_in_the_same_commit(upserts):
    upserts.load("layout.csv", without_item(31, 2))

    full, part = upserts.ingest(upserts.write("1.csv", sales(40, 5)), upserts.write("2.csv", without_item(40, 5)))

    assert (full.status, list(upserts.asked(part))) == ("loaded", ["item.absent"])


@pytest.mark.parametrize("where", ["an earlier file", "an earlier line"])
def test_a_replay_that_would_overwrite_a_loaded_row_needs_a_plan(upserts, where):
    key = 7 if where == "an earlier file" else 35
    upserts.load("later.csv", sales(31, 10) + f"{key},cup,TBD,2025-03-14\n")
    before = upserts.rows()

    replayed = replay_runner.replay(upserts.pipeline, TABLE, [Fix(source="price", old="TBD", new="")])

    assert (upserts.rows(), upserts.pending()) == (before, [replayed.plan_id])
    assert "line 12 would take the place" in upserts.plan(replayed.plan_id).notes[0]
    upserts.approve(replayed.plan_id)
    assert [row["price"] for row in upserts.rows() if row["sale_id"] == key] == [None]
    upserts.approve(upserts.rollback(TABLE, to=1))
    assert upserts.rows() == before


def test_a_replay_that_only_adds_keys_needs_none(upserts):
    upserts.load("later.csv", sales(21, 20) + "50,cup,TBD,2025-03-14\n")

    replayed = replay_runner.replay(upserts.pipeline, TABLE, [Fix(source="price", old="TBD", new="1")])

    assert (replayed.plan_id, ids(upserts)[-1]) == (None, 50)


@pytest.mark.both_ledgers
@pytest.mark.parametrize("mode", [{}, {"mode": "append"}, {"mode": "snapshot"}, {"mode": "upsert", "key": ["sale_id"]}])
def test_a_duplicate_waits_once_its_original_is_unloaded(home, mode):
    home.configure(tables={TABLE: mode})
    original = home.load("jan.csv", sales(101, 20))
    home.send("jan.csv", sales(101, 20))
    copies = [home.send(name, sales(101, 20)) for name in ("feb.csv", "feb.csv", "february.csv")]

    home.approve(home.unload(original))

    assert [home.receipt(copy).status for copy in copies] == ["duplicate", "held", "held"]
    assert "jan.csv, which has since been unloaded" in home.asked(copies[1])["original"].text
    home.approve(home.receipt(copies[2]).plan)
    assert (ids(home), home.pending()) == (list(range(101, 121)), [])


def test_a_duplicate_waits_once_other_rows_replace_its_original_and_is_read_as_that_was(home):
    home.load("jan.csv", priced(100))
    copy = home.send("feb.csv", priced(100).replace("\n", "\r\n"))
    home.approve(home.send("cents.csv", priced(200, 100)).plan, answers={"price.scale": "scale"})
    home.approve(
        home.send("jan.csv", priced(0, 100) + "100,1025\n101,1125\n102,1225\n").plan, answers={"resend": "replace_once"}
    )

    [held] = home.approve(home.receipt(copy).plan)
    home.approve(held.plan, answers={"overlap": "add_new"})

    assert ids(home) == [*range(60), *range(100, 160), *range(200, 260)]
    assert min(home.column("price")) == Decimal("10.25")


def test_a_duplicate_of_a_file_that_was_put_right_stays_one_until_that_goes_too(home):
    home.load("a.csv", sales(1, 10))
    copy = home.send("copy.csv", sales(1, 10))

    corrected = home.load("a.csv", sales(1, 10).replace("3.25", "3.75"))
    assert (home.receipt(copy).status, home.pending()) == ("duplicate", [])

    home.approve(home.unload(corrected))
    [left_out] = home.approve(home.receipt(copy).plan, answers={"original": "skip"})
    assert (left_out.status, home.rows()) == ("rejected", [])


def test_a_duplicate_waits_once_its_original_is_rolled_back_and_rejected(home):
    home.load("a.csv", sales(1, 3))
    original = home.load("b.csv", sales(4, 3, ",van", ",Swift"))
    copy = home.send("c.csv", sales(4, 3, ",van", ",Swift"))
    home.approve(home.rollback(TABLE, to=1))

    home.reject(home.receipt(original).plan, "not wanted")

    assert "original" in home.asked(copy)
