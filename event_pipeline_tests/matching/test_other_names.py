import pytest

from event_pipeline.errors import PipelineError
from event_pipeline.matching.intent import read_intent
from event_pipeline.matching.intent_edits import with_names
from event_pipeline.matching.other_names import OtherNames


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "shop.orders.md").write_bytes(text.encode())
        return read_intent(path)

    return read


@pytest.mark.parametrize(
    "lines",
    [
        "  Also called: Sum, Order Total\n  Not: Tax",
        "  ALSO CALLED : Sum; Order Total.\n  not:Tax.",
        "Also-called: Sum\nNot: Tax\nalso_called: Order Total, order_total, SUM",
        "  - Also called: `Sum`, `Order Total`\n  - Not: 'Tax'",
        "  **Also called:** “Sum” or “Order Total”.\n  **Not**: «Tax»",
        "  Also called: [Sum, Order Total]\n  Not: Tax,",
        "  Also called: `Sum, Order Total`\n  Not: Tax",
        "  Also called: Sum, and Order Total\n  Not: , Tax ,,",
        "  Also called: Sum，Order Total\n  Not: Tax <!-- , Fee -->\n  <!-- Not: Duty -->",
        "  Also called: Sum,\n  Order Total\n  Not: Tax",
        "  Also called: Sum, Order\n    Total\n  Not: Tax",
        "  Also called:\n  - Sum\n  - Order Total\n  Not:\n  Tax",
        "  - Also called:\n    - Sum\n    - Order Total\n  - Not:\n    - Tax",
        "  Also called:\n    Sum\n    Order Total\n  Not: Tax",
        "  Also called: Sum, Order Total <!-- too vague:\n  Also called: Value\n  -->\n  Not: Tax",
        "  Also called: Sum, Order Total\n  <!--\n  Also called: Value\n  -->\n  Not: Tax",
    ],
)
def test_lists_are_read_however_they_are_typed(read, lines):
    intent = read(f"## Fields\n- total: What was paid.\n{lines}\n  Unit: euros\n- other: Another.\n")
    total, other = intent.fields
    assert (total.also_called, total.is_not) == (("Sum", "Order Total"), ("Tax",))
    assert (total.description, total.meaning, total.unit) == ("What was paid.", "What was paid.", "euros")
    assert other.other_names == OtherNames() and not intent.has_rules


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('"Total, gross", "No.", "A ""B"""', ("Total, gross", "No.", 'A "B"')),
        ("Debit or Credit, Terms and Conditions", ("Debit or Credit", "Terms and Conditions")),
        ("Sum (EUR, net), Ref. No., P.O.", ("Sum (EUR, net)", "Ref. No.", "P.O.")),
        ("""12" Pipe, Payer's Sum, 6" Pipe, Payee's Sum""", ('12" Pipe', "Payer's Sum", '6" Pipe', "Payee's Sum")),
        ("A&#44;B, Time: local", ("A,B", "Time: local")),
        ("", ()),
    ],
)
def test_a_name_stays_as_it_is_written(read, text, names):
    assert read(f"## Fields\n- total: All.\n  Also called: {text}\n").fields[0].also_called == names


def test_a_description_goes_on_after_a_list(read):
    intent = read("## Fields\n- total: All\n  Not: Tax\n  that was paid.\n")
    assert (intent.fields[0].description, intent.fields[0].is_not) == ("All that was paid.", ("Tax",))
    assert intent.unknown_keys == ()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("Also called: Net Sum\n  Not: Tax,\n  net_sum", 'line 5: total has "net_sum" under both'),
        ("Not: Tax, TOTAL", 'line 3: "TOTAL" is the name of the field'),
        ("Not: Tax\n  Unit: euros\n  - Fee", "line 5: write a field as"),
    ],
)
def test_a_contradiction_is_an_error_with_its_line(read, lines, message):
    with pytest.raises(PipelineError, match=message):
        read(f"## Fields\n- total: All.\n  {lines}\n")


def test_a_name_that_two_fields_claim_is_left_to_the_matcher(read):
    intent = read("## Fields\n- net: Before tax.\n  Also called: Sum, gross\n- gross: All.\n  Also called: Sum\n")
    assert [field.also_called for field in intent.fields] == [("Sum", "gross"), ("Sum",)]


def test_sentences_that_start_like_the_keys_still_open(read):
    intent = read(
        "Orders.\nNot: returns.\nNote: daily.\nAlso called: sales.\n## Fields\n"
        '- total:\n  Not: the "net, which (see below is apart.\n- not: Whether it failed.\n'
    )
    assert intent.purpose == "Orders. Not: returns. Note: daily. Also called: sales."
    assert [field.name for field in intent.fields] == ["total", "not"] and intent.unknown_keys == ()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- a: A.\n\n- b: B.\n", "- a: A.\n  Not: X\n\n- b: B.\n"),
        ("10. a: A.", "10. a: A.\n    Not: X"),
        ("* a: A.\n\t- Type: long\n\n## Notes\nAny.", "* a: A.\n\t- Type: long\n\t- Not: X\n\n## Notes\nAny."),
        ("- a: A.  \nNot: Y, <!-- mine -->\n", "- a: A.  \nNot: Y, <!-- mine -->\nNot: X\n"),
        ("- a: A\u2028a.\n  Not:\n  - Y\n", "- a: A\u2028a.\n  Not:\n  - Y\n  Not: X\n"),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_added_lines_follow_the_layout(read, before, after, end):
    before, after = (f"\ufeff## Fields\n{text}".replace("\n", end) for text in (before, after))
    assert with_names(before, read(before), {"a": OtherNames(is_not=("X",))}) == after
    assert read(after).fields[0].is_not[-1] == "X"
