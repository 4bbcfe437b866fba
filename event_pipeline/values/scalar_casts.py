"""Strings as numbers, datetimes and booleans, with a misfit for each cell that would not keep its value."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.types import ColumnType
from event_pipeline.values import datetimes, zones
from event_pipeline.values.arrow import arrow_type
from event_pipeline.values.datetime_layouts import datetime_groups
from event_pipeline.values.day_numbers import EPOCHS, as_dates
from event_pipeline.values.digits import with_ascii_digits
from event_pipeline.values.findings import Cast, Misfit, Origin
from event_pipeline.values.header_hints import last_likely_year
from event_pipeline.values.month_names import months_named
from event_pipeline.values.null_marks import are_null_marks
from event_pipeline.values.number_layouts import NumberLayout, number_groups
from event_pipeline.values.numbers import LONG_DIGITS, Numbers
from event_pipeline.values.shapes import ZERO, Shapes, Vector, bytes_of
from event_pipeline.values.words import BOOLEAN_STAND_INS, BOOLEANS, NON_FINITE, quoted

_MARKS = {".": "dot", ",": "comma"}


class _Outcome:
    """Which cells have a value, and why others do not."""

    def __init__(self, array: pa.Array, origin: Origin) -> None:
        self._array, self._has_marks = array, origin.edition > 1
        self._nulled = [np.zeros(0, np.intp)]
        self.cells = with_ascii_digits(array) if origin.edition > 1 else array
        self._misfits: list[Misfit] = []
        self.valid = np.zeros(len(array), bool)

    def refuse(self, rows: Vector, reason: str, needs_plan: bool = False) -> None:
        if len(rows):
            self.valid[rows] = False
            if self._has_marks and not needs_plan:
                marked = are_null_marks(self.cells.take(rows))
                self._nulled.append(rows[marked])
                rows = rows[~marked]
            cells = zip(rows.tolist(), self._array.take(rows).to_pylist(), strict=True)
            self._misfits += [Misfit(row, f"{quoted(cell)} {reason}", needs_plan) for row, cell in cells]

    def refuse_valid(self, chosen: Vector, reason: str, needs_plan: bool = False) -> None:
        self.refuse(np.flatnonzero(chosen & self.valid), reason, needs_plan)

    def finish(self, type: ColumnType, values: Vector) -> Cast:
        valid = None if self.valid.all() else pa.py_buffer(np.packbits(self.valid, bitorder="little"))
        array = pa.Array.from_buffers(arrow_type(type), len(self.valid), [valid, pa.py_buffer(values)])
        return self.of(array)

    def of(self, values: pa.Array) -> Cast:
        return Cast(values, sorted(self._misfits, key=lambda misfit: misfit.position), np.concatenate(self._nulled))


def cast_numbers(
    array: pa.Array, type: ColumnType, format: ValueFormat, native: ColumnType | None, answered: bool, origin: Origin
) -> Cast:
    if type.kind == "long" and format.unit != "%" and _are_plain_integers(array):
        return Cast(array.cast(pa.int64()))
    declared = bool(native and native.is_number)
    if declared:
        format, answered = format.replace(decimal_mark="."), True
    outcome = _Outcome(array, origin)
    values = np.zeros(len(array), np.float64 if type.kind == "double" else np.int64)
    highs = np.zeros(len(array) if type.kind == "decimal" else 0, np.int64)
    for layout, cells in number_groups(Shapes(outcome.cells), origin.edition):
        if layout is None and type.kind == "double" and native == type:
            words = [cell.strip().lower() for cell in array.take(cells.rows).to_pylist()]
            special = np.array([word in NON_FINITE for word in words])
            values[cells.rows[special]] = [float(word) for word in words if word in NON_FINITE]
            outcome.valid[cells.rows[special]] = True
            cells = cells.where(~special)
        if layout is None or (layout.doubtful and not declared and is_whole(type)):
            outcome.refuse(cells.rows, "is not a number")
            continue
        if objection := _objection(layout, format, answered):
            outcome.refuse(cells.rows, *objection)
            continue
        places = layout.reading(format.decimal_mark or ".")
        assert places
        if layout.side:
            layout = layout._replace(negative=(layout.side == "CR") == (format.credit == "negative"))
        numbers = Numbers(layout, places, cells)
        if not (fits := _fit(numbers, type)).all():
            outcome.refuse(cells.rows[~fits], f"has more digits than {type} keeps", needs_plan=True)
            if not fits.any():
                continue
            numbers = numbers.where(fits)
        rows = numbers.cells.rows
        outcome.valid[rows] = True
        if type.kind == "decimal":
            values[rows], highs[rows] = numbers.scaled(type.scale)
        else:
            values[rows] = numbers.doubles() if type.kind == "double" else numbers.scaled(0)[0]
    return outcome.finish(type, np.stack([values, highs], axis=1).ravel() if type.kind == "decimal" else values)


def is_whole(type: ColumnType) -> bool:
    return type.kind != "double" and not type.scale


def _are_plain_integers(array: pa.Array) -> bool:
    """Whether all are a few digits with no leading zero, which is all that Arrow's own cast is trusted with."""
    data, offsets = bytes_of(array)
    lengths = np.diff(offsets)
    if not len(data) or (data - ZERO).max() > 9 or lengths.max() >= LONG_DIGITS:
        return False
    empty = lengths == 0
    if empty.any() and (empty & array.is_valid().to_numpy(zero_copy_only=False)).any():
        return False
    return not ((data.take(offsets[:-1], mode="clip") == ZERO) & (lengths > 1)).any()


def _objection(layout: NumberLayout, format: ValueFormat, answered: bool) -> tuple[str, bool] | None:
    """Why numbers written like this cannot be read in this format, and whether a plan could mend that."""
    mark = format.decimal_mark
    if layout.code:
        return "is a code, and would lose its leading zero or plus sign as a number", True
    if mark and not layout.reading(mark):
        return f"is not written with a decimal {_MARKS[mark]}", not answered
    if not mark and (not layout.dot or (layout.comma not in (None, layout.dot) and not layout.plain_dot)):
        return "may have a decimal comma, which is not settled", True
    if layout.side and not format.credit:
        return f"is marked {layout.side}, whose sign is not settled", True
    if layout.unit != format.unit and (layout.unit or format.unit == "%"):
        return f"has {layout.unit or 'no unit'} where the column has {format.unit or 'no unit'}", True
    return None


def _fit(numbers: Numbers, type: ColumnType) -> Vector:
    if type.kind == "double":
        return numbers.fit_double()
    if type.kind == "long":
        return numbers.fit_decimal(LONG_DIGITS, 0) & numbers.within_long()
    return numbers.fit_decimal(type.precision - type.scale, type.scale)


def cast_datetimes(array: pa.Array, type: ColumnType, format: ValueFormat, answered: bool, origin: Origin) -> Cast:
    outcome = _Outcome(array, origin)
    values, traits = np.zeros(len(array), np.int64), np.zeros(len(array), np.int16)
    written = as_dates(outcome.cells, format.meaning) if format.meaning in EPOCHS else outcome.cells
    for layout, cells in datetime_groups(Shapes(written), origin.edition):
        rows = slice(None) if len(cells) == len(array) else cells.rows
        outcome.valid[rows] = True
        if layout and layout.is_month_disputed:
            if not (month := months_named(layout.month_name).get(format.language or "")):
                outcome.refuse(cells.rows, "needs the language of its month, which is not settled", True)
                continue
            layout = layout._replace(named_month=month)
        if layout:
            values[rows], traits[rows] = datetimes.Datetimes(layout, cells, format.century_pivot).read(
                format.date_order
            )
    seen = int(np.bitwise_or.reduce(traits))

    def refuse(trait: int, reason: str, needs_plan: bool = True) -> None:
        if seen & trait:
            outcome.refuse_valid(traits & trait != 0, reason, needs_plan)

    family, noun = (datetimes.CLOCK_ONLY, "time of day") if type.kind == "time" else (datetimes.DATED, "date")
    outcome.refuse_valid(traits & family == 0, f"is not a {'date and time' if 'stamp' in type.kind else noun}")
    if seen & datetimes.RANGE_LIKE and not (traits & (datetimes.ZONED | datetimes.RANGE_LIKE) == datetimes.ZONED).any():
        refuse(datetimes.RANGE_LIKE, "could be a range of times as well as a time with an offset", False)
    if format.date_order:
        refuse(datetimes.OUT_OF_ORDER, f"is not a date in the order {format.date_order}", not answered)
    else:
        refuse(datetimes.OUT_OF_ORDER, "needs the order of day and month, which is not settled")
    refuse(datetimes.FINER, "is finer than a microsecond")
    if format.century_pivot is None:
        refuse(datetimes.MID_CENTURY, "could be in either century")
        asks = seen & datetimes.SHORT_YEAR and origin.edition > 1
        if asks and origin.header and (last_year := last_likely_year(origin.header)):
            is_ahead = (traits & datetimes.SHORT_YEAR != 0) & (values >= datetimes.start_of(last_year + 1))
            outcome.refuse_valid(is_ahead, "would lie in the future, and could be in either century", True)
    if type.kind == "date":
        refuse(datetimes.PAST_MIDNIGHT, "has a time or an offset, which a date does not keep")
        values = (values // datetimes.DAY).astype(np.int32)
    elif type.kind == "timestamp" and seen & datetimes.ZONED:
        _to_local(values, (traits & datetimes.ZONED != 0) & outcome.valid, format, outcome)
    elif type.kind == "timestamptz":
        _to_utc(values, (traits & datetimes.ZONED == 0) & outcome.valid, format, outcome)
    return outcome.finish(type, values)


def _to_local(values: Vector, zoned: Vector, format: ValueFormat, outcome: _Outcome) -> None:
    if not format.zone:
        outcome.refuse_valid(zoned, "has an offset, and the zone of the column's times is not settled", True)
        return
    values[zoned] += zones.offsets_of_utc(values[zoned], format.zone)
    _refuse_out_of_range(values, outcome)


def _to_utc(values: Vector, local: Vector, format: ValueFormat, outcome: _Outcome) -> None:
    rows = np.flatnonzero(local)
    if not format.zone or not len(rows):
        outcome.refuse(rows, "has no offset, and its zone is not settled", True)
        return
    before, after = zones.offsets_of_local(values[rows], format.zone)
    outcome.refuse(rows[before < after], f"does not exist in {format.zone}, where the clocks skip it")
    if not format.clock_change:
        outcome.refuse(rows[before > after], f"happens twice in {format.zone}, as the clocks go back", True)
    values[rows] -= after if format.clock_change == "later" else before
    _refuse_out_of_range(values, outcome)


def _refuse_out_of_range(values: Vector, outcome: _Outcome) -> None:
    outcome.refuse_valid((values < datetimes.FIRST) | (values > datetimes.LAST), "falls outside the years 1 to 9999")


def cast_booleans(array: pa.Array, origin: Origin) -> Cast:
    outcome = _Outcome(array, origin)
    encoded = outcome.cells.dictionary_encode()
    meanings = BOOLEANS | BOOLEAN_STAND_INS
    words = [word.strip().lower() for word in encoded.dictionary.to_pylist()]
    values = pa.array([meanings.get(word) for word in words], pa.bool_()).take(encoded.indices)
    invalid = pa.array([bool(word) and word not in meanings for word in words], pa.bool_()).take(encoded.indices)
    outcome.refuse(pc.indices_nonzero(invalid).to_numpy().astype(np.intp), "is not true or false")
    return outcome.of(values)
