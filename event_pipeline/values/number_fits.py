"""Which decimal mark, unit and type keep a column's numbers."""

from collections.abc import Iterable, Mapping
from functools import reduce
from operator import or_
from typing import Literal

from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.types import DOUBLE, LONG, MAX_PRECISION, TEXT, ColumnType, decimal
from event_pipeline.values.evidence import Evidence, Extent, NumberStyle, NumberTally, Tally, total
from event_pipeline.values.findings import Ambiguity, Fit
from event_pipeline.values.numbers import LONG_DIGITS
from event_pipeline.values.scalar_casts import is_whole
from event_pipeline.values.words import quoted

Mark = Literal[".", ","]
Styles = Mapping[NumberStyle, NumberTally]

_USUAL_PRECISION = 18
_MONEY_SCALE = 2
_OPTIONS = {"dot": {"decimal_mark": "."}, "comma": {"decimal_mark": ","}}
_CREDITS = {"text": {"meaning": "text"}, "positive": {"credit": "positive"}, "negative": {"credit": "negative"}}
_NAMES = {".": "dot", ",": "comma"}


def fit_numbers(
    evidence: Evidence, wanted: ColumnType | None, known: ValueFormat, answered: bool, comma_likely: bool
) -> Fit:
    """With no wanted type, the one that suits the numbers, whatever else the column holds."""
    if evidence.native and evidence.native.is_number:
        found = _fit(evidence, evidence.numbers, wanted, known.replace(decimal_mark="."), True, False)
        format = found.format.replace(decimal_mark=known.decimal_mark)
        return Fit(found.type, format, found.invalid_values, found.invalid_examples, found.ambiguities)
    sure = {style: tally for style, tally in evidence.numbers.items() if not style.doubtful}
    found = _fit(evidence, sure, wanted, known, answered, comma_likely)
    if len(sure) < len(evidence.numbers) and found.type.is_number and not is_whole(found.type):
        return _fit(evidence, evidence.numbers, wanted, known, answered, comma_likely)
    return found


def _fit(
    evidence: Evidence, styles: Styles, wanted: ColumnType | None, known: ValueFormat, answered: bool, comma: bool
) -> Fit:
    if evidence.has_zero_code or known.meaning == "text" or any(style.code for style in styles):
        return Fit(TEXT, known)
    mark, ambiguity = _settle_mark(styles, known, answered, comma)
    commoner = max(".,", key=lambda one: sum(tally.count for s, tally in styles.items() if one in s.marks))
    likely = mark or commoner
    read = {style: tally for style, tally in styles.items() if likely in style.marks or ambiguity}
    units = {style.unit for style in read} | ({known.unit} if wanted and known.unit else set())
    named = units - {None}
    if len(named) > 1 or ("%" in units and None in units):
        return Fit(TEXT, known)
    unit = named.pop() if named else None
    extent = _widest(tally.extents[likely if likely in style.marks else style.marks] for style, tally in read.items())
    money = unit not in (None, "%")
    if wanted:
        type = _widened(wanted, extent, money)
    elif evidence.native and evidence.native.is_number and _holds(evidence.native, extent):
        type = evidence.native
    else:
        type = _suited(extent, money)
    if type == TEXT:
        return Fit(TEXT, known)
    others = [evidence.free_text, evidence.not_numbers, evidence.structs, evidence.lists]
    invalid_values = total(others + [tally for style, tally in evidence.numbers.items() if style not in read])
    if type == DOUBLE and evidence.native == DOUBLE:
        special = evidence.words["non_finite"]
        invalid_values = Tally(
            invalid_values.count - special.count, tuple(c for c in invalid_values.examples if c not in special.examples)
        )
    if not unit and known.unit != "%":
        unit = known.unit
    credit, about_credit = _settle_credit(read, known)
    format = known.replace(decimal_mark=mark, unit=unit, credit=credit)
    return Fit(
        type, format, invalid_values.count, invalid_values.examples, tuple(filter(None, (ambiguity, about_credit)))
    )


def _settle_credit(styles: Styles, known: ValueFormat) -> tuple[str | None, Ambiguity | None]:
    """Where only credits are marked, the bare amounts are the debits, and it may be the credits that are negative."""
    examples = {style.side: tally.examples[0] for style, tally in styles.items() if style.side}
    if known.credit or not examples:
        return known.credit, None
    if "DR" in examples:
        return "positive", None
    text = f"{quoted(examples['CR'])} could be positive or negative, since no amount is marked DR"
    return None, Ambiguity("credit", text, _CREDITS)


def _settle_mark(
    styles: Styles, known: ValueFormat, answered: bool, comma_likely: bool
) -> tuple[Mark | None, Ambiguity | None]:
    proof = {style.marks: quoted(tally.examples[0]) for style, tally in styles.items() if len(style.marks) == 1}
    if mark := known.decimal_mark:
        against = proof.get("," if mark == "." else ".")
        if not against or answered:
            return mark, None
        text = f"{against} is not written with a decimal {_NAMES[mark]}, as this column's numbers have been"
        return mark, Ambiguity("decimal_mark", text, _OPTIONS, contradicts=True)
    if len(proof) == 2:
        text = f"{proof['.']} needs a decimal dot and {proof[',']} a decimal comma"
        return None, Ambiguity("decimal_mark", text, _OPTIONS, contradicts=True)
    if proof:
        return ("." if "." in proof else ","), None
    for style, tally in styles.items():
        if style.either == "," or (style.either and comma_likely):
            text = f"the {_NAMES[style.either]} in {quoted(tally.examples[0])} could mark decimals or thousands"
            return None, Ambiguity("decimal_mark", text, _OPTIONS)
    return None, None


def _widest(extents: Iterable[Extent]) -> Extent:
    return reduce(or_, extents, Extent())


def _holds(type: ColumnType, extent: Extent) -> bool:
    if type.kind == "double":
        return not extent.past_double
    if type.kind == "long":
        return not extent.scale and not extent.past_long
    return extent.scale <= type.scale and extent.whole <= type.precision - type.scale


def _suited(extent: Extent, money: bool) -> ColumnType:
    if extent.floats and not money and not extent.past_double:
        return DOUBLE
    if not extent.written_scale and not money and not extent.past_long:
        return LONG
    for scale in _scales(extent, money):
        if extent.whole + scale <= MAX_PRECISION:
            return decimal(_USUAL_PRECISION if extent.whole + scale <= _USUAL_PRECISION else MAX_PRECISION, scale)
    return TEXT


def _scales(extent: Extent, money: bool) -> tuple[int, int]:
    """The scale that reads best, and the least that will do."""
    return max(extent.written_scale, _MONEY_SCALE * money), extent.scale


def _widened(wanted: ColumnType, extent: Extent, money: bool) -> ColumnType:
    if _holds(wanted, extent):
        return wanted
    if wanted.kind == "double":
        return TEXT
    whole = max(extent.whole, LONG_DIGITS if wanted.kind == "long" else wanted.precision - wanted.scale)
    if extent.scale <= wanted.scale:
        if (digits := whole + wanted.scale) <= MAX_PRECISION:
            return decimal(_USUAL_PRECISION if digits <= _USUAL_PRECISION else MAX_PRECISION, wanted.scale)
    else:
        for scale in _scales(extent, money):
            # No more precision than is needed, which leaves room for the scale to grow again.
            if whole + scale <= MAX_PRECISION:
                return decimal(max(whole + scale, _USUAL_PRECISION), scale)
    # These give up whole digits that the old type had. The rebuild checks that no loaded value needs them.
    if extent.floats and not money and not extent.past_double:
        return DOUBLE
    scale = max(extent.scale, wanted.scale)
    return decimal(MAX_PRECISION, scale) if extent.whole + scale <= MAX_PRECISION else TEXT
