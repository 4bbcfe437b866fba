"""The ways in which people write a number."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from event_pipeline.values.shapes import ZERO, Cells, Places, Shapes, digit_places, shape_parser

# ISO 4217, without the codes that more often are English words (ALL, CUP, TOP).
_CODES = (
    "AED|AFN|AMD|ANG|AOA|ARS|AUD|AWG|AZN|BAM|BBD|BDT|BGN|BHD|BIF|BMD|BND|BOB|BRL|BSD|BTN|BWP|BYN|BZD|CAD|CDF|CHF|CLP|"
    "CNY|COP|CRC|CVE|CZK|DJF|DKK|DOP|DZD|EGP|ERN|ETB|EUR|FJD|FKP|GBP|GEL|GHS|GIP|GMD|GNF|GTQ|GYD|HKD|HNL|HRK|HTG|HUF|"
    "IDR|ILS|INR|IQD|IRR|ISK|JMD|JOD|JPY|KES|KGS|KHR|KMF|KPW|KRW|KWD|KYD|KZT|LAK|LBP|LKR|LRD|LSL|LYD|MAD|MDL|MGA|MKD|"
    "MMK|MNT|MOP|MRU|MUR|MVR|MWK|MXN|MYR|MZN|NAD|NGN|NIO|NOK|NPR|NZD|OMR|PAB|PEN|PGK|PHP|PKR|PLN|PYG|QAR|RON|RSD|RUB|"
    "RWF|SAR|SBD|SCR|SDG|SEK|SGD|SHP|SLE|SOS|SRD|SSP|STN|SYP|SZL|THB|TJS|TMT|TND|TRY|TTD|TWD|TZS|UAH|UGX|USD|UYU|UZS|"
    "VES|VND|VUV|WST|XAF|XCD|XOF|XPF|YER|ZAR|ZMW|ZWG"
)
UNIT = rf"%|[A-Z]{{0,3}}\$|[¢£¥฿₠-₿￥￡]|kr|zł|Kč|Rs|{_CODES}"
_SPACES = " \u00a0\u2009\u202f"
_THOUSANDS = _SPACES + "'’"
_MINUS = "-−–"

_NUMBER = re.compile(
    rf"(?P<before>[^0]*?)(?P<body>[.,]?0(?:[0.,{_THOUSANDS}]*0)?\.?)"
    rf"(?:[eE](?P<exponent>[+{re.escape(_MINUS)}]?0{{1,3}}))?(?P<after>[^0]*)"
)
_UNIT = re.compile(UNIT)
_ACCOUNTING_ZERO = re.compile(r"([$£€¥])\s*-|-\s+([$£€¥])")
_SIDE = re.compile(r"(?<![a-z])([cd]r)\.?\s*$", re.IGNORECASE)
_GROUPED = re.compile(r"0{1,3}([^0])000(?:(?:\1)000)*|0{1,2}(?:,00)+,000")
# What may stand around the digits (N) and a unit (U), and whether it makes the number negative.
_FRAMES = {
    **dict.fromkeys(("N", "UN", "NU", "+N", "+UN", "U+N", "+NU"), False),
    **dict.fromkeys(("-N", "-UN", "U-N", "-NU", "N-", "UN-", "N-U", "NU-"), True),
    **dict.fromkeys(("(N)", "(UN)", "U(N)", "(NU)", "(N)U"), True),
}
_PHONE_DIGITS = 7
_SHORTENED_FROM, _SHORTENED_FRACTIONS = 11, range(2, 6)


class Digits(NamedTuple):
    whole: Places
    fraction: Places


class NumberLayout(NamedTuple):
    dot: Digits | None  # the reading if the decimal mark is a dot
    comma: Digits | None
    negative: bool
    unit: str | None
    exponent: Places
    exponent_negative: bool
    plain_dot: bool  # its only mark is one dot
    code: bool  # as a number it would lose something: 00731, +4915112345678
    doubtful: bool  # a number among fractions, and a code among whole numbers: 12E3, CAD123, 192.168.100.200
    side: str = ""  # CR or DR, which gives its sign

    def reading(self, mark: str) -> Digits | None:
        return self.dot if mark == "." else self.comma


def number_groups(shapes: Shapes, edition: int) -> Iterator[tuple[NumberLayout | None, Cells]]:
    """A shape hides a leading zero, so the cells that have one are set apart here."""
    for layout, cells in _with_shortened_ids_apart(shapes):
        if layout and layout.side and edition == 1:
            layout = None
        if layout is None or (zeroed := _with_leading_zero(layout)) is None:
            yield layout, cells
            continue
        zero = cells.byte(zeroed[1]) == ZERO
        if not zero.any():
            yield layout, cells
            continue
        yield zeroed[0], cells.where(zero)
        if not zero.all():
            yield layout, cells.where(~zero)


def _with_shortened_ids_apart(shapes: Shapes) -> Iterator[tuple[NumberLayout | None, Cells]]:
    """A spreadsheet saves a long id as 1.23457E+12. Among whole numbers, that is not the number that was meant."""
    for layout, cells in shapes.groups(parse_number):
        digits = layout and (layout.dot or layout.comma)
        if not (layout and digits and len(layout.exponent) == 2 and len(digits.fraction) in _SHORTENED_FRACTIONS):
            yield layout, cells
            continue
        shortened = (cells.integer(layout.exponent) >= _SHORTENED_FROM) & (not layout.exponent_negative)
        parts = (layout._replace(doubtful=True), cells.where(shortened)), (layout, cells.where(~shortened))
        yield from (part for part in parts if len(part[1]))


def _with_leading_zero(layout: NumberLayout) -> tuple[NumberLayout, int] | None:
    """The layout if its first digit is 0, and that digit's place. None if it makes no difference."""
    padded = [digits for digits in (layout.dot, layout.comma) if digits and len(digits.whole) > 1]
    if not padded:
        return None
    dot, comma = (None if digits in padded else digits for digits in (layout.dot, layout.comma))
    # 0,125 can only be a fraction.
    zeroed = layout._replace(dot=dot, comma=comma) if dot or comma else layout._replace(code=True)
    return zeroed, padded[0].whole[0]


def parse_number(shape: str) -> NumberLayout | None:
    if "0" not in shape and len(shape) < 20 and (nil := _ACCOUNTING_ZERO.fullmatch(shape.strip())):
        return NumberLayout(Digits((), ()), Digits((), ()), False, nil[1] or nil[2], (), False, False, False, False)
    return _parse_digits(shape)


@shape_parser
def _parse_digits(shape: str) -> NumberLayout | None:
    if side := _SIDE.search(shape):
        amount = _parse_digits(shape[: side.start()])
        if not amount or amount.negative or amount.side or amount.exponent or amount.unit == "%":
            return None
        is_glued_whole = amount.dot == amount.comma and shape[side.start() - 1] == "0"
        return amount._replace(side=side[1].upper(), doubtful=amount.doubtful or is_glued_whole)
    # The dot of "Rs." and "kr." is no decimal mark.
    found = _NUMBER.fullmatch(shape.replace("Rs.", "Rs ").replace("kr.", "kr "))
    if not found:
        return None
    around = f"{found['before']}0{found['after']}"
    unit = named[0] if (named := _UNIT.search(around)) else None
    if "N" in (bare := around.replace(unit, "", 1) if unit else around) or "U" in bare:
        return None
    frame = "".join((around.replace(unit, "U", 1) if unit else around).replace("0", "N").split())
    frame = frame.translate({ord(minus): "-" for minus in _MINUS})
    body, exponent = found["body"], found["exponent"] or ""
    dot, comma = (_digits(shape, *found.span("body"), mark, grouping=not exponent) for mark in ".,")
    if frame not in _FRAMES or not (dot or comma) or (exponent and unit):
        return None
    unmarked = dot == comma
    glued = bool(unit and unit.isalpha() and unit.isupper() and shape.strip() in (unit + body, body + unit))
    return NumberLayout(
        dot=dot,
        comma=comma,
        negative=_FRAMES[frame],
        unit=unit,
        exponent=digit_places(shape, *found.span("exponent")),
        exponent_negative=bool(exponent) and exponent[0] in _MINUS,
        plain_dot=body.count(".") == 1 and "," not in body,
        code=frame == "+N" and unmarked and not exponent and body.count("0") >= _PHONE_DIGITS,
        doubtful=(unmarked and (exponent[:1] == "0" or glued))
        or (frame == "N" and body.count(".") == 3 and "," not in body),
    )


def _digits(shape: str, start: int, end: int, mark: str, grouping: bool) -> Digits | None:
    whole, _, fraction = shape[start:end].partition(mark)
    if fraction.strip("0") or (whole.strip("0") and not (grouping and _GROUPED.fullmatch(whole))):
        return None
    middle = start + len(whole)
    return Digits(digit_places(shape, start, middle), digit_places(shape, middle, end))
