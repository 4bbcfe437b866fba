from datetime import date

import pytest

from event_pipeline.core import run
from event_pipeline.core.approve import decisions
from event_pipeline.core.gate import NotApproved
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import files, plans, transitions
from event_pipeline.ledger.file_record import State
from event_pipeline.plans.edits import Edits
from event_pipeline_tests.homes import TABLE, sales


def with_courier(first):
    return sales(first, 2, ",courier", ",Swift")


def force_release(home, decision_id=None):
    with home.pipeline.ledger.write() as db:
        held = files.find(db, state=State.HELD)
        files.save(db, [transitions.RELEASE(file, decision_id=decision_id) for file in held])


def test_loading_a_held_batch_does_nothing(home):
    held = home.send("a.csv", sales(1, 2))

    run.load(home.pipeline, held.batch)

    assert home.pipeline.lake.open(TABLE) is None


@pytest.mark.parametrize("decision", ["none", "rejection", "approval of another plan"])
def test_the_commit_checks_the_stored_decision_itself(home, decision):
    held = home.send("a.csv", sales(1, 2))
    with home.pipeline.ledger.write() as db:
        decision_id = {
            "none": None,
            "rejection": plans.decide(db, held.plan, held.plan, "rejected", "tester"),
            "approval of another plan": plans.decide(db, "other", "other", "approved", "tester"),
        }[decision]
    force_release(home, decision_id)

    with pytest.raises(NotApproved):
        run.load(home.pipeline, held.batch)
    assert home.pipeline.lake.open(TABLE) is None


def test_one_decision_covers_every_file_that_waits_on_the_plan(home):
    first, second = home.send("a.csv", sales(1, 2)), home.send("b.csv", sales(3, 2))
    assert first.plan == second.plan and first.batch != second.batch

    assert [receipt.status for receipt in home.approve(first.plan)] == ["loaded", "loaded"]
    assert home.column("sale_id") == [1, 2, 3, 4]


def test_an_edit_reaches_the_files_of_every_batch(home):
    first, _ = home.send("a.csv", sales(1, 1)), home.send("b.csv", sales(2, 1))

    home.approve(first.plan, new={"item": "product"}, skip=["price"])

    assert list(home.types()) == ["sale_id", "product", "sold_on"]
    assert home.column("product") == ["item 1", "item 2"]


def test_a_rejection_does_not_cover_a_later_file(home):
    first = home.send("a.csv", sales(1, 2))
    [turned_away] = home.reject(first.plan, "wrong month")
    later = home.send("b.csv", sales(3, 2))

    assert (turned_away.status, turned_away.reason) == ("rejected", "wrong month")
    assert (later.status, later.plan) == ("held", first.plan)
    home.approve(later.plan)
    assert home.column("sale_id") == [3, 4]


def test_a_rejected_file_comes_back_only_when_it_is_named(home):
    path = home.write("in/a.csv", sales(1, 2))
    home.reject(home.ingest(path.parent)[0].plan, "not wanted")

    assert home.ingest(path.parent, yes=True)[0].status == "rejected"
    assert home.ingest(path, yes=True)[0].status == "loaded"


def test_a_second_decision_is_refused(home):
    held = home.send("a.csv", sales(1, 2))
    home.approve(held.plan)

    with pytest.raises(decisions.NotPending, match="already approved by tester"):
        home.reject(held.plan, "not wanted")


def test_waiting_files_are_planned_again_when_the_table_moves_on(home):
    home.load("a.csv", sales(1, 5))
    courier = home.send("b.csv", with_courier(6))
    colour = home.send("c.csv", sales(8, 2, ",colour", ",red"))

    home.approve(courier.plan)

    [successor] = home.pending()
    assert successor != colour.plan
    with pytest.raises(decisions.NotPending, match=successor):
        home.approve(colour.plan)


def test_an_approval_does_not_outlive_its_table_version(home):
    home.load("a.csv", sales(1, 5))
    colour = home.send("c.csv", sales(8, 2, ",colour", ",red"))
    courier = home.send("b.csv", with_courier(6))
    for held in (colour, courier):
        decisions.approve(home.pipeline, held.plan, Edits(), "tester")

    for held in (courier, colour):
        run.load(home.pipeline, held.batch)

    assert "colour" not in home.types()
    assert len(home.pending()) == 1


def test_a_file_that_an_evolution_suits_loads_with_it(home):
    home.load("a.csv", sales(1, 20))
    first = home.send("b.csv", with_courier(21))
    home.send("c.csv", with_courier(23), partner="beta")

    assert [(receipt.partner, receipt.status) for receipt in home.approve(first.plan)] == [
        ("acme", "loaded"),
        ("beta", "loaded"),
    ]


def test_a_question_with_no_safe_answer_needs_one(home):
    held = home.send("a.csv", "ref,date\nA,03/04/2025\n", yes=True)
    [question] = home.plan(held.plan).questions
    assert (held.status, question.id, question.options, question.suggested) == ("held", "date", ("dmy", "mdy"), None)

    with pytest.raises(PipelineError, match="--answer date="):
        home.approve(held.plan)
    home.approve(held.plan, answers={"date": "mdy"})
    home.load("b.csv", "ref,date\nB,05/06/2025\n")

    assert home.column("date") == [date(2025, 3, 4), date(2025, 5, 6)]


def test_an_edit_that_needs_unseen_ddl_leads_to_another_plan(home):
    home.load("a.csv", sales(1, 5))
    held = home.send("b.csv", sales(6, 1, ",zq", ",1.23456"))

    [still_held] = home.approve(held.plan, map={"zq": "price"}, skip=["price"])

    assert (still_held.status, home.types()["price"]) == ("held", "decimal(18,2)")
    assert home.approve(still_held.plan)[0].status == "loaded"
    assert [str(price) for price in home.column("price")[-2:]] == ["5.25000", "1.23456"]


def test_a_skipped_header_stays_skipped_for_the_partner(home):
    held = home.send("a.csv", sales(1, 2, ",card", ",secret"))
    home.approve(held.plan, skip=["card"])

    home.load("b.csv", sales(3, 2, ",card,courier", ",secret,Swift"))

    assert list(home.types()) == ["sale_id", "item", "price", "sold_on", "courier"]


def test_the_reviewer_can_name_the_table(home):
    held = home.send("export.csv", "ref,weight\nA,3\n", table=None)

    [receipt] = home.approve(held.plan, table="depot.parcels")

    assert (receipt.status, home.column("weight", "depot.parcels")) == ("loaded", [3])


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"map": {"nope": "item"}}, 'no header "nope"'),
        ({"map": {"courier": "nope"}}, 'no column "nope"'),
        ({"map": {"courier": "item", "item": "item"}}, "cannot both fill item"),
        ({"new": {"courier": "_line"}}, "_line"),
        ({"new": ["courier"], "skip": ["courier"]}, "two ways"),
        ({"types": {"price": "long"}}, "does not fit long"),
        ({"answers": {"when": "dmy"}}, 'no question "when"'),
    ],
)
def test_a_mistaken_edit_changes_nothing(home, edits, message):
    home.load("a.csv", sales(1, 5))
    held = home.send("b.csv", with_courier(6))

    with pytest.raises(PipelineError, match=message):
        home.approve(held.plan, **edits)
    assert home.pending() == [held.plan]
