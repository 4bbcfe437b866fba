from datetime import date
from decimal import Decimal

import pytest

from event_pipeline import PipelineError
from event_pipeline_tests.core.declared.payments import TABLE, declare, load, payments, reasons, send, verify

LEDGER = """paid_on,supplier,Debit,Credit,Status
2025-03-14,A Ltd,"1,000.10",0.20,Paid
2025-03-15,B Ltd,,40.00, PAID
2025-03-16,C Ltd,70.00,,Void
"""
MONTHS = "supplier,Jan-25,Feb-25\nA Ltd,1.00,2.00\nB Ltd,3.00,\n"
UNPIVOT = ["amount: unpivot paid_on '*-2?'", "paid_on: date '%b-%y'"]


@pytest.fixture(autouse=True)
def declared(home):
    declare(home)


def cells(home, *names):
    return sorted(tuple(row[name] for name in names) for row in home.rows(TABLE))


def months(home):
    return sorted((row["supplier"][0], row["paid_on"].month, int(row["amount"])) for row in home.rows(TABLE))


def test_debit_less_credit_is_proposed_for_an_unfilled_amount(home):
    receipt = send(home, "a.csv", LEDGER, yes=True)
    assert [(each.target, each.transform) for each in home.plan(receipt.plan).unsure] == [
        ("amount", '"Debit" minus "Credit"')
    ]
    home.approve(receipt.plan)
    assert home.column("amount", TABLE) == [Decimal("999.90"), -40, 70]


def test_a_filter_and_a_constant_hold_for_later_files_and_layouts(home):
    receipt = load(home, "a.csv", LEDGER, transforms=["Status: keep Paid", 'payer: constant "Hull City"'])
    assert (receipt.rows.read, receipt.rows.loaded, receipt.rows.filtered) == (3, 2, 1)
    wider = "paid_on,supplier,Debit,Credit,Status,kind\n2025-04-14,D Ltd,5.00,,Paid,refund\n2025-04-15,E,?,,Void,x\n"
    later = send(home, "b.csv", wider)
    assert (later.status, later.rows.filtered, reasons(home)) == ("loaded", 1, [])
    assert cells(home, "payer", "supplier") == [("Hull City", f"{name} Ltd") for name in "ABD"]
    verify(home)


def test_a_filter_that_leaves_no_row_is_refused(home):
    with pytest.raises(PipelineError, match="leave no row"):
        load(home, "a.csv", LEDGER, transforms=["Status: keep Payed"])


def test_a_filter_is_added_and_taken_away_by_remap(home):
    load(home, "a.csv", LEDGER)
    home.approve(home.remap(TABLE, "leeds", transforms=["Status: drop Void"]))
    assert len(home.rows(TABLE)) == 2
    home.approve(home.remap(TABLE, "leeds", transforms=["Status: none"]))
    assert len(home.rows(TABLE)) == 3


def test_a_partners_one_value_is_proposed_when_its_header_goes(home):
    load(home, "a.csv", payments(range(20)))
    receipt = send(home, "b.csv", "paid_on,amount,kind\n2025-04-14,5.00,refund\n")
    assert [each.transform for each in home.plan(receipt.plan).unsure] == ['"Leeds" in every row']


def test_a_constant_is_hinted_at_for_a_new_partner(home):
    load(home, "a.csv", payments(range(20)))
    receipt = send(home, "b.csv", "paid_on,amount,Zq\n2025-04-14,5.00,1\n", "york")
    assert any("--transform 'payer: constant york'" in note for note in home.plan(receipt.plan).notes)


@pytest.mark.parametrize("transforms", [[], UNPIVOT])
def test_months_become_rows_and_the_next_months_are_no_new_layout(home, transforms):
    first = load(home, "a.csv", MONTHS, transforms=transforms)
    assert (first.rows.read, first.rows.loaded, first.rows.filtered) == (4, 3, 1)
    later = send(home, "b.csv", "Mar-25,supplier\n4.00,A Ltd\n")
    assert (later.status, later.plan) == ("loaded", first.plan)
    assert months(home) == [("A", 1, 1), ("A", 2, 2), ("A", 3, 4), ("B", 1, 3)]
    rows = home.rows(TABLE)
    assert [row["_line"] for row in rows] == [2, 2, 3, 2]
    assert len({row["_row_key"] for row in rows}) == 4
    assert len(home.pipeline.table_state(TABLE).mappings) == 1
    verify(home)


def test_an_unpivot_carries_over_to_a_layout_with_one_more_header(home):
    load(home, "a.csv", MONTHS)
    assert send(home, "b.csv", "supplier,kind,Mar-25,Apr-25\nA Ltd,refund,4.00,5.00\n").rows.loaded == 2


def test_a_proposed_unpivot_gives_way_to_an_edit_of_its_headers(home):
    load(
        home,
        "a.csv",
        MONTHS.replace("3.00,", "3.00,4.00"),
        map={"Feb-25": "amount"},
        transforms=["paid_on: constant 2025-02-01"],
    )
    assert months(home) == [("A", 2, 2), ("B", 2, 4)]
    assert home.column("_other", TABLE)[0] == [("Jan-25", "1.00")]


def test_one_bad_cell_of_an_unpivoted_line_is_quarantined_and_can_be_fixed(home):
    text = "supplier,Jan-25,Feb-25\n" + "".join(f"F{n},1.00,2.00\n" for n in range(20)) + "Z,3.00,tbc\n"
    load(home, "a.csv", text, transforms=UNPIVOT)
    [bad] = home.quarantined(TABLE)
    assert (bad["_line"], bad["raw"]) == (22, "Z,3.00,tbc")
    assert bad["reason"] == 'amount: "tbc" is not a number (under "Feb-25")'
    verify(home)
    assert home.replay(TABLE, fixes=[("amount", "tbc", "4")]).gains[0][1] == 1
    verify(home)


@pytest.mark.parametrize("mode", ["auto", "upsert"])
def test_a_month_that_is_sent_again_is_not_doubled(home, mode):
    home.configure(tables={TABLE: {"mode": mode} | ({"key": ["supplier", "paid_on"]} if mode == "upsert" else {})})
    load(home, "a.csv", "supplier,Jan-25,Feb-25\n" + "".join(f"F{n},{n}.10,{n}.20\n" for n in range(20)))
    again = "supplier,Feb-25,Mar-25\n" + "".join(f"F{n},{n}.20,{n}.30\n" for n in range(20))
    second = load(home, "b.csv", again, answers={"overlap": "add_new"})
    assert len(home.rows(TABLE)) == 60
    verify(home)
    home.approve(home.unload(second))
    assert len(home.rows(TABLE)) == 40
    assert home.restore(second)[0].status == "loaded"
    assert len(home.rows(TABLE)) == 60


def test_an_unpivot_is_added_by_remap_and_undone_by_rollback(home):
    other = "misc.grid"
    home.load("a.csv", MONTHS, table=other)
    before = home.rows(other)
    home.approve(home.remap(other, "acme", transforms=["sum: unpivot month '*-2?'"]))
    assert [(row["month"], row["sum"], row["jan_25"]) for row in home.rows(other)][:2] == [
        ("Jan-25", 1, None),
        ("Feb-25", 2, None),
    ]
    with pytest.raises(PipelineError, match="a remap cannot change it"):
        home.remap(other, "acme", transforms=["sum: none"])
    home.approve(home.rollback(other, 1))
    assert home.rows(other) == before


def test_other_headers_of_unpivoted_files_can_be_remapped(home):
    load(home, "a.csv", MONTHS)
    load(home, "b.csv", "supplier,Mar-25\nc ltd,4.00\n")
    home.approve(home.remap(TABLE, "leeds", transforms=["supplier: upper"]))
    assert set(home.column("supplier", TABLE)) == {"A LTD", "B LTD", "C LTD"}


@pytest.mark.parametrize(
    ("transforms", "written", "wanted"),
    [
        (["X: trim", "X: upper"], " straße 1 ,", "STRAẞE 1"),
        (["X: lower", "X: join Y with -"], "AB,Cd", "ab-Cd"),
        ([r"X: extract 'INV-(\d+)'"], "see INV-007 (late),", "007"),
        ([r"X: extract [(]\w+(?:x)?[)]"], "see (late),", "(late)"),
        (["X: first_of X Y"], " ,Ada", "Ada"),
        (["X: add X Y"], "0.1,0.2", "0.3"),
        (["X: add X Y with comma"], '"1,100",', "1.1"),
        (["X: subtract X Y", "X: multiply 2"], "£5.25,£1.00", "8.5"),
        ([r"X: extract '(\d+)p'", "X: divide 100"], "250p,", "2.5"),
        (["X: date '%Y-%m'"], "2016-11,", "2016-11-01"),
        (["X: join Y", "X: date '%b %Y'"], "Nov,2016", "2016-11-01"),
        (["X: date %d.%m.%Y %H%M"], "03.04.2025 2030,", "2025-04-03T20:30:00"),
    ],
)
def test_transforms_give_exact_text(home, transforms, written, wanted):
    receipt = send(home, "a.csv", f"paid_on,amount,X,Y\n2025-03-14,1.00,{written}\n")
    plan = home.preview(receipt.plan, transforms=transforms, map={"X": "supplier"})
    assert plan.preview.after[0]["supplier"] == wanted
    home.approve(receipt.plan, transforms=transforms, map={"X": "supplier"})
    assert home.column("supplier", TABLE) == [wanted]
    exported = home.write("m.yaml", home.export_mappings())
    assert home.import_mappings(exported) == {TABLE: None}


@pytest.mark.parametrize(
    ("transform", "good", "bad", "reason"),
    [
        (r"X: extract 'INV-(\d+)'", "INV-1", "none", r'X: "none" does not match INV-(\d+)'),
        ("X: date %Y/%m/%d", "2025/02/28", "2025/02/30", 'X: "2025/02/30" is not a date written as %Y/%m/%d'),
        ("X: add X amount", "1", "one", 'X: "one" is not a number, under "X"'),
        ("X: divide 100", "250", "free", 'X: "free" is not a number'),
        ("X: multiply 100", "250", "free", 'X: "free" is not a number'),
    ],
)
def test_a_cell_that_a_transform_cannot_work_out_is_quarantined(home, transform, good, bad, reason):
    text = f"paid_on,amount,X\n2025-03-14,1.00,{good}\n2025-03-14,2.00,{bad}\n2025-03-14,3.00,\n"
    receipt = load(home, "a.csv", text, transforms=[transform], map={"X": "supplier", "amount": "amount"})
    assert (receipt.rows.loaded, reasons(home)) == (2, [reason])


def test_two_empty_sides_give_no_amount(home):
    load(home, "a.csv", LEDGER + "2025-03-17,D Ltd,,,Paid\n")
    assert reasons(home) == ["amount: it is empty (Required: yes)"]
    assert home.column("paid_on", TABLE)[-1] == date(2025, 3, 16)


@pytest.mark.parametrize(
    ("transforms", "said"),
    [
        (["Status: extract '(a)(b)'"], "only one pair of brackets"),
        (["Status: extract '(?<=a)b'"], "the pattern cannot be used"),
        (["Status: date '%b'"], "a date needs its year"),
        (["Status: date '%Y-%Q'"], "use each of"),
        (["amount: subtract Debit Credti"], 'no header "Credti"'),
        (["Status: constant x"], "the file has such a header"),
        (["Debit: trim", "amount: add Debit Credit"], "cannot have its own"),
        (["amount: unpivot paid '*-2?'"], "no header matches"),
        (["a: unpivot b Debit", "c: unpivot d Credit"], "only one unpivot"),
        (["amount: subtract Debit"], "should be written as"),
    ],
)
def test_a_bad_transform_is_refused_with_its_cause(home, transforms, said):
    receipt = send(home, "a.csv", LEDGER)
    with pytest.raises(PipelineError, match=said):
        home.approve(receipt.plan, transforms=transforms)
    assert home.receipt(receipt).status == "held"


def test_a_split_follows_another_transform(home):
    text = "paid_on,amount,X\n2025-03-14,1.00,leeds/a ltd\n"
    load(home, "a.csv", text, transforms=["X: upper", "X: split / payer supplier"])
    assert cells(home, "payer", "supplier", "_other") == [("LEEDS", "A LTD", None)]


def test_another_header_is_kept_as_written_whatever_its_transform(home):
    edits = {"transforms": ["Cents: divide 100"], "map": {"Cents": "_other"}}
    load(home, "a.csv", "paid_on,amount,Cents\n2025-03-14,1.00,4400\n", **edits)
    assert home.column("_other", TABLE) == [[("Cents", "4400")]]


def test_the_sign_of_a_proposed_difference_can_be_turned_round(home):
    load(home, "a.csv", LEDGER, transforms=["amount: subtract Credit Debit"])
    assert home.column("amount", TABLE) == [Decimal("-999.90"), 40, -70]


def test_a_partners_sign_is_kept_when_its_sides_are_renamed(home):
    load(home, "a.csv", LEDGER, transforms=["amount: subtract Credit Debit"])
    load(home, "b.csv", "paid_on,supplier,Paid out,Paid in\n2025-04-14,D Ltd,12.50,\n2025-04-15,E Ltd,,1.00\n")
    assert home.column("amount", TABLE)[-2:] == [Decimal("-12.50"), 1]


def test_months_are_proposed_beside_their_total(home):
    load(home, "a.csv", "supplier,Jan-25,Feb-25,Total\nA Ltd,1.00,2.00,3.00\nB Ltd,3.00,4.00,7.00\n")
    assert months(home) == [("A", 1, 1), ("A", 2, 2), ("B", 1, 3), ("B", 2, 4)]
    assert send(home, "b.csv", "supplier,Mar-25,Total\nA Ltd,5.00,5.00\n").status == "loaded"


def test_a_month_that_the_unpivot_misses_holds_its_file(home):
    load(home, "a.csv", MONTHS)
    held = send(home, "b.csv", "supplier,Oct-25,Nov 25\nC Ltd,5.00,6.00\n", yes=True)
    assert '"Nov 25"' in home.asked(held)["unpivot"].text
    wider = ["amount: unpivot paid_on '*2?'", "paid_on: values 'Nov 25=Nov-25'", "paid_on: date %b-%y"]
    assert home.approve(held.plan, transforms=wider)[0].status == "loaded"
    assert months(home)[-2:] == [("C", 10, 5), ("C", 11, 6)]


@pytest.mark.parametrize(("transforms", "loaded"), [([], 3), (["State: drop Void"], 2)])
def test_a_filter_whose_header_is_renamed_holds_the_file(home, transforms, loaded):
    load(home, "a.csv", LEDGER, transforms=["Status: drop Void"])
    held = send(home, "b.csv", LEDGER.replace("Status", "State").replace("2025", "2026"), yes=True)
    assert "--transform 'HEADER: drop Void'" in home.asked(held)["filter"].text
    assert home.approve(held.plan, transforms=transforms)[0].rows.loaded == loaded


def test_taking_a_filter_away_names_the_duplicates_that_may_have_more_rows(home):
    load(home, "a.csv", LEDGER, transforms=["Status: drop Void"])
    longer = LEDGER + "2025-03-17,D Ltd,5.00,,Void\n"
    assert send(home, "b.csv", longer).status == "duplicate"
    plan = home.remap(TABLE, "leeds", transforms=["Status: none"])
    assert "b.csv: it was a duplicate under the old filter" in plan.notes[0]
    home.approve(plan)
    home.ingest(home.drop / "b.csv", table=TABLE, partner="leeds")
    assert len(home.rows(TABLE)) == 4
