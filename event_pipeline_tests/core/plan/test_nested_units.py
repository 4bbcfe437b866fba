"""Numbers inside a struct or a list get the questions about their unit that a flat column's do."""

import json

import pytest

SHAPES = {"struct": lambda value: {"fee": value}, "list": lambda value: [value], "both": lambda value: [{"fee": value}]}


def lines(first, *values):
    return "".join(json.dumps({"id": number, "paid": value}) + "\n" for number, value in enumerate(values, first))


def paid(home):
    return [json.dumps(row["paid"], default=str, ensure_ascii=False) for row in home.rows()]


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("answer", ["same", "text"])
def test_another_currency_is_asked_about(home, shape, answer):
    home.load("dollars.jsonl", lines(1, shape("$1.50"), shape("$2.50")))
    [held] = home.ingest(home.write("euros.jsonl", lines(3, shape("€1.75"), shape("€2.75"))))
    assert list(home.asked(held)) == ["paid.unit"]

    home.approve(held.plan, answers={"paid.unit": answer})

    first, _, third, _ = paid(home)
    assert "1.50" in first and "1.75" in third and ("$" in first) == ("€" in third) == (answer == "text")


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_bare_numbers_do_not_join_percentages(home, shape):
    home.load("percent.jsonl", lines(1, shape("5.5%"), shape("6.5%")))
    [receipt] = home.ingest(home.write("bare.jsonl", lines(3, shape("0.5"), shape("0.6"))))
    assert receipt.status == "held" and len(home.rows()) == 2


def test_the_unit_outlives_a_file_that_shows_none(home):
    home.load("dollars.jsonl", lines(1, {"fee": "$1.50"}))
    home.load("bare.jsonl", lines(2, {"fee": "2.50", "note": "a"}))
    [held] = home.ingest(home.write("euros.jsonl", lines(3, {"fee": "€1.75"})))
    assert list(home.asked(held)) == ["paid.unit"]


def test_a_plan_says_that_fields_share_their_spelling(home):
    fields = {"born": "20/01/2024", "shipped": "03/04/2024", "price": "2,50"}
    [held] = home.ingest(home.write("first.jsonl", lines(1, fields)))
    evidence = [line for column in home.plan(held.plan).columns for line in column.evidence]
    assert "All its fields are read with the day first and a decimal comma." in evidence
