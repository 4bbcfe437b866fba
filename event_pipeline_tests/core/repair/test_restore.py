"""What is taken out comes back the same."""

from datetime import date
from decimal import Decimal

import pytest

from event_pipeline.core.repair import replay_runner
from event_pipeline.core.views import tables
from event_pipeline.core.views.receipts import recent_receipts
from event_pipeline.ops.verify import runner
from event_pipeline.plans.mapping import Fix
from event_pipeline_tests.homes import TABLE, priced, sales
from event_pipeline_tests.release import written_by_release

MODES = [{}, {"mode": "append"}, {"mode": "by_name"}, {"mode": "upsert", "key": ["sale_id"]}]


def of_file(home, receipt):
    assert runner.verify(home.pipeline, deep=True).findings == []
    return [row for row in home.rows() if row["_file_id"] == receipt.id]


def scale(home):
    home.approve(home.send("cents.csv", priced(500, 100)).plan, answers={"price.scale": "scale"})


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("when", ["before", "after"])
def test_restore_does_not_apply_a_later_answer_nor_undo_it(home, mode, when):
    home.configure(tables={TABLE: mode})
    home.load("big.csv", priced(0))
    small = home.load("small.csv", priced(100, count=3))
    before = of_file(home, small)
    for step in (scale, lambda home: home.approve(home.unload(small)))[:: 1 if when == "before" else -1]:
        step(home)

    assert (home.restore(small)[0].status, of_file(home, small)) == ("loaded", before)
    assert of_file(home, home.load("more.csv", priced(700, 100)))[0]["price"] == Decimal("10.25")


def test_restore_keeps_the_files_own_date_order(home):
    [first] = home.approve(home.send("a.csv", "id,day\n1,03/04/2025\n").plan, answers={"day": "dmy"})
    home.approve(home.unload(first))
    home.approve(home.send("b.csv", "id,day\n2,03/24/2025\n").plan, answers={"day": "mdy"})

    home.restore(first)

    assert home.column("day") == [date(2025, 4, 3), date(2025, 3, 24)]


REPAIRS = {
    "rename": lambda home: home.rename(TABLE, "price", "amount"),
    "retire": lambda home: home.retire(TABLE, "item"),
    "merge": lambda home: home.merge(TABLE, "price", into="fee"),
    "skip": lambda home: home.remap(TABLE, "acme", skip=["item"]),
    "move": lambda home: home.remap(TABLE, "acme", new={"price": "amount"}),
    "transform": lambda home: home.remap(TABLE, "acme", transforms={"price": "multiply 2"}),
    "split": lambda home: home.remap(TABLE, "acme", transforms={"item": "split ' ' word number"}),
}


@pytest.mark.parametrize("kind", REPAIRS)
@pytest.mark.parametrize("is_undone", [False, True])
def test_a_restored_file_has_had_the_repairs_that_it_missed(home, kind, is_undone):
    stays, goes = home.load("a.csv", sales(1, 5)), home.load("b.csv", sales(351, 5))
    home.approve(home.send("c.csv", sales(20, 5).replace("price", "fee", 1), partner="beta").plan, new=["fee"])
    home.approve(home.unload(goes))
    home.approve(REPAIRS[kind](home))
    if is_undone:
        home.approve(home.rollback(TABLE, to=3))

    receipt = home.restore(goes)[0]

    def values(receipt):
        rows = of_file(home, receipt)
        return [{k: v for k, v in row.items() if k[0] != "_" and k not in ("sale_id", "sold_on")} for row in rows]

    assert (receipt.status, values(goes)) == ("loaded", values(stays))


def test_a_restored_file_whose_column_has_gone_asks_for_it_under_its_name(home):
    home.load("a.csv", sales(1, 5))
    [wide] = home.approve(
        home.send("b.csv", sales(6, 5, ",van,iban", ",Swift,DE44")).plan, new={"van": "carrier"}, skip=["iban"]
    )
    home.approve(home.unload(wide))
    home.approve(home.rollback(TABLE, to=1))

    home.approve(home.restore(wide)[0].plan)

    assert (of_file(home, wide)[0]["carrier"], "iban" in home.types()) == ("Swift", False)


def mended(home, name="march.csv", extra=()):
    text = sales(101, 40, *extra).replace(",20.25,", ",TBD,")
    receipt = home.load(name, text)
    replay_runner.replay(home.pipeline, TABLE, [Fix(source="price", old="TBD", new="33.00")])
    assert len(of_file(home, receipt)) == 40
    return receipt, text


@pytest.mark.parametrize("mode", [*MODES, {"mode": "snapshot"}])
def test_a_fix_survives_unloading(home, mode):
    home.configure(tables={TABLE: mode})
    home.load("first.csv", sales(1, 30))
    receipt, _ = mended(home)
    before = of_file(home, receipt)

    home.approve(home.unload(receipt))
    home.restore(receipt)

    assert of_file(home, receipt) == before


def test_a_fix_survives_a_rollback_to_before_it_was_made(home):
    home.load("first.csv", sales(1, 30))
    receipt = home.load("march.csv", sales(101, 40).replace(",20.25,", ",TBD,"))
    home.approve(home.rename(TABLE, "price", "amount"))
    replay_runner.replay(home.pipeline, TABLE, [Fix(source="price", old="TBD", new="33.00")])

    home.approve(home.rollback(TABLE, to=1))

    assert (Decimal(33) in [row["price"] for row in of_file(home, receipt)], home.quarantined()) == (True, [])


def test_a_file_that_is_rolled_back_starts_from_its_fixes_skips_names_and_factor(home):
    home.load("first.csv", priced(0))
    home.approve(home.rename(TABLE, "sale_id", "ref"))
    text = (
        priced(100, 100)
        .replace("\n", ",Swift,DE44\n")
        .replace("Swift,DE44", "van,iban", 1)
        .replace(",1125,", ",TBD,", 1)
    )
    [receipt] = home.approve(
        home.send("b.csv", text).plan, answers={"price.scale": "scale"}, skip=["iban"], new={"van": "carrier"}
    )
    replay_runner.replay(home.pipeline, TABLE, [Fix(source="price", old="TBD", new="1125")])
    before = [(row["price"], row["carrier"]) for row in of_file(home, receipt)]

    home.approve(home.rollback(TABLE, to=1))
    assert list(home.asked(receipt)) == ["rollback"]
    home.approve(home.receipt(receipt).plan)

    assert [(row["price"], row["carrier"]) for row in of_file(home, receipt)] == before
    assert (len(before), list(home.types())) == (60, ["sale_id", "price", "carrier"])


@pytest.mark.parametrize("mode", MODES[:2])
@pytest.mark.parametrize("name", ["march.csv", "march copy.csv"])
@pytest.mark.parametrize("price", ["TBD", "33.00"])
def test_a_mended_file_that_is_saved_again_is_a_duplicate(home, mode, name, price):
    home.configure(tables={TABLE: mode})
    home.load("first.csv", sales(1, 30))
    _, text = mended(home)

    assert home.send(name, text.replace("TBD", price).replace("\n", "\r\n")).status == "duplicate"


def test_a_mended_file_does_not_come_back_beside_an_unmended_copy(home):
    home.configure(tables={TABLE: {"mode": "append"}})
    home.load("first.csv", sales(1, 30))
    receipt, text = mended(home)
    home.approve(home.unload(receipt))
    home.load("copy.csv", text.replace("\n", "\r\n"))

    assert home.restore(receipt)[0].status == "duplicate"


def fields(home):
    return [(field.name, field.field_id) for field in home.pipeline.lake.open(TABLE).iceberg.schema().fields]


@pytest.mark.parametrize(
    "renames",
    [[("item", "product")], [("item", "a"), ("a", "b")], [("item", "a"), ("price", "item"), ("a", "price")]],
    ids=["once", "twice", "swapped"],
)
def test_a_rollback_undoes_a_rename_by_a_rename(home, renames):
    home.load("a.csv", sales(1, 5))
    before = (
        fields(home),
        home.rows(),
        home.pipeline.lake.open(TABLE).data_files(),
        home.pipeline.table_state(TABLE).columns,
    )
    for old, new in renames:
        home.approve(home.rename(TABLE, old, new))

    plan_id = home.rollback(TABLE, to=1).id
    assert {change.action for change in home.stored_plan(plan_id).changes} == {"rename_column"}
    home.approve(plan_id)

    state = home.pipeline.table_state(TABLE)
    assert (fields(home), home.rows(), home.pipeline.lake.open(TABLE).data_files(), state.columns) == before
    assert (home.send("b.csv", sales(6, 5)).status, state.unfilled) == ("loaded", frozenset())


@pytest.mark.parametrize("column", ["sale_id", "price"])
@pytest.mark.parametrize("is_added_again", [False, True])
def test_a_rollback_returns_the_columns_in_their_order(home, column, is_added_again):
    home.load("a.csv", sales(1, 5))
    before = [list(row.items()) for row in home.rows()]
    home.approve(home.retire(TABLE, column))
    if is_added_again:
        home.approve(home.remap(TABLE, "acme", new=[column]))

    home.approve(home.rollback(TABLE, to=1))

    assert [list(row.items()) for row in home.rows()] == before
    assert [each.name for each in tables.table_view(home.pipeline.ledger, home.pipeline.lake, TABLE).columns] == [
        name for name, _ in before[0][:4]
    ]


def test_a_rollback_names_the_files_that_it_takes_out_and_brings_back(home):
    old = home.load("a.csv", sales(1, 5))
    home.approve(home.unload(old))
    home.rollback(TABLE, to=1)
    new = home.load("b.csv", sales(6, 3))

    notes = home.plan(home.rollback(TABLE, to=1).id).notes

    assert notes == (f"acme, {new.file}: taken out (3 rows).", f"acme, {old.file}: brought back (5 rows).")


def test_a_file_that_the_release_unloaded_comes_back_as_it_was(home):
    script = """
from event_pipeline.workflow.repairs.columns import Rename
from event_pipeline.workflow.repairs.unloading import Unload
def priced(first, spelled):
    return "sale_id,price\\n" + "".join(f"{first + n},{10 + n % 40}{spelled}\\n" for n in range(60))
home.load("a.csv", priced(0, ".25"))
home.repair(Unload(file_ids=(home.load("b.csv", priced(100, ".25")).id,)))
home.approve(home.send("c.csv", priced(200, "25")).plan, answers=["price.scale=scale"])
home.repair(Rename(column="price", new_name="amount"))
"""
    written_by_release(home, script)

    home.restore(*recent_receipts(home.pipeline.ledger, limit=1, status="rejected"))

    assert home.column("amount") == home.column("amount")[:60] * 3
