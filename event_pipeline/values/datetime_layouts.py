"""The ways in which people write a date or a time."""

import re
from calendar import monthrange
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from event_pipeline.values.month_names import (
    ENGLISH_MONTH,
    english_month,
    first_language_month,
    is_weekday,
    months_named,
)
from event_pipeline.values.shapes import Cells, Places, Shapes, digit_places, shape_parser
from event_pipeline.values.zone_names import ZONE_MINUTES, ZONE_NAME

WEEKDAY = "mon(?:day)?|tue(?:s|sday)?|wed(?:nesday)?|thu(?:r|rs|rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?"

_FLAGS = re.IGNORECASE | re.ASCII
_NAME = rf"(?P<month_name>{ENGLISH_MONTH})\.?"
_LETTER = r"(?:[a-z]|[^\x00-\xbf\u060c\u2000-\u206f])"
_WORD = rf"{_LETTER}{{2,}}(?:[-'’ ]{_LETTER}+){{0,2}}?"
_ANY_NAME = rf"ב?(?P<any_name>(?:d['’])?{_WORD})\.?"
_DAY = r"(?P<day>00?)(?:st|nd|rd|th|er|º|°)?"
_YEAR = r"(?P<year>0000|00)"
_CLOCK = (
    r"(?P<hour>00?)(?::(?P<minute>00)(?::(?P<second>00)(?:[.,](?P<fraction>0+))?)?)?"
    r"(?: ?(?P<meridiem>[ap])\.?m\.?)?"
)
# As Oracle and Db2 write it. Only a date before it tells it from a date or a code.
_DOTTED_CLOCK = r"(?P<hour>00?)\.(?P<minute>00)\.(?P<second>00)(?:[.,](?P<fraction>0+))?(?: ?(?P<meridiem>[ap])m)?"
_ZONE = (
    rf"(?: (?P<zone_name>(?-i:{ZONE_NAME}))|"
    r"(?: ?(?P<utc>z|utc|gmt))?(?: ?(?P<sign>[-+])(?P<offset_hour>00?)(?:(?P<offset_colon>:)?(?P<offset_minute>00))?)?)"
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
# Since edition 2. A month's short name never leads a short year here, or codes such as SET-12-24 would be dates.
_LOCAL_DATES = (
    r"(?P<year>0000) ?[年년] ?(?P<month>00?) ?[月월] ?(?P<day>00?) ?[日일号](?: ?\(\D{1,3}\))?",
    r"(?P<year>0000)\. (?P<month>00?)\. (?P<day>00?)\.?",
    r"(?P<either>00?)\. (?P<other>00?)\. (?P<year>0000)\.?",
    r"(?:ngày )?(?P<day>00?) (?:tháng|thg) (?P<month>00?)(?:,| năm)? (?P<year>0000)",
    rf"{_DAY}(?: de |\. |[-/. ])? *{_ANY_NAME}(?:, *|[-/]| del? | *)(?P<year>0000)(?: ?(?:г|р|r|ж|года|року|roku))?\.?",
    rf"(?P<year>0000)(?:\.| m\.)? {_ANY_NAME} (?P<day>00?)(?:\.| d\.)?",
    rf"(?P<year>0000)\. gada (?P<day>00?)\. {_ANY_NAME}",
    rf"{_ANY_NAME} (?P<day>00?),? (?P<year>0000)",
)
_LOCAL_CLOCKS = (
    rf"(?:,? +(?:(?:um|à|a las|às|alle|om|kl\.|в|o) +)?{_CLOCK}(?: Uhr)?{_ZONE})?",
    r" ?(?P<hour>00?)[時时시] ?(?P<minute>00?)[分분](?: ?(?P<second>00?)[秒초])?",
)
_LOCAL_PATTERNS = tuple(
    rf"(?:(?P<weekday_before>{_WORD})\.?[,،]? +(?:den )?)??{date}(?:,? ?(?P<weekday_after>{_LETTER}{{3,}}))??{clock}"
    for date in _LOCAL_DATES
    for clock in _LOCAL_CLOCKS
)


class DatetimeLayout(NamedTuple):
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
    named_offset: int = 0  # in minutes, of a zone's abbreviation
    month_name: str = ""  # unless it is English
    is_month_disputed: bool = False  # `named_month` is then only one of those that the name may mean
    edition: int = 1  # the first that reads it


_DIGIT_FIELDS = DatetimeLayout._fields[: DatetimeLayout._fields.index("named_month")]
_MAY_BE_LOCAL = re.compile(r"(?<!0)0000\D{1,24}00?(?!0)|(?<!0)00?\D{1,30}0000(?!0)")
_STAND_INS = str.maketrans({"\u00a0": " ", "\u202f": " ", "−": "-"})


def datetime_groups(shapes: Shapes, edition: int) -> Iterator[tuple[DatetimeLayout | None, Cells]]:
    for layout, cells in shapes.groups(parse_datetime):
        yield layout if layout and layout.edition <= edition else None, cells


@shape_parser
def parse_datetime(shape: str) -> DatetimeLayout | None:
    text = shape.translate(_STAND_INS)
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    if end - start < 3 or not (text[start] == "0" or text[start].isalpha()):
        return None
    for edition in (1, 2):
        patterns = map(_compiled, _PATTERNS if edition == 1 else _LOCAL_PATTERNS)
        matches = (pattern.fullmatch(text, start, end) for pattern in patterns)
        if layout := next(filter(None, (_layout(shape, found, edition) for found in matches if found)), None):
            return layout
        if not _MAY_BE_LOCAL.search(text):
            break
    return None


def _named_month(part: dict[str, str], shape: str) -> dict[str, Any] | None:
    """The layout's fields for the month's name, if there is one. None if the word is no month."""
    name = part.get("month_name") or part.get("any_name")
    if not name:
        return {}
    if re.fullmatch(ENGLISH_MONTH, name, _FLAGS):
        return {"named_month": english_month(name)}
    if month := first_language_month(name):
        return {"named_month": month, "month_name": name}
    # Letters that touch a digit are far more often part of an id, which is no reason to load every language.
    if f"0{name}" in shape or f"{name}0" in shape or not (months := set(months_named(name).values())):
        return None
    longest = max(months, key=lambda month: monthrange(2000, month)[1])
    return {"named_month": longest, "month_name": name, "is_month_disputed": len(months) > 1, "edition": 2}


def _layout(shape: str, found: re.Match[str], edition: int) -> DatetimeLayout | None:
    part = {name: value for name, value in found.groupdict().items() if value}
    if "hour" in part and "minute" not in part and "meridiem" not in part:
        return None
    # 09:00-10:00 is a range. Programs that write an offset write the seconds too, or at least ISO's T.
    unsure = part.get("sign") == "-" and "second" not in part and "utc" not in part
    if unsure and ("iso" not in part or "offset_minute" not in part or "meridiem" in part):
        return None
    weekdays = (part[name] for name in ("weekday_before", "weekday_after") if name in part)
    if (month := _named_month(part, shape)) is None or not all(map(is_weekday, weekdays)):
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
    fields |= {"edition": 2 if "zone_name" in part else edition, **month}
    return DatetimeLayout(
        **fields,
        named_offset=ZONE_MINUTES.get(part.get("zone_name", ""), 0),
        may_be_range=unsure and "offset_colon" in part,
        offset_sign=-1 if part.get("sign") == "-" else int("sign" in part or "utc" in part or "zone_name" in part),
        compact=found[0] == "0" * 8,
        code_like=alone and (version or (short_year and mark in ("-", "."))),
        year_may_lead=short_year and mark == "-" and part["either"] == "00",
    )


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Each when it is first needed, since compiling all takes longer than reading a small file."""
    return re.compile(pattern, _FLAGS)
