"""What a declaration and the table's other partners tell the matcher, through the whole pipeline."""

import pytest

from event_pipeline_tests.core.declared.payments import TABLE, declare, load, send, write_intent

INTENT = """# Payments

Payments that public bodies made to their suppliers. Each row is one payment.

## Fields

- payer: The name of the organisation that made the payment.
- paid_on: The day on which the payment was made.
  Type: date
  Required: yes
- supplier: The name of the business that was paid.
  Required: yes
- amount: The sum paid.
  Type: decimal(18,2)
  Required: yes
- our_ref: The transaction number under which the payment was booked.
- unit: The department that spent the money.
"""
FIRMS = ["Ash Paving Ltd", "Birch Care", "Cedar Foods plc", "Dale Hire", "Elm Legal LLP", "Fern Print", "Glen Taxis"]
CELLS = {
    "day": lambda n: f"2025-03-{13 + n % 15}",
    "firm": lambda n: FIRMS[n % 7],
    "sum": lambda n: f"{100 + n * 37 % 900}.25",
    "serial": lambda n: str(700_000 + n),
    "account": lambda n: str(5100 + n % 7),
    "body": lambda n: "Norwick Borough Council",
    "unit": lambda n: ("Housing", "Adult Care", "Highways")[n % 3],
    "team": lambda n: ("Estates", "Day Centres", "Road Repairs", "Lighting")[n % 4],
    "prose": lambda n: f"Works at number {n} as agreed with the tenant",
}
BASIC = {"Payment Date": "day", "Supplier Name": "firm", "Amount": "sum"}
WHOLE = BASIC | {"Body Name": "body", "Transaction Number": "serial", "Directorate": "unit"}


def feed(layout, first=0):
    lines = (",".join(CELLS[kind](n) for kind in layout.values()) for n in range(first, first + 30))
    return "\n".join([",".join(layout), *lines]) + "\n"


@pytest.fixture
def home(home):
    declare(home, INTENT)
    return home


def test_a_table_with_no_rows_is_matched_by_its_descriptions_and_types(home):
    found = home.match(TABLE, home.write("a.csv", feed(WHOLE)))
    assert [column.target for column in found.columns] == ["paid_on", "supplier", "amount", "payer", "our_ref", "unit"]


def test_free_text_is_not_offered_for_a_field_that_the_file_lacks(home):
    load(home, "a.csv", feed(WHOLE))
    found = home.match(TABLE, home.write("b.csv", feed(BASIC | {"Narrative": "prose"}, 100)))
    assert found.columns[-1].target is None
    assert "payer" in found.absent


def test_a_file_that_surely_lacks_fields_flows(home):
    load(home, "a.csv", feed(WHOLE))
    receipt = send(home, "b.csv", feed(BASIC | {"Due Date": "day"}, 100), partner="york")
    assert (receipt.status, receipt.mapping["Due Date"]) == ("loaded", None)


def test_a_header_that_might_hold_a_missing_field_holds_the_file(home):
    load(home, "a.csv", feed(WHOLE))
    assert send(home, "b.csv", feed(BASIC | {"Strgrp": "team"}, 100), partner="york").status == "held"


def test_a_header_that_lost_to_one_now_missing_is_asked_about(home):
    load(home, "a.csv", feed(WHOLE | {"Xq": "team"}), map={"Directorate": "unit", "Xq": "_other"})
    without = {header: kind for header, kind in WHOLE.items() if header != "Directorate"}
    assert "unfilled" in home.asked(send(home, "b.csv", feed(without | {"Xq": "team"}, 100)))


def test_a_choice_between_two_headers_is_made_once_for_all_partners(home):
    both = WHOLE | {"Department": "team"}
    load(home, "a.csv", feed(BASIC | {"Department": "team"}), map={"Department": "unit"})
    load(home, "b.csv", feed(WHOLE, 100), partner="york", map={"Directorate": "unit"})
    held = send(home, "c.csv", feed(both, 200), partner="hull")
    assert held.status == "held"
    home.approve(held.plan, map={"Directorate": "unit"})
    receipt = send(home, "d.csv", feed(both, 300), partner="bath")
    assert (receipt.status, receipt.mapping["Directorate"], receipt.mapping["Department"]) == ("loaded", "unit", None)


def test_a_partners_header_that_now_holds_what_it_says_is_asked_about_again(home):
    load(home, "a.csv", feed(WHOLE), partner="york")
    coded = {"Payment Date": "day", "Supplier Name": "account", "Supplier Name(T)": "firm", "Amount": "sum"}
    load(home, "b.csv", feed(coded, 100), map={"Supplier Name": "our_ref", "Supplier Name(T)": "supplier"})
    held = send(home, "c.csv", feed(BASIC, 200))
    [column] = home.plan(held.plan).unsure
    assert (column.source, column.target) == ("Supplier Name", "supplier")
    assert column.evidence[0] == "It filled our_ref for leeds before, with values of another kind."


def test_also_called_is_sure_and_not_is_never_suggested(home):
    write_intent(home, INTENT + "  Also called: Strgrp\n  Not: Directorate\n")
    found = home.match(TABLE, home.write("a.csv", feed(WHOLE | {"STRGRP": "team"})))
    decided = {column.source: (column.decision, column.target) for column in found.columns}
    assert (decided["STRGRP"], decided["Directorate"][1]) == (("map", "unit"), None)


@pytest.mark.parametrize("is_still_used", [True, False])
def test_one_partners_refusal_does_not_empty_the_field_for_the_next(home, is_still_used):
    load(home, "a.csv", feed(WHOLE if is_still_used else BASIC | {"unit": "unit"}))
    load(home, "b.csv", feed(WHOLE | {"Sundry": "serial"}, 100), partner="york")
    home.approve(home.remap(TABLE, partner="york", map={"Directorate": "_other"}))
    held = send(home, "c.csv", feed(WHOLE, 200), partner="hull")
    [column] = [column for column in home.plan(held.plan).columns if column.source == "Directorate"]
    if is_still_used:
        assert (column.decision, column.target) == ("ask", "unit")
        assert "A reviewer has decided otherwise for another partner." in column.evidence
    else:
        assert column.evidence == ("A reviewer has kept it out of unit, and no other column is close enough.",)
        assert "unfilled" in home.asked(held)


def test_a_field_is_not_left_empty_because_its_values_cannot_be_read(home):
    declare(home, INTENT + "- settled_on: The day on which the bank settled it.\n  Type: date\n  Also called: Fnord\n")
    load(home, "a.csv", feed(WHOLE))
    held = send(home, "b.csv", feed(WHOLE | {"Fnord": "team"}, 100), partner="york")
    assert [(column.source, column.target) for column in home.plan(held.plan).unsure] == [("Fnord", "settled_on")]
