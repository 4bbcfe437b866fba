"""The value of dates and times that share a layout, and the traits that decide which types they fit."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from event_pipeline.values.datetime_layouts import DatetimeLayout
from event_pipeline.values.shapes import ZERO, Cells, Places, Vector

SECOND = 10**6
DAY = 86_400 * SECOND
FIRST, LAST = -719_162 * DAY, 2_932_897 * DAY - 1  # the years 1 to 9999
ORDERS = ("dmy", "mdy", "ymd")
# Two-digit years from the first of these, and below the second, could be in either century.
EARLY_PIVOT, LATE_PIVOT = 40, 69

# A cell's traits are a sum of these. One that is no real date or time has none.
DATED = 1
CLOCK_ONLY = 2
TIMED = 4
PAST_MIDNIGHT = 8  # or at an offset other than zero
ZONED = 16
FINER = 32  # than microseconds
MID_CENTURY = 64
OUT_OF_ORDER = 128  # a date, but not in the order given; with none given, one whose order matters
CODE_LIKE = 256
COMPACT = 512
YEAR_MAY_LEAD = 1024
RANGE_LIKE = 2048  # its offset could be the end of a range, unless another cell has one that could not
SHORT_YEAR = 4096  # two digits, which are read as 20xx unless a pivot is given

_WEEKDAYS = ("thu", "fri", "sat", "sun", "mon", "tue", "wed")  # from 1 January 1970


class Datetimes:
    def __init__(self, layout: DatetimeLayout, cells: Cells, pivot: int | None) -> None:
        self._layout, self._cells, self._pivot = layout, cells, pivot
        self._readings: dict[str, tuple[Vector, Vector]] = {}
        self._clock, self._traits, self._real = self._read_clock()

    def read(self, order: str | None) -> tuple[Vector, Vector]:
        """Microseconds since 1970 or since midnight, in UTC where an offset is written, and each cell's traits."""
        layout = self._layout
        if not layout.year:
            return self._clock, (self._traits | CLOCK_ONLY) * self._real
        if layout.either:
            days, traits = self._in_order(order)
        else:
            month = self._cells.integer(layout.month) if layout.month else np.full(len(self._cells), layout.named_month)
            days, traits = self._date(layout.year, month, self._cells.integer(layout.day))
        values = days * DAY + self._clock
        real = self._real & (traits != 0)
        if layout.offset_hour or layout.named_offset:
            real &= (values >= FIRST) & (values <= LAST)
        return values, (traits | self._traits) * real

    def _in_order(self, order: str | None) -> tuple[Vector, Vector]:
        layout = self._layout
        (days, dmy), (swapped, mdy) = self._reading("dmy"), self._reading("mdy")
        plain, possible = (dmy != 0) & (mdy != 0) & (days == swapped), (dmy | mdy) != 0
        if layout.year_may_lead:
            led, ymd = self._reading("ymd")
            plain &= (ymd == 0) | (led == days)
            possible |= ymd != 0
        if order is None or (order == "ymd" and len(layout.year) + len(layout.either) != 4):
            traits = dmy * plain
        else:
            days, traits = self._reading(order)
        return days, np.where((traits == 0) & possible, np.int16(DATED | OUT_OF_ORDER), traits)

    def _reading(self, order: str) -> tuple[Vector, Vector]:
        if order not in self._readings:
            layout = self._layout
            places = dict(zip(order, (layout.either, layout.other, layout.year), strict=True))
            days, traits = self._date(places["y"], self._cells.integer(places["m"]), self._cells.integer(places["d"]))
            if order == "ymd" and layout.year_may_lead:
                traits[traits != 0] |= YEAR_MAY_LEAD
            self._readings[order] = days, traits
        return self._readings[order]

    def _date(self, year_places: Places, month: Vector, day: Vector) -> tuple[Vector, Vector]:
        year, traits = self._cells.integer(year_places), np.full(len(day), DATED, np.int16)
        if len(year_places) == 2:
            traits[(year >= EARLY_PIVOT) & (year < LATE_PIVOT)] |= MID_CENTURY
            traits[year < EARLY_PIVOT] |= SHORT_YEAR
            year = year + np.where(year >= (LATE_PIVOT if self._pivot is None else self._pivot), 1900, 2000)
        starts, lengths = _calendar()
        index = year * 12 + month - 1
        days = starts.take(index, mode="clip") + (day - 1)
        real = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= lengths.take(index, mode="clip"))
        if self._layout.compact:
            real &= (year >= 1800) & (year < 2200) | (year == 9999)
        if self._layout.weekday is not None and len(year_places) == 4:
            real &= days % 7 == self._name(self._layout.weekday, _WEEKDAYS)
        return days, traits * real

    def _read_clock(self) -> tuple[Vector, Vector, Vector]:
        layout, cells = self._layout, self._cells
        fixed = TIMED * bool(layout.hour) | ZONED * bool(layout.offset_sign)
        traits = np.full(len(cells), fixed | CODE_LIKE * layout.code_like | COMPACT * layout.compact, np.int16)
        if not layout.hour:
            return np.zeros(len(cells), np.int64), traits, np.ones(len(cells), bool)
        hour, minute, second = map(cells.integer, (layout.hour, layout.minute, layout.second))
        real = (hour < 24) & (minute < 60) & (second < 60)
        if layout.meridiem is not None:
            real &= (hour >= 1) & (hour <= 12)
            hour = hour % 12 + 12 * (cells.byte(layout.meridiem) | 32 == ord("p"))
        clock = (hour * 3600 + minute * 60 + second).astype(np.int64) * SECOND
        if micros := layout.fraction[:6]:
            clock += cells.integer(micros) * 10 ** (6 - len(micros))
        for place in layout.fraction[6:]:
            traits |= (cells.byte(place) != ZERO) * np.int16(FINER)
        past = clock != 0
        if layout.named_offset:
            clock -= layout.named_offset * 60 * SECOND
            past[:] = True
        if layout.offset_hour:
            hours, minutes = cells.integer(layout.offset_hour), cells.integer(layout.offset_minute)
            real &= (hours <= 14) & (minutes < 60)
            offset = (hours * 60 + minutes).astype(np.int64) * (60 * SECOND * layout.offset_sign)
            past |= offset != 0
            if layout.may_be_range:
                length = (-offset - clock) % DAY
                traits |= ((length > 0) & (length <= DAY // 2)) * np.int16(RANGE_LIKE)
                real &= (hours <= 12) & ((minutes == 0) | ((minutes == 30) & np.isin(hours, (2, 3, 4, 9))))
            clock -= offset
        return clock, traits | past * np.int16(PAST_MIDNIGHT), real

    def _name(self, place: int | None, names: Sequence[str]) -> Vector:
        """Which of the names each cell has at this place. Parsing has shown that it has one."""
        assert place is not None
        written = (self._cells.digits(range(place, place + 3)) | 32).view("S3").ravel()
        known = np.array(names, "S3")
        order = known.argsort()
        return order[np.searchsorted(known[order], written)]


def start_of(year: int) -> int:
    return int(_calendar()[0][year * 12]) * DAY


@cache
def _calendar() -> tuple[Vector, Vector]:
    """The first day and the length of each month since the year 0."""
    starts = (np.arange(10_000 * 12 + 1) - 1970 * 12).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    return starts, np.diff(starts).astype(np.int8)
