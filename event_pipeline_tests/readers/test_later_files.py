"""A second file that is shaped or spelled differently from the first."""

from datetime import datetime
from decimal import Decimal

import pytest

from event_pipeline_tests.homes import Home


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


def xml(number, inside):
    return f"<rows><row><n>{number}</n>{inside}</row></rows>"


def test_a_nested_key_fills_its_field_whatever_its_case_or_spacing(home):
    home.load("a.jsonl", '{"n": 1, "at": {"City": "Ely", "post code": "A1", "l": [{"Size": 1}]}}')
    assert (
        home.send("b.jsonl", '{"n": 2, "at": {"city": "Rye", "postCode": "B2", "l": [{"size": 2}]}}').status == "loaded"
    )
    home.load("c.jsonl", '{"n": 3, "at": {"CITY": "Hove", "l": [{"SIZE": 2.5}]}}')
    assert home.column("at") == [
        {"City": "Ely", "post code": "A1", "l": [{"Size": 1}]},
        {"City": "Rye", "post code": "B2", "l": [{"Size": 2}]},
        {"City": "Hove", "post code": None, "l": [{"Size": Decimal("2.5")}]},
    ]


@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        ('{"a": 1}', '{"b": {}}', [{"a": 1, "b": None}, {"a": None, "b": "{}"}]),
        ('{"a": 1}', '{"b": [{}]}', [{"a": 1, "b": None}, {"a": None, "b": ["{}"]}]),
        ('{"a": 1}', '{"b": []}', [{"a": 1, "b": None}, {"a": None, "b": []}]),
        ('{"a": 1}', '{"": 2}', [{"a": 1, "blank": None}, {"a": None, "blank": 2}]),
        ('{"A": 1}', '{"a": 2, "A": 3}', [{"A": 1, "A (2)": None}, {"A": 2, "A (2)": 3}]),
        ('{"a": {"b": 1}}', '{"a.b": 2}', [{"a": {"b": 1}, "a_b": None}, {"a": None, "a_b": 2}]),
    ],
)
def test_no_later_shape_makes_a_struct_that_the_lake_refuses(home, first, second, values):
    home.load("a.jsonl", f'{{"n": 1, "s": {first}}}')
    home.load("b.jsonl", f'{{"n": 2, "s": {second}}}')
    assert home.column("s") == values


@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        ("<t>5</t>", "<t>6</t><t>7</t>", [[5], [6, 7]]),
        ("<t>a</t>", "<t>b</t><t>c</t>", [["a"], ["b", "c"]]),
        ('<t k="a"/>', '<t k="b"/><t k="c"/>', [[{"k": "a"}], [{"k": "b"}, {"k": "c"}]]),
        ("<t><u>a</u></t>", "<t><u>b</u><u>c</u></t>", [{"u": ["a"]}, {"u": ["b", "c"]}]),
        ('<t k="a">5</t>', "<t>6.5</t>", [{"k": "a", "#text": 5}, {"k": None, "#text": Decimal("6.5")}]),
        (
            '<t k="a">x</t><t>y</t>',
            "<t>z</t>",
            [[{"k": "a", "#text": "x"}, {"k": None, "#text": "y"}], [{"k": None, "#text": "z"}]],
        ),
        ("<t>x</t>", '<t k="a">y</t>', [{"k": None, "#text": "x"}, {"k": "a", "#text": "y"}]),
    ],
)
def test_an_xml_element_may_repeat_or_change_its_attributes(home, first, second, values):
    home.load("a.xml", xml(1, first))
    home.load("b.xml", xml(2, second))
    assert home.column("t") == values


def test_an_id_that_a_spreadsheet_shortened_is_not_loaded_as_a_number(home):
    home.load("a.csv", "item,barcode\na,1234567890123\n")
    home.load("b.csv", "item,barcode\nb,1.23457E+12\nc,1234567890126\nd,1.25E+03\n")
    assert home.column("barcode") == [1234567890123, 1234567890126, 1250]
    assert [row["raw"] for row in home.quarantined()] == ["b,1.23457E+12"]


@pytest.mark.parametrize(
    ("header", "cells", "values"),
    [
        ("amount", ["$ 3.50", " $ -   "], [Decimal("3.5"), 0]),
        ("mass", ["1.23457E+12", "2.5E-03"], [1.23457e12, 0.0025]),
        ("appVersion", ["1.10", "1.1"], ["1.10", "1.1"]),
        ("seen", ["02-JAN-25 10.30.00.000000 PM", "2025-01-02-22.30.00"], [datetime(2025, 1, 2, 22, 30)] * 2),
    ],
)
def test_values_as_programs_save_them(home, header, cells, values):
    receipt = home.load("a.csv", f"item,{header}\n" + "".join(f"a,{cell}\n" for cell in cells))
    assert home.column(receipt.mapping[header]) == values
