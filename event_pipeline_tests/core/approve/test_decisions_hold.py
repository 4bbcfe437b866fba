"""A decision follows its file, reaches the plans that wait, and is recorded under the right name."""

from datetime import date

import pytest

from event_pipeline.core import ingest
from event_pipeline.core.approve import decisions
from event_pipeline.core.views import lineage
from event_pipeline.plans.edits import Edits, parse_edits
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.release import written_by_release


@pytest.fixture
def shop(home):
    home.approve(home.send("first.csv", sales(1, 30)).plan, by="founder")
    return home


def with_iban(first, more="", cells=""):
    return sales(first, 5, f",iban,grade{more}", f",DE4450,A{cells}")


def decide_only(home, receipt, **edits):
    """Approved, and not loaded yet."""
    return decisions.approve(home.pipeline, receipt.plan, parse_edits(home.stored_plan(receipt.plan), **edits), "bob")


def finish(home, decided):
    ingest.carry_out(home.pipeline, decided)


def of_file(home, receipt, column):
    return {row.get(column) for row in home.rows() if row["_file_id"] == receipt.id}


def test_a_skip_outlives_an_edit_that_no_longer_applies(shop):
    ann, bob = shop.send("ann.csv", with_iban(101), partner="ann"), shop.send("bob.csv", with_iban(201), partner="bob")
    decided = decide_only(shop, bob, skips=["iban"], news=["grade=quality"])
    shop.approve(ann.plan, new={"grade": "quality"})
    finish(shop, decided)

    assert "already has a column quality" in shop.asked(bob)["grade.lapsed"].text
    assert shop.ingest(shop.drop / "bob.csv", partner="bob", yes=True)[0].status == "held"
    shop.approve(shop.receipt(bob).plan, map={"grade": "quality"})
    assert (of_file(shop, bob, "iban"), of_file(shop, bob, "quality")) == ({None}, {"A"})


@pytest.mark.parametrize("repair", ["rename", "retire"])
def test_an_edit_follows_a_renamed_column_and_asks_about_a_retired_one(shop, repair):
    held = shop.send("b.csv", with_iban(101).replace("item,", "zz,", 1), partner="bob")
    decided = decide_only(shop, held, maps=["zz=item"], skips=["iban", "grade"])
    plan = shop.rename(TABLE, "item", "product") if repair == "rename" else shop.retire(TABLE, "item")
    decisions.approve(shop.pipeline, plan.id, Edits(), "ann")
    finish(shop, decided)

    if repair == "rename":
        assert shop.receipt(held).mapping["zz"] == "product"
    else:
        assert list(shop.asked(held)) == ["zz.lapsed"]
    assert shop.receipt(held).mapping["iban"] is None


def test_a_type_that_loaded_values_do_not_fit_holds_the_file(shop):
    held = shop.send("b.csv", sales(101, 5, ",van", ",Swift").replace("item ", ""))

    [held] = shop.approve(held.plan, types={"item": "long"}, skip=["van"])

    assert "would lose a value" in shop.asked(held)["item.lapsed"].text
    assert shop.types()["item"] == "text"


def test_a_skip_on_a_plan_that_raises_more_reaches_the_partners_next_file(shop):
    held = shop.send("a.csv", with_iban(101, ",zq", ",1.23456"))
    shop.approve(held.plan, skip=["iban", "price"], map={"zq": "price"})

    other = shop.load("b.csv", with_iban(201))

    assert (other.mapping["iban"], "iban" in shop.types()) == (None, False)


def test_a_skip_outlives_a_rollback_whatever_loads_meanwhile(shop):
    [first] = shop.approve(shop.send("a.csv", with_iban(101)).plan, skip=["iban"])
    shop.approve(shop.rollback(TABLE, to=1))
    later = shop.send("b.csv", with_iban(201))
    assert later.mapping["iban"] is None

    shop.approve(later.plan, new=["iban"])
    shop.approve(shop.receipt(first).plan)

    assert (of_file(shop, first, "iban"), of_file(shop, later, "iban")) == ({None}, {"DE4450"})


def test_an_edit_that_a_later_decision_contradicts_holds_the_file(shop):
    first = shop.send("a.csv", with_iban(101, ",zq", ",1.23456"))
    shop.approve(first.plan, skip=["iban", "price"], map={"zq": "price"})
    second = shop.send("b.csv", with_iban(201, ",zq", ",1.23456") + "300,cup,1,2025-03-14,DE4450,A,x\n" * 2)
    shop.approve(second.plan, new=["iban", "zq"], map={"price": "price"})

    assert "iban.overtaken" in shop.asked(first)
    shop.approve(shop.receipt(first).plan)
    assert (of_file(shop, first, "iban"), of_file(shop, second, "iban")) == ({None}, {"DE4450"})


def test_files_of_several_batches_share_a_named_column_without_a_further_question(shop):
    first, second = shop.send("a.csv", with_iban(101)), shop.send("b.csv", with_iban(201))

    shop.approve(first.plan, skip=["iban"], new={"grade": "quality"})

    assert (shop.pending(), of_file(shop, second, "quality")) == ([], {"A"})


@pytest.mark.parametrize("partner", ["beta", "gamma"])
def test_a_correction_without_ddl_reaches_every_waiting_plan(shop, partner):
    shop.load("wide.csv", sales(31, 30, ",deposit", ",1.50"))

    def unit_price(first, header):
        return sales(first, 30, f",{header}", ",x").replace("price", "prices", 1)

    first = shop.send("a.csv", unit_price(101, "van"), partner="beta")
    other = shop.send("b.csv", unit_price(201, "colour"), partner=partner)
    assert other.mapping["prices"] == "price"

    shop.approve(first.plan, map={"prices": "deposit"}, skip=["van"])

    assert shop.receipt(other).mapping["prices"] != "price"


def test_an_answer_reaches_the_partners_plan_for_another_table(home):
    first = home.send("a.csv", "ref,day\nA,03/04/2025\n")
    other = home.send("b.csv", "code,due\nB,05/06/2025\n", table="shop.other")

    home.approve(first.plan, answers={"day": "dmy"})
    home.approve(home.receipt(other).plan)

    assert home.column("due", "shop.other") == [date(2025, 6, 5)]


def names(home, receipt):
    origin = lineage.origin_of(home.pipeline.ledger, receipt.id)
    roles = {
        "own": origin.decisions,
        "layout": origin.layout_decisions,
        "freed": [origin.freed_by] * bool(origin.freed_by),
        "corrected": origin.corrections,
    }
    return {role: [each.decided_by for each in found] for role, found in roles.items() if found}


@pytest.mark.both_ledgers
def test_a_trace_names_who_let_the_file_in_through_every_repair(home):
    [first] = home.approve(home.send("a.csv", sales(1, 30)).plan, by="ada")
    home.approve(home.retire(TABLE, "item"), by="retirer")
    home.approve(home.rename(TABLE, "price", "amount"), by="renamer")
    second = home.load("b.csv", sales(31, 30))
    assert (names(home, first), names(home, second)) == ({"own": ["ada"]}, {"layout": ["ada"]})

    home.approve(home.remap(TABLE, "acme", new={"sold_on": "day"}), by="remapper")
    assert names(home, first) == {"own": ["ada"], "corrected": ["remapper"]}
    assert names(home, home.load("c.csv", sales(61, 30))) == {"layout": ["ada"], "corrected": ["remapper"]}

    home.approve(home.rollback(TABLE, to=3), by="undoer")
    assert (names(home, first), names(home, second)) == ({"own": ["ada"]}, {"layout": ["ada"]})


def test_files_released_by_one_approval_name_it(shop):
    sent = [shop.send(f"{n}.csv", sales(100 * n, 5, ",van", ",Swift"), partner=p) for n, p in enumerate("aab", 1)]

    shop.approve(sent[0].plan, by="ada")

    assert [names(shop, each) for each in sent] == [{"own": ["ada"]}, {"own": ["ada"]}, {"freed": ["ada"]}]


def test_an_answer_about_one_file_is_not_pinned_on_later_ones(shop):
    [answered] = shop.approve(shop.send("b.csv", sales(21, 20)).plan, answers={"overlap": "add_new_once"}, by="bob")

    assert names(shop, answered) == {"own": ["bob"], "layout": ["founder"]}
    assert names(shop, shop.load("c.csv", sales(41, 20))) == {"layout": ["founder"]}


def test_a_plan_that_only_made_a_file_wait_afresh_is_not_said_to_have_released_it(shop):
    held = shop.send("b.csv", sales(21, 20))
    shop.approve(shop.send("c.csv", with_iban(101), partner="beta").plan, by="ada")

    shop.approve(shop.receipt(held).plan, answers={"overlap": "add_new"}, by="bob")

    assert names(shop, held) == {"own": ["bob"], "layout": ["founder"]}


def test_edits_that_led_to_a_further_plan_are_on_record(shop):
    held = shop.send("b.csv", sales(106, 1, ",zq", ",1.23456"))
    [held] = shop.approve(held.plan, map={"zq": "price"}, skip=["price"], by="ada")
    shop.approve(held.plan, by="bob")

    found = lineage.origin_of(shop.pipeline.ledger, held.id).decisions
    assert [(each.verdict, each.decided_by) for each in found] == [("edited", "ada"), ("approved", "bob")]


def test_the_releases_decisions_and_waiting_edits_carry_over(home):
    script = """
home.approve(home.send("a.csv", sales(1, 5)).plan)
held = home.send("b.csv", sales(6, 1, ",zq,iban", ",1.23456,DE44"))
home.approve(held.plan, maps=["zq=price"], skips=["price", "iban"])
"""
    written_by_release(home, script)

    [loaded] = home.approve(*home.pending())

    assert (loaded.status, loaded.mapping["iban"]) == ("loaded", None)
    assert lineage.origin_of(home.pipeline.ledger, 1).decisions[0].decided_by == "tester"
