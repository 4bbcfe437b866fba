"""The ways in which people write a date or a time."""

import re
from functools import cache
from typing import Any, NamedTuple

from event_pipeline.values.month_names import ENGLISH_MONTH, MONTH, MONTHS
from event_pipeline.values.shapes import Places, digit_places, shape_parser

WEEKDAY = "mon(?:day)?|tue(?:s|sday)?|wed(?:nesday)?|thu(?:r|rs|rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?"

_FLAGS = re.IGNORECASE | re.ASCII
_NAME = rf"(?P<month_name>{ENGLISH_MONTH})\.?"
# Other languages put the day first. Elsewhere their short names would be taken from codes such as SET-12-24.
_ANY_NAME = rf"(?P<month_name>(?u:{MONTH}))\.?"
_DAY = r"(?P<day>00?)(?:st|nd|rd|th|er|º|°)?"
_YEAR = r"(?P<year>0000|00)"
_CLOCK = (
    r"(?P<hour>00?)(?::(?P<minute>00)(?::(?P<second>00)(?:[.,](?P<fraction>0+))?)?)?"
    r"(?: ?(?P<meridiem>[ap])\.?m\.?)?"
)
# As Oracle and Db2 write it. Only a date before it tells it from a date or a code.
_DOTTED_CLOCK = r"(?P<hour>00?)\.(?P<minute>00)\.(?P<second>00)(?:[.,](?P<fraction>0+))?(?: ?(?P<meridiem>[ap])m)?"
_ZONE = (
    r"(?: ?(?P<utc>z|utc|gmt))?(?: ?(?P<sign>[-+])(?P<offset_hour>00?)(?:(?P<offset_colon>:)?(?P<offset_minute>00))?)?"
)
_DATES = (
    r"(?P<year>0000)(?P<mark>[-/.])(?P<month>00?)(?P=mark)(?P<day>00?)",
    rf"(?P<either>00?)(?P<mark>[-/.])(?P<other>00?)(?P=mark){_YEAR}",
    rf"{_DAY}(?: of | de |\. |[-/. ])? *{_ANY_NAME}(?:, *|[-/]| del? | *){_YEAR}",
    rf"{_NAME}(?:[-/]| *){_DAY}(?:, *|[-/]| +){_YEAR}",
    rf"(?P<year>0000)[-/ ]{_NAME}[-/ ]{_DAY}",
)
_PREFIX = rf"(?:(?P<weekday>{WEEKDAY})\.?,? +)?"
_PATTERNS = (
    *(rf"{_PREFIX}{date}(?:(?:(?P<iso>T)|,? +(?:at +)?){_CLOCK}{_ZONE})?" for date in _DATES),
    rf"(?P<year>0000)(?P<month>00)(?P<day>00)"
    rf"(?:T(?P<hour>00)(?P<minute>00)(?P<second>00)(?:\.(?P<fraction>0+))?{_ZONE})?",
    *(rf"{date}[- ]{_DOTTED_CLOCK}" for date in _DATES[:3]),
    rf"{_PREFIX}{_NAME} +{_DAY} {_CLOCK}{_ZONE} (?P<year>0000)",
    _CLOCK,
)


class MomentLayout(NamedTuple):
    """A name's place is that of its first letter."""

    year: Places = ()
    month: Places = ()
    day: Places = ()
    either: Places = ()  # the day or the month, as `other` is the month or the day
    other: Places = ()
    hour: Places = ()
    minute: Places = ()
    second: Places = ()
    fraction: Places = ()
    offset_hour: Places = ()
    offset_minute: Places = ()
    named_month: int = 0  # the month itself, which the shape spells out
    weekday: int | None = None
    meridiem: int | None = None
    offset_sign: int = 0  # 0 if no zone is written
    compact: bool = False  # 20250403, which is also a number
    code_like: bool = False  # 12-03-04, 1.2.10
    year_may_lead: bool = False
    may_be_range: bool = False  # T09:00-10:00


_DIGIT_FIELDS = MomentLayout._fields[: MomentLayout._fields.index("named_month")]
_STAND_INS = str.maketrans({"\u00a0": " ", "\u202f": " ", "−": "-"})


@shape_parser
def parse_moment(shape: str) -> MomentLayout | None:
    text = shape.translate(_STAND_INS)
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    if end - start < 3 or not (text[start] == "0" or text[start].isalpha()):
        return None
    matches = (pattern.fullmatch(text, start, end) for pattern in _compiled())
    if not (found := next(filter(None, matches), None)):
        return None
    part = {name: value for name, value in found.groupdict().items() if value}
    if "hour" in part and "minute" not in part and "meridiem" not in part:
        return None
    # 09:00-10:00 is a range. Programs that write an offset write the seconds too, or at least ISO's T.
    unsure = part.get("sign") == "-" and "second" not in part and "utc" not in part
    if unsure and ("iso" not in part or "offset_minute" not in part or "meridiem" in part):
        return None
    if "month_name" in part and part["month_name"].lower() not in MONTHS:
        return None
    if "sign" in part and (part.get("utc") in ("z", "Z") or "minute" not in part):
        return None
    fields: dict[str, Any] = {name: digit_places(shape, *found.span(name)) for name in _DIGIT_FIELDS if name in part}
    for name in ("weekday", "meridiem"):
        if name in part:
            fields[name] = len(shape[: found.start(name)].encode())
    mark, short_year = part.get("mark"), part.get("year") == "00"
    alone = "hour" not in part and "weekday" not in part
    version = mark == "." and "0" in (part.get("month"), part.get("day"))
    return MomentLayout(
        **fields,
        named_month=MONTHS.get(part.get("month_name", "").lower(), 0),
        may_be_range=unsure and "offset_colon" in part,
        offset_sign=-1 if part.get("sign") == "-" else int("sign" in part or "utc" in part),
        compact=found[0] == "0" * 8,
        code_like=alone and (version or (short_year and mark in ("-", "."))),
        year_may_lead=short_year and mark == "-" and part["either"] == "00",
    )


@cache
def _compiled() -> list[re.Pattern[str]]:
    return [re.compile(pattern, _FLAGS) for pattern in _PATTERNS]
