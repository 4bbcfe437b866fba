"""Takes ranges such as 2025-05-20 22:00-01:00 apart, leaving each end spelled as the file spells it."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.types import TIME
from event_pipeline.values.casts import cast

_CLOCK = r"\d{1,2}:\d\d(?::\d\d)?"
_HALF_DAY = r"\d{1,2}(?::\d\d){0,2} ?[AaPp]\.?[Mm]\.?"
_DASH = r" ?(?:-|–|—|to) ?"
# Both times have AM or PM, or neither: in 8:00-10:00 PM the start is unclear.
_WITHIN_A_DAY = [
    rf"^(?P<day>[^:]{{6,40}}[ T]|)(?P<start>{time}){_DASH}(?P<end>{time})$" for time in (_CLOCK, _HALF_DAY)
]
_WHOLE = r"(?:\d{4}-\d\d-\d\d|\d{1,2}[/.]\d{1,2}[/.]\d{2,4})(?:[ T]" + _CLOCK + r"(?:Z|[-+]\d\d:\d\d)?)?"
_TWO_DATETIMES = rf"^(?P<day>)(?P<start>{_WHOLE})(?:{_DASH}|/)(?P<end>{_WHOLE})$"
_FORMS = (*_WITHIN_A_DAY, _TWO_DATETIMES)


@dataclass(frozen=True)
class Ranges:
    start: pa.Array  # a cell that is no range stays whole here, so that it loads or is quarantined
    end: pa.Array
    next_day: pa.Array  # whether the end falls a day after the date that it is spelled with


def is_range(text: str) -> bool:
    return any(re.match(form, text.strip()) for form in _FORMS)


def split_ranges(cells: pa.Array) -> Ranges:
    trimmed = pc.utf8_trim_whitespace(cells)
    found = pc.extract_regex(trimmed, _FORMS[0])
    for form in _FORMS[1:]:
        if found.null_count > cells.null_count:
            found = pc.if_else(found.is_valid(), found, pc.extract_regex(trimmed, form))
    day, start, end = found.flatten()
    is_midnight = pc.is_in(end, pa.array(["24:00", "24:00:00"]))
    end = pc.if_else(is_midnight, "00:00", end)
    earlier = pc.less(*(cast(times, TIME, ValueFormat()).values for times in (end, start))).fill_null(False)
    return Ranges(
        start=pc.coalesce(pc.binary_join_element_wise(day, start, ""), cells),
        end=pc.binary_join_element_wise(day, end, ""),
        next_day=pc.and_(pc.or_(earlier, is_midnight), pc.not_equal(day, "").fill_null(False)),
    )
