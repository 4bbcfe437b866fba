"""What all of a column's cells show, in bounded memory, whichever type and format are asked about later."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.schema.formats import EDITION
from event_pipeline.schema.types import ColumnType
from event_pipeline.values import datetimes
from event_pipeline.values.arrow import is_list
from event_pipeline.values.datetime_layouts import WEEKDAY, datetime_groups, parse_datetime
from event_pipeline.values.day_numbers import are_day_numbers
from event_pipeline.values.digits import with_ascii_digits
from event_pipeline.values.header_hints import hints
from event_pipeline.values.month_names import ENGLISH_MONTH
from event_pipeline.values.nested import as_json, field_type, fields_of, is_nested, plain
from event_pipeline.values.null_marks import are_null_marks
from event_pipeline.values.number_layouts import UNIT, NumberLayout, number_groups, parse_number
from event_pipeline.values.numbers import Numbers
from event_pipeline.values.shapes import LONGEST_VALUE, ZERO, Cells, Shapes, Vector
from event_pipeline.values.words import BOOLEAN_STAND_INS, BOOLEANS, EXAMPLES, NON_FINITE, few
from event_pipeline.values.written_forms import Clocks, Fractions
from event_pipeline.values.zone_names import ZONE_NAME

QUARTER_HOUR = 900 * datetimes.SECOND
_MAX_QUARTERS = 1 << 19
_TRIED_AS_EXAMPLES = 4 * EXAMPLES
_PROBES = 16
_SMALL_CHUNK = 256
_MASK = str.maketrans("123456789", "0" * 9)

# Every blank or typed cell matches this. Free text fails within a few letters, and needs no shape.
_SPACE = r"\s\x0b\x1c-\x1f\x{85}\x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}"
_SIGN = rf"[{_SPACE}()+\-−–.,'’/:]"
_WORDS = "|".join(sorted({*BOOLEANS, *BOOLEAN_STAND_INS, *NON_FINITE}))
_MAY_BE_TYPED = (
    rf"^(?:{_SIGN}|[0-9]|{UNIT}|{ZONE_NAME}|"
    rf"(?i:{ENGLISH_MONTH}|{WEEKDAY}|{_WORDS}|[ap]\.?m|st|nd|rd|th|er|º|°|of|del?|at|utc|gmt|[cd]r|[etz]))*$|"
    # A date in any language: a day and a year with a word or a mark between or before them, unlike a hexadecimal id.
    rf"^(?:\D{{0,40}}[{_SPACE}])?(?:\d\d?[-a-fA-F]{{0,4}}[^-\da-fA-F]\D{{0,30}}\d\d(?:\d\d)?(?:{_SIGN}|[гrрж]|$)|"
    rf"\d{{4}}[年년. ]\D{{0,20}}\d\d?(?:\D|$)|\d\d?(?:,|\. \d\d?\.| th\D+ \d\d?\D*)? \d{{4}})"
)


@dataclass
class Tally:
    count: int = 0
    examples: tuple[str, ...] = ()

    def add(self, array: pa.Array, rows: Vector) -> None:
        self.count += len(rows)
        if len(self.examples) < EXAMPLES:
            tried = array.take(rows[:_TRIED_AS_EXAMPLES])
            cells = (as_json(tried) if is_nested(tried) else tried).to_pylist()
            self.examples = few([*self.examples, *(cell[:LONGEST_VALUE] for cell in cells)])


def total(tallies: Sequence[Tally]) -> Tally:
    return Tally(sum(tally.count for tally in tallies), few(cell for tally in tallies for cell in tally.examples))


@dataclass
class Extent:
    """The most that some numbers ask of a type."""

    whole: int = 0
    scale: int = 0
    written_scale: int = 0
    past_long: bool = False
    past_double: bool = False
    floats: bool = False

    def add(self, numbers: Numbers) -> None:
        self.whole = max(self.whole, numbers.most_whole_digits())
        self.scale = max(self.scale, numbers.most_scale())
        written = 0 if numbers.layout.exponent else len(numbers.places.fraction)
        self.written_scale = max(self.written_scale, self.scale, written)
        self.past_long = self.past_long or not numbers.within_long().all()
        self.past_double = self.past_double or not numbers.fit_double().all()
        self.floats = self.floats or numbers.look_like_floats()

    def __or__(self, other: "Extent") -> "Extent":
        return Extent(**{name: max(value, getattr(other, name)) for name, value in vars(self).items()})


class NumberStyle(NamedTuple):
    marks: str  # the decimal marks with which it reads
    either: str  # the mark that it holds, if it reads two ways
    unit: str | None
    code: bool
    doubtful: bool
    side: str


@dataclass
class NumberTally(Tally):
    extents: dict[str, Extent] = field(default_factory=lambda: defaultdict(Extent))


class Quarters:
    """How many times with no zone fall in each quarter of an hour, to find those that a zone skips or repeats."""

    def __init__(self) -> None:
        self.overflowed = False
        self._quarters, self._counts = np.zeros(0, np.int32), np.zeros(0, np.int64)
        self._waiting: list[Vector] = []
        self._waiting_count = 0

    def add(self, times: Vector) -> None:
        if not self.overflowed:
            self._waiting.append((times // QUARTER_HOUR).astype(np.int32))
            self._waiting_count += len(times)
            if self._waiting_count > _MAX_QUARTERS:
                self.overflowed = len(self.counted()[0]) > _MAX_QUARTERS

    def counted(self) -> tuple[Vector, Vector]:
        """When each quarter starts, and its count."""
        if self._waiting:
            quarters, counts = np.unique(np.concatenate(self._waiting), return_counts=True)
            merged, which = np.unique(np.concatenate([self._quarters, quarters]), return_inverse=True)
            self._quarters = merged
            self._counts = np.bincount(which, np.concatenate([self._counts, counts])).astype(np.int64)
            self._waiting, self._waiting_count = [], 0
        return self._quarters.astype(np.int64) * QUARTER_HOUR, self._counts


class DatetimeTallies:
    """Dates and times by their traits, as read in one order."""

    def __init__(self) -> None:
        self.by_traits: dict[int, Tally] = defaultdict(Tally)
        self.local = Quarters()
        # Of the dates with two-digit years that are read as 20xx.
        self.earliest, self.latest, self.latest_cell = datetimes.LAST, datetimes.FIRST, ""

    def add(self, array: pa.Array, cells: Cells, values: Vector, traits: Vector) -> None:
        for found in np.flatnonzero(np.bincount(traits)).tolist():
            chosen = traits == found
            self.by_traits[found].add(array, cells.rows[chosen])
            if found & datetimes.DATED and not found & (datetimes.ZONED | datetimes.OUT_OF_ORDER):
                self.local.add(values[chosen])
            if found & datetimes.SHORT_YEAR:
                short = values[chosen]
                self.earliest = min(self.earliest, int(short.min()))
                if short[last := short.argmax()] > self.latest:
                    self.latest, self.latest_cell = int(short[last]), array[cells.rows[chosen][last]].as_py()


class Evidence:
    """Of a column, or of a field or the items inside one."""

    def __init__(self, name: str, native: ColumnType | None, edition: int = EDITION) -> None:
        self.name, self.native, self.edition = name, native, edition
        self.present = 0  # blank cells too
        self.scalars = 0
        self.null_marks = Tally()  # they count as scalars, and are in no other tally
        self.has_zero_code = False  # 00000000, which is no date, but among numbers is a code
        self.free_text = Tally()
        self.fractions, self.clocks = Fractions(), Clocks()
        self.day_numbers, self.has_day_fractions = Tally(), False  # only under the header of a date or time
        self.month_names: dict[str, bool] = {}  # and whether languages disagree on each
        self.numbers: dict[NumberStyle, NumberTally] = defaultdict(NumberTally)
        self.not_numbers = Tally()
        self.date_times = DatetimeTallies()
        self.ordered_datetimes: dict[str | None, DatetimeTallies] = defaultdict(DatetimeTallies)
        self.words: dict[str, Tally] = defaultdict(Tally)  # boolean, stand_in, non_finite, other
        self.structs, self.lists = Tally(), Tally()
        self.fields: dict[str, Evidence] = {}
        self.item: Evidence | None = None

    @property
    def filled(self) -> int:
        return self.scalars + self.structs.count + self.lists.count

    @property
    def valued(self) -> int:
        """The filled cells that are no null marks."""
        return self.filled - self.null_marks.count

    def add(self, array: pa.Array) -> None:
        array = plain(array)
        array = array.drop_null() if array.null_count else array
        self.present += len(array)
        if not len(array):
            return
        if pa.types.is_struct(array.type):
            self.structs.add(array, np.arange(len(array)))
            for name, cells in fields_of(array).items():
                if name not in self.fields:
                    self.fields[name] = Evidence(name, field_type(self.native, name), self.edition)
                self.fields[name].add(cells)
        elif is_list(array.type):
            self.lists.add(array, np.arange(len(array)))
            self.item = self.item or Evidence(self.name, self.native.item if self.native else None, self.edition)
            self.item.add(array.flatten())
        elif len(array := self._without_free_text(self._without_null_marks(array))):
            shapes = Shapes(array)
            self.scalars += shapes.filled
            self._add_numbers(shapes)
            self._add_datetimes(shapes)
            self._add_words(shapes)

    def _without_null_marks(self, array: pa.Array) -> pa.Array:
        if self.edition == 1:
            return array
        array = with_ascii_digits(array)
        if not len(rows := np.flatnonzero(marked := are_null_marks(array))):
            return array
        self.null_marks.add(array, rows)
        self.scalars += len(rows)
        self.has_zero_code |= bool(pc.match_substring(array.take(rows), "0" * 8).true_count)
        return array.filter(~marked)

    def _without_free_text(self, array: pa.Array) -> pa.Array:
        if len(array) <= _SMALL_CHUNK:
            return array
        probes = array.take(np.linspace(0, len(array) - 1, _PROBES).astype(np.intp)).to_pylist()
        shapes = [cell[: LONGEST_VALUE + 1].translate(_MASK) for cell in probes]
        if sum(not (parse_number(shape) or parse_datetime(shape)) for shape in shapes) < _PROBES // 4:
            return array
        chosen = pc.match_substring_regex(array, _MAY_BE_TYPED)
        rows = np.flatnonzero(~chosen.to_numpy(zero_copy_only=False))
        self.free_text.add(array, rows)
        self.scalars += len(rows)
        return array.filter(chosen)

    def _add_numbers(self, shapes: Shapes) -> None:
        for layout, cells in number_groups(shapes, self.edition):
            if layout is None:
                self.not_numbers.add(shapes.array, cells.rows)
                continue
            style = _style(layout)
            tally = self.numbers[style]
            tally.add(shapes.array, cells.rows)
            if layout.dot == layout.comma:
                tally.extents[","] = tally.extents["."]
            for mark in style.marks[:1] if layout.dot == layout.comma else style.marks:
                if not layout.code and (places := layout.reading(mark)):
                    tally.extents[mark].add(numbers := Numbers(layout, places, cells))
                    if not style.either or mark == style.either:
                        self.fractions.add(numbers)
                        self._add_day_numbers(shapes.array, numbers)

    def _add_day_numbers(self, array: pa.Array, numbers: Numbers) -> None:
        if self.edition > 1 and len(numbers.places.whole) == 5 and "datetime" in hints(self.name):
            cells = numbers.cells
            self.day_numbers.add(array, cells.rows[are_day_numbers(array.take(cells.rows))])
            self.has_day_fractions |= numbers.most_scale() > 0

    def _add_datetimes(self, shapes: Shapes) -> None:
        for layout, cells in datetime_groups(shapes, self.edition):
            if layout is None:
                self.date_times.by_traits[0].add(shapes.array, cells.rows)
                continue
            if layout.month_name:
                self.month_names[layout.month_name.casefold()] = layout.is_month_disputed
            if not layout.year:
                self.clocks.add(layout, cells)
            found = datetimes.Datetimes(layout, cells, None)
            for order in (None, *datetimes.ORDERS) if layout.either else (None,):
                tallies = self.ordered_datetimes[order] if layout.either else self.date_times
                tallies.add(shapes.array, cells, *found.read(order))

    def _add_words(self, shapes: Shapes) -> None:
        for kind, cells in shapes.groups(_word_kind):
            if isinstance(kind, int):
                binary = cells.byte(kind) <= ZERO + 1
                self.words["stand_in"].add(shapes.array, cells.rows[binary])
                self.words["other"].add(shapes.array, cells.rows[~binary])
            else:
                self.words[kind or "other"].add(shapes.array, cells.rows)


def _style(layout: NumberLayout) -> NumberStyle:
    marks = "".join(mark for mark in ".," if layout.reading(mark))
    either = ("." if layout.plain_dot else ",") if len(marks) == 2 and layout.dot != layout.comma else ""
    return NumberStyle(marks, either, layout.unit, layout.code, layout.doubtful, layout.side)


def _word_kind(shape: str) -> str | int | None:
    """For a lone digit, its place."""
    word = shape.strip().lower()
    if word == "0":
        return shape.encode().index(ZERO)
    if word in BOOLEANS:
        return "boolean"
    return "stand_in" if word in BOOLEAN_STAND_INS else "non_finite" if word in NON_FINITE else None
