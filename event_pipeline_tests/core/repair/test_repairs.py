from datetime import date
from decimal import Decimal

import pytest

from event_pipeline.core.approve import decisions
from event_pipeline.core.approve.approvers import NotAllowed
from event_pipeline.core.commit import recovery
from event_pipeline.core.gate import NotApproved
from event_pipeline.core.repair import unload
from event_pipeline.core.repair.runner import apply_approved
from event_pipeline.core.run import run_batch
from event_pipeline.core.views import tables
from event_pipeline.core.views.receipts import recent_receipts
from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.commit import Commit
from event_pipeline.ledger import commits, repairs
from event_pipeline.plans.edits import Edits
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.other_engine import read_with_duckdb


def with_fee(first, count=2):
    return sales(first, count).replace("price", "fee", 1)


@pytest.fixture
def mistaken(home):
    """beta's fee was approved into price."""
    home.load("a.csv", sales(1, 3))
    home.approve(home.send("b.csv", with_fee(4), partner="beta").plan, map={"fee": "price"})
    home.write("b.csv", "gone from its source")
    return home


def all_agree(home):
    batches = {receipt.batch for receipt in recent_receipts(home.pipeline.ledger, limit=100)}
    elsewhere = read_with_duckdb(tables.table_view(home.pipeline.ledger, home.pipeline.lake, TABLE).metadata_location)
    same = sorted(elsewhere, key=lambda row: (row["_file_id"], row["_line"])) == home.rows()
    return same and not any(
        tables.reconcile(home.pipeline.ledger, home.pipeline.lake, batch).faults for batch in batches
    )


def test_remap_rebuilds_only_the_partners_rows_and_only_once_approved(mistaken):
    before = mistaken.rows()
    plan_id = mistaken.remap(TABLE, "beta", new=["fee"]).id
    assert (mistaken.rows(), mistaken.pending()) == (before, [plan_id])
    assert mistaken.plan(plan_id).preview.after[0]["fee"] == "4.25"

    mistaken.approve(plan_id)

    rows = mistaken.rows()
    assert rows[:3] == [row | {"fee": None} for row in before[:3]]
    assert [(row["price"], row["fee"], row["_plan"]) for row in rows[3:]] == [
        (None, Decimal("4.25"), plan_id),
        (None, Decimal("5.25"), plan_id),
    ]
    assert [row["_row_key"] for row in rows] == [row["_row_key"] for row in before]
    assert mistaken.send("c.csv", with_fee(6), partner="beta").mapping["fee"] == "fee"
    assert mistaken.pending() == [] and all_agree(mistaken)


def test_remap_covers_every_layout_and_files_that_load_before_its_approval(mistaken):
    mistaken.load("c.csv", with_fee(6).replace("\n", ",x\n"), partner="beta")
    plan_id = mistaken.remap(TABLE, "beta", new=["fee"]).id
    mistaken.load("d.csv", with_fee(8), partner="beta")

    mistaken.approve(plan_id)

    assert [int(fee) for fee in mistaken.column("fee")[3:]] == [4, 5, 6, 7, 8, 9]


def test_remap_fills_the_history_of_a_skipped_header(home):
    home.approve(home.send("a.csv", sales(1, 2)).plan, skip=["price"])

    home.approve(home.remap(TABLE, "acme", new=["price"]))

    assert home.column("price") == [Decimal("1.25"), Decimal("2.25")]


@pytest.mark.parametrize("header", ["day", "Day"])
def test_remap_puts_a_wrong_answer_right(home, header):
    home.approve(home.send("a.csv", "ref,day\nA,03/04/2025\n").plan, answers={"day": "dmy"})

    home.approve(home.remap(TABLE, "acme", answers={header: "mdy"}))
    home.load("b.csv", "ref,day\nB,05/06/2025\n")

    assert home.column("day") == [date(2025, 3, 4), date(2025, 5, 6)]


@pytest.mark.parametrize(("asked", "cause"), [("Day", "values settle it"), ("date", 'no header "date".*ref, day')])
def test_remap_says_why_an_answer_has_no_question(home, asked, cause):
    home.load("a.csv", "ref,day\nA,23/04/2025\n")
    with pytest.raises(PipelineError, match=cause):
        home.remap(TABLE, "acme", answers={asked: "mdy"})


def test_remap_adds_a_transform_and_widens_the_column_for_it(mistaken):
    mistaken.approve(mistaken.remap(TABLE, "beta", transforms={"fee": "divide 100"}))

    assert mistaken.column("price")[2:4] == [Decimal("3.25"), Decimal("0.0425")]
    assert all_agree(mistaken)


def test_remap_swaps_two_headers(home):
    home.load("a.csv", "low,high\n9,1\n")

    home.approve(home.remap(TABLE, "acme", map={"low": "high", "high": "low"}))

    assert (home.column("low"), home.column("high")) == ([1], [9])


@pytest.mark.parametrize(
    ("edits", "message"),
    [({"map": {"fee": "price"}}, "nothing to repair"), ({"map": {"fee": "item"}}, "cannot both fill")],
)
def test_a_remap_that_makes_no_sense_is_refused(mistaken, edits, message):
    with pytest.raises(PipelineError, match=message):
        mistaken.remap(TABLE, "beta", **edits)


def test_rollback_returns_schema_mappings_and_rows_and_later_files_wait(home):
    home.load("a.csv", sales(1, 3))
    home.load("b.csv", sales(4, 1))
    before = home.rows()
    home.load("c.csv", sales(5, 1, ",courier", ",Swift").replace(".25", ".125"))
    home.load("d.csv", sales(6, 1))

    receipts = home.approve(home.rollback(TABLE, to=1))

    assert (home.rows(), tables.table_view(home.pipeline.ledger, home.pipeline.lake, TABLE).version) == (before, 3)
    assert [receipt.status for receipt in receipts if receipt.file.endswith(("c.csv", "d.csv"))] == ["held", "held"]
    assert home.ingest(home.drop / "d.csv", yes=True)[0].status == "held"
    while home.pending():
        home.approve(home.pending()[0])
    assert home.column("sale_id") == [1, 2, 3, 4, 5, 6] and all_agree(home)


def test_rollback_brings_back_a_replaced_file_and_forgets_answers(home):
    home.load("a.csv", "ref,day\nA,2025-01-01\nB,2025-01-02\nC,2025-01-03\n")
    before = home.rows()
    held = home.send("a.csv", "ref,day,note\nA,03/04/2025,x\n")
    home.approve(held.plan, answers={"day": "dmy", "resend": "replace"})

    home.approve(home.rollback(TABLE, to=1))

    assert home.rows() == before
    assert {question.kind for question in home.plan(home.pending()[0]).questions} == {
        "date_order",
        "resend",
        "rollback",
    }


REQUESTS = {
    "remap": lambda home: home.remap(TABLE, "beta", new=["fee"]),
    "rename": lambda home: home.rename(TABLE, "price", "amount"),
    "retire": lambda home: home.retire(TABLE, "item"),
    "unload": lambda home: home.unload(2),
}


@pytest.mark.parametrize("kind", REQUESTS)
def test_rollback_undoes_any_repair(mistaken, kind):
    before = mistaken.rows()
    mistaken.approve(REQUESTS[kind](mistaken))
    assert mistaken.rows() != before

    mistaken.approve(mistaken.rollback(TABLE, to=1))

    assert mistaken.rows() == before and all_agree(mistaken)
    assert mistaken.send("c.csv", with_fee(6), partner="beta").mapping["fee"] == "price"


def test_rename_keeps_the_rows_and_the_old_name_as_an_alias(mistaken):
    files_before = mistaken.pipeline.lake.open(TABLE).data_files()

    mistaken.approve(mistaken.rename(TABLE, "price", "amount"))

    assert mistaken.pipeline.lake.open(TABLE).data_files() == files_before
    [field] = [field for field in tables.current_avro(mistaken.pipeline, TABLE)["fields"] if field["name"] == "amount"]
    assert set(field["aliases"]) == {"price", "fee"}
    mistaken.load("c.csv", sales(6, 1).replace(".25", ".125"))
    assert [int(amount) for amount in mistaken.column("amount")] == [1, 2, 3, 4, 5, 6] and all_agree(mistaken)


def test_merge_moves_values_and_headers(home):
    home.load("a.csv", sales(1, 2))
    home.approve(home.send("b.csv", with_fee(3).replace(".25", ".125"), partner="beta").plan, new=["fee"])

    home.approve(home.merge(TABLE, "fee", into="price"))

    assert "fee" not in home.types()
    assert home.column("price") == [Decimal("1.25"), Decimal("2.25"), Decimal("3.125"), Decimal("4.125")]
    assert home.send("c.csv", with_fee(5), partner="beta").mapping["fee"] == "price"


def test_columns_of_one_file_cannot_be_merged(mistaken):
    with pytest.raises(PipelineError, match="cannot both fill"):
        mistaken.merge(TABLE, "sale_id", into="item")


def test_a_retired_column_stays_out_until_it_is_remapped(home):
    home.load("a.csv", sales(1, 1))
    home.approve(home.retire(TABLE, "item"))
    assert home.send("b.csv", sales(2, 1)).status == "loaded" and "item" not in home.types()

    home.approve(home.remap(TABLE, "acme", new=["item"]))

    assert home.column("item") == ["item 1", "item 2"]


def test_an_unloaded_file_does_not_come_back_until_it_is_restored(home):
    home.load("a.csv", sales(1, 2))
    receipt = home.load("b.csv", sales(3, 2) + "5,cup,TBD,2025-04-01\n")
    content = (home.drop / "b.csv").read_text()

    home.approve(home.unload(receipt))

    assert [home.send(name, content, yes=True).status for name in ("b.csv", "copy.csv")] == ["rejected"] * 2
    assert home.send("moved.csv", content, partner="done", yes=True).status == "held"
    assert (home.column("sale_id"), home.quarantined()) == ([1, 2], [])
    [again] = unload.restore(home.pipeline.ledger, "b.csv", "tester")
    run_batch(home.pipeline, again.batch)
    assert home.column("sale_id") == [1, 2, 3, 4]


def test_unloading_an_upsert_brings_back_the_rows_it_overwrote(home):
    home.configure(tables={TABLE: {"mode": "upsert", "key": ["ref"]}})
    home.load("1.csv", "ref,count\nA,1\nB,1\n")
    before = home.rows()
    receipt = home.load("2.csv", "ref,count\nA,2\nC,2\n")

    home.approve(home.unload(receipt))

    assert home.rows() == before and all_agree(home)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("kind", REQUESTS)
@pytest.mark.parametrize(("owner", "step"), [(Commit, "commit"), (recovery, "_commit_quarantine"), (commits, "finish")])
def test_a_repair_that_is_killed_is_finished_by_the_next_run(mistaken, monkeypatch, kind, owner, step):
    before, plan_id = mistaken.rows(), REQUESTS[kind](mistaken).id

    def die(*_):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, step, die)
        mistaken.approve(plan_id)
    apply_approved(mistaken.pipeline)

    assert len(mistaken.rows()) == (3 if kind == "unload" else 5) and mistaken.rows() != before
    assert (tables.table_view(mistaken.pipeline.ledger, mistaken.pipeline.lake, TABLE).version, mistaken.pending()) == (
        2,
        [],
    )


def test_a_repair_passes_the_same_gate(mistaken):
    plan_id = mistaken.retire(TABLE, "item").id
    with mistaken.pipeline.ledger.write() as db:
        repairs.move(db, plan_id, "open", "approved")

    with pytest.raises(NotApproved):
        apply_approved(mistaken.pipeline)
    assert "item" in mistaken.types()


def test_a_repair_is_planned_afresh_when_its_table_moves_on(mistaken):
    plan_id = mistaken.retire(TABLE, "item").id
    mistaken.load("c.csv", sales(6, 1, ",courier", ",Swift"))

    [successor] = mistaken.pending()
    with pytest.raises(decisions.NotPending, match=successor):
        mistaken.approve(plan_id)
    mistaken.reject(successor, "not wanted")
    assert (mistaken.pending(), "item" in mistaken.types()) == ([], True)


def test_only_a_listed_and_signed_in_approver_decides(home):
    home.configure(tables={TABLE: {"approvers": ["ada"]}})
    held = home.send("a.csv", sales(1, 2), yes=True)

    for by, is_signed_in in (("bo", True), ("ada", False)):
        with pytest.raises(NotAllowed):
            decisions.approve(home.pipeline, held.plan, Edits(), by, is_signed_in=is_signed_in)
    elsewhere = home.send("b.csv", sales(3, 2), table="shop.other")
    with pytest.raises(NotAllowed):
        home.approve(elsewhere.plan, table=TABLE)

    assert decisions.approve(home.pipeline, held.plan, Edits(), "ada").file_ids == [held.id]
