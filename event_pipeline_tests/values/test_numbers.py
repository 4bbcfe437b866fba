import math
from decimal import Decimal as D

import pytest

from event_pipeline.schema.types import BOOLEAN, DOUBLE, LONG, TEXT, decimal
from event_pipeline_tests.values.columns import fitted, loaded, verdict

MONEY = decimal(18, 2)


@pytest.mark.parametrize(
    ("cells", "type", "values"),
    [
        (["1", " -2 ", "+3", "0", None, " "], "long", [1, -2, 3, 0, None, None]),
        ([str(2**63 - 1), str(-(2**63))], "long", [2**63 - 1, -(2**63)]),
        ([str(2**63), "1"], "decimal(38,0)", [2**63, 1]),
        (["-" + "9" * 38], "decimal(38,0)", [1 - 10**38]),
        (["$1,234.50", "($20.00)", " $7 ", "-$3.10", "4"], "decimal(18,2)", [D("1234.5"), -20, 7, D("-3.1"), 4]),
        (["$7"], "decimal(18,2)", [7]),
        (["12,50 €", "1.204,75 €", "€0,99"], "decimal(18,2)", [D("12.5"), D("1204.75"), D("0.99")]),
        (["CHF 1'234.50", "2.25 CHF"], "decimal(18,2)", [D("1234.5"), D("2.25")]),
        (["Rs. 12,34,567.5"], "decimal(18,2)", [D("1234567.5")]),
        (["1\u202f234,5", "1 000", "2\u00a0000"], "decimal(18,1)", [D("1234.5"), 1000, 2000]),
        (["5-", "−6", ".50"], "decimal(18,2)", [-5, -6, D("0.5")]),
        (["12%", "7.5 %"], "decimal(18,1)", [12, D("7.5")]),
        (["1,234", "1,234,567"], "long", [1234, 1234567]),
        (["1,234", "0,125"], "decimal(18,3)", [D("1.234"), D("0.125")]),
        (["1.234"], "decimal(18,3)", [D("1.234")]),
        (["8.9000000000000004", "159.0084396787214", "1"], "double", [8.9, 159.0084396787214, 1]),
        (["40.759109497070313", "40.759109497070312"], "double", [40.7591094970703125] * 2),
        (["1.5e-7", "1E5"], "double", [1.5e-7, 1e5]),
        (["0.12345678901234567891"], "decimal(38,20)", [D("0.12345678901234567891")]),
        (["1.5e3", "9007199254740993"], "long", [1500, 9007199254740993]),
        (["TRUE", "false", None], "boolean", [True, False, None]),
    ],
)
def test_a_new_column_keeps_every_value(cells, type, values):
    assert loaded(cells) == (type, values)


@pytest.mark.parametrize(
    "cells",
    [
        ["00731", "58002"],
        ["+4915112345678"],
        ["0x10", "16"],
        ["12E3", "4410"],
        ["CAD123", "CAD124"],
        ["SKU 12"],
        ["192.168.100.200"],
        ["9" * 39],
        ["1e999", "1.5"],
        ["1.5e-999"],
        ["$1", "€2"],
        ["12%", "12"],
        ["1", "TBD"],
        ["1.5", "nan"],
        ["yes", "no"],
        ["1,23,4"],
        ["(-5)"],
        ["1²"],
        [" x ", " "],
        [None],
    ],
)
def test_what_a_number_would_change_stays_text(cells):
    assert loaded(cells) == ("text", cells)


@pytest.mark.parametrize(
    ("cells", "wanted", "type", "invalid_values"),
    [
        (["12.0", "TBD"], LONG, "long", 1),
        (["7.25", "TBD"], LONG, "decimal(21,2)", 1),
        ([str(2**63)], LONG, "decimal(38,0)", 0),
        (["00731"], LONG, "text", 0),
        (["12E3", "1"], LONG, "long", 1),
        (["0.004375"], MONEY, "decimal(22,6)", 0),
        (["1.2500"], MONEY, "decimal(18,2)", 0),
        (["1" * 17], MONEY, "decimal(38,2)", 0),
        (["1.5e-40"], MONEY, "double", 0),
        (["9007199254740993"], DOUBLE, "text", 0),
        (["$1", "£1"], MONEY, "text", 0),
        (["Y", "no", "1", "0", "True", "2", "maybe"], BOOLEAN, "boolean", 2),
    ],
)
def test_valid_values_widen_a_column_and_invalid_ones_do_not(cells, wanted, type, invalid_values):
    assert loaded(cells, wanted)[0] == type
    assert fitted(cells, wanted).invalid_values == invalid_values


def test_a_unit_is_remembered_and_never_swapped():
    assert fitted(["$1.50", "TBD"], MONEY).format.unit == "$"
    assert fitted(["$1.50", "TBD"], MONEY).invalid_examples == ("TBD",)
    assert fitted(["1.50"], MONEY, unit="$").format.unit == "$"
    assert fitted(["€1.50"], MONEY, unit="$").type == TEXT
    assert fitted(["12"], LONG, unit="%").type == TEXT


def test_an_unproven_mark_is_asked_about():
    [asked] = fitted(["1,234", "12"]).ambiguities
    assert (asked.kind, asked.suggested, asked.contradicts) == ("decimal_mark", None, False)
    assert loaded(["1,234"], **asked.options["dot"])[1] == [1234]
    assert loaded(["1,234"], **asked.options["comma"])[1] == [D("1.234")]
    assert fitted(["1.234"], comma_likely=True).ambiguities
    assert loaded(["1.234"], decimal_mark=",")[1] == [1234]


def test_a_contradicting_mark_is_a_stray_only_once_answered():
    assert fitted(["1,5", "2.5"]).ambiguities[0].contradicts
    assert fitted(["1,5"], MONEY, decimal_mark=".").ambiguities[0].contradicts
    assert loaded(["1,5", "2.5"], MONEY, answered=True, decimal_mark=".")[1] == [None, D("2.5")]


def test_declared_types_are_never_ambiguous():
    assert loaded(["1.234"], decimal(18, 3), native=DOUBLE, decimal_mark=",")[1] == [D("1.234")]
    assert fitted(["1.5"], native=DOUBLE).format.decimal_mark is None
    assert loaded(["1", "-inf"], native=DOUBLE) == ("double", [1, -math.inf])
    assert loaded(["123"], native=TEXT) == ("text", ["123"])
    assert loaded(["123"], LONG, native=TEXT) == ("long", [123])


@pytest.mark.parametrize(
    ("cell", "type", "format", "expected"),
    [
        ("1.5", LONG, {}, "plan"),
        ("007", LONG, {}, "plan"),
        ("0x10", LONG, {}, "stray"),
        (str(2**63), LONG, {}, "plan"),
        ("12", LONG, {"unit": "%"}, "plan"),
        ("", LONG, {}, None),
        ("1.005", MONEY, {}, "plan"),
        ("1,50", MONEY, {}, "plan"),
        ("1,500", MONEY, {}, "plan"),
        ("1.500", MONEY, {}, D("1.5")),
        ("1.50", MONEY, {"decimal_mark": ","}, "plan"),
        ("1.50", MONEY, {"decimal_mark": ",", "answered": True}, "stray"),
        ("$1", MONEY, {}, "plan"),
        ("€1", MONEY, {"unit": "$"}, "plan"),
        ("0.10000000000000002", DOUBLE, {}, 0.10000000000000002),
        ("0.10000000000000004", DOUBLE, {}, "plan"),
        ("NaN", DOUBLE, {}, "stray"),
        ("0e999", MONEY, {}, 0),
    ],
)
def test_cast_alone_is_the_last_guard(cell, type, format, expected):
    assert verdict(cell, type, **format) == expected
