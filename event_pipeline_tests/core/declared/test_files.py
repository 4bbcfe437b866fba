from decimal import Decimal

import pytest

from event_pipeline import PipelineError
from event_pipeline.core.plan import planner
from event_pipeline_tests.core.declared.payments import (
    HEADER,
    INTENT,
    TABLE,
    declare,
    load,
    payment,
    payments,
    reasons,
    send,
    verify,
)


@pytest.fixture
def declared(home):
    declare(home)
    return home


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ({"paid_on": ""}, "paid_on: it is empty (Required: yes)"),
        ({"amount": "N/A"}, "amount: it is empty (Required: yes)"),
        ({"amount": "lots"}, 'amount: "lots" is not a number'),
        ({"amount": "1000.01"}, 'amount: "1000.01" is out of range (Range: -1000 to 1000)'),
        ({"amount": "1.234"}, 'amount: "1.234" has more digits than decimal(18,2) keeps'),
        (
            {"paid_on": "2025-03-14 10:30"},
            'paid_on: "2025-03-14 10:30" has a time or an offset, which a date does not keep',
        ),
        ({"kind": "gift"}, 'kind: "gift" is not an allowed value (Values: invoice, refund)'),
        ({"reference": "R1x"}, 'reference: "R1x" does not have the right form (Pattern: R[0-9]+)'),
    ],
)
@pytest.mark.parametrize("is_large", [False, True])
def test_a_row_that_breaks_a_rule_or_its_type_is_quarantined_unasked(declared, monkeypatch, cells, reason, is_large):
    load(declared, "a.csv", payments(range(30)))
    monkeypatch.setattr(planner, "WHOLE_TRIAL_BYTES", 0 if is_large else 2**20)
    receipt = send(declared, "b.csv", payments(range(100, 130), payment(7, **cells)))
    assert (receipt.status, receipt.rows.loaded, reasons(declared)) == ("loaded", 30, [reason])
    assert declared.pipeline.table_state(TABLE).version == 1
    verify(declared)


def test_an_empty_cell_breaks_no_rule_but_required(declared):
    assert load(declared, "a.csv", payments(range(9), payment(10, kind="", reference=" "))).rows.loaded == 10


def test_a_pattern_that_would_backtrack_for_ever_does_not(home):
    declare(home, INTENT.replace("R[0-9]+", "(R+[0-9]*)+"))
    assert load(home, "a.csv", payments(range(30), payment(40, reference="R" * 5000 + "!"))).rows.quarantined == 1


def test_a_file_without_a_required_field_is_held_and_cannot_be_approved_as_it_is(declared):
    receipt = send(declared, "a.csv", "payer,paid_on\nLeeds,2025-03-14\n", yes=True)
    assert receipt.status == "held"
    assert "No header fills amount" in receipt.reason
    with pytest.raises(PipelineError, match="No header fills amount"):
        declared.approve(receipt.plan)


def test_a_file_that_fills_no_field_is_held(home):
    declare(home, INTENT.replace("  Required: yes\n", ""))
    receipt = send(home, "a.csv", "zip,qux\ntrue,10:30\nfalse,11:30\n", yes=True)
    assert (receipt.status, home.rows(TABLE)) == ("held", [])


def test_other_headers_are_kept_as_text_and_a_skipped_one_is_not(declared):
    text = payments(range(3), payment(3, centre="", fund=""), header=f"{HEADER},Centre,Fund", centre="007", fund="1.50")
    receipt = send(declared, "a.csv", text)
    assert (receipt.status, receipt.mapping["Centre"]) == ("loaded", None)
    assert [each.decision for each in declared.plan(receipt.plan).columns][-2:] == ["other", "other"]
    assert declared.column("_other", TABLE) == [[("Centre", "007"), ("Fund", "1.50")]] * 3 + [None]
    assert declared.query(f"SELECT _other['Centre'] AS c FROM {TABLE} LIMIT 1").to_pylist() == [{"c": "007"}]
    declared.approve(declared.remap(TABLE, "leeds", skip=["Fund"]))
    assert declared.column("_other", TABLE)[0] == [("Centre", "007")]
    declared.approve(declared.remap(TABLE, "leeds", map={"Fund": "_other"}))
    assert declared.column("_other", TABLE)[0] == [("Centre", "007"), ("Fund", "1.50")]
    verify(declared)


@pytest.mark.parametrize("mode", ["auto", "append", "snapshot", "by_name", "upsert"])
def test_other_headers_stay_with_their_rows_in_every_mode(home, mode):
    home.configure(tables={TABLE: {"mode": mode} | ({"key": ["reference"]} if mode == "upsert" else {})})
    declare(home)
    for name, ids in (("a.csv", range(40)), ("b.csv", range(35, 80))):
        rows = [payment(n, fund=f"F{n}", supplier=name, kind="gift" if n == 37 else "invoice") for n in ids]
        load(home, name, payments((), *rows, header=f"{HEADER},Fund"))
    assert all(row["_other"] == [("Fund", "F" + row["reference"][1:])] for row in home.rows(TABLE))
    home.maintain()
    with home.changes(TABLE, "reader") as stream:
        assert sum(batch["_other"].is_valid().true_count for batch in stream.batches()) == len(home.rows(TABLE))
    verify(home)


def test_under_ask_another_header_waits_and_is_then_left_out(home):
    declare(home, INTENT.replace("## Fields", "Other headers: ask\n\n## Fields"))
    receipt = send(home, "a.csv", payments(range(3), header=f"{HEADER},Fund", fund="G"), yes=True)
    assert [(each.source, each.target) for each in home.plan(receipt.plan).unsure] == [("Fund", None)]
    assert home.approve(receipt.plan)[0].status == "loaded"
    assert list(home.types(TABLE)) == HEADER.split(",")
    assert send(home, "b.csv", payments(range(5, 9), header=f"{HEADER},Fund", fund="G")).status == "loaded"
    declare(home, INTENT + "- fund: The fund that paid.\n")
    assert home.column("fund", TABLE) == ["G"] * 7


def test_a_reviewer_may_add_a_column_or_change_a_type(declared):
    text = payments(range(5), header=f"{HEADER},Fund", amount="1.234", fund="G")
    load(declared, "a.csv", text, new=["Fund"], types={"amount": "decimal(18,3)"})
    assert {(row["fund"], row["amount"]) for row in declared.rows(TABLE)} == {("G", Decimal("1.234"))}
    with pytest.raises(PipelineError, match="rules of amount do not suit text"):
        declared.remap(TABLE, "leeds", types={"amount": "text"})


def test_a_field_is_left_empty_unasked_only_if_no_header_could_hold_it(declared):
    assert send(declared, "a.csv", "paid_on,amount\n2025-03-14,1.00\n", "york").status == "loaded"
    load(declared, "b.csv", payments(range(9), header=f"{HEADER},Fund", fund="G"))
    doubtful = send(declared, "c.csv", "payer,paid_on,amount,kind,Fund\nLeeds,2025-03-15,2.00,refund,G\n", yes=True)
    assert 'No header fills supplier. If the file has such values, perhaps under "Fund"' in doubtful.reason
    declared.approve(doubtful.plan)
    assert (
        send(declared, "d.csv", "payer,paid_on,amount,reference,kind,Fund\nLeeds,2025-03-16,3,R99,,G\n").status
        == "loaded"
    )


def test_yes_does_not_settle_an_unsure_header(declared):
    load(declared, "a.csv", payments(range(30)))
    receipt = send(declared, "b.csv", payments(range(40, 70), header=HEADER.replace("supplier", "Firm")), yes=True)
    assert receipt.status == "held"


@pytest.mark.parametrize("is_large", [False, True])
def test_near_spellings_are_mapped_once_a_reviewer_confirms(declared, monkeypatch, is_large):
    load(declared, "a.csv", payments(range(30)))
    monkeypatch.setattr(planner, "WHOLE_TRIAL_BYTES", 0 if is_large else 2**20)
    odd = (payment(200, kind="Invoice"), payment(201, kind="refnud"), payment(202, kind="gift"))
    receipt = send(declared, "b.csv", payments(range(100, 190), *odd), yes=True)
    assert '"Invoice" as "invoice" and "refnud" as "refund"' in declared.asked(receipt)["kind.values"].text
    assert declared.approve(receipt.plan)[0].rows.quarantined == 1
    assert send(declared, "c.csv", payments(range(300, 330), kind="Invoice")).rows.loaded == 30
    assert set(declared.column("kind", TABLE)) == {"invoice", "refund"}


def test_near_spellings_that_were_turned_down_are_not_asked_about_again(declared):
    receipt = send(declared, "a.csv", payments(range(60), payment(70, kind="invoiced")))
    assert declared.approve(receipt.plan, answers={"kind.values": "quarantine"})[0].rows.quarantined == 1
    later = send(declared, "b.csv", payments(range(100, 160), payment(170, kind="invoiced")))
    assert (later.status, later.rows.quarantined) == ("loaded", 1)
    assert "values.spend.payments.kind" in declared.export_mappings()


def test_a_fix_is_held_to_the_rules(declared):
    load(declared, "a.csv", payments(range(30), payment(40, kind="gift")))
    assert declared.replay(TABLE, fixes=[("kind", "gift", "present")]).gains[0][1] == 0
    assert declared.replay(TABLE, fixes=[("kind", "gift", "refund")]).gains[0][1] == 1


def test_a_header_that_a_field_was_named_after_is_sure(home):
    declare(home, "## Fields\n- no: A number.\n- amount_gbp: A sum.\n  Type: decimal(18,2)\n")
    assert send(home, "a.csv", "No.,Amount (£)\nA1,2.50\n").status == "loaded"
