"""Spells many stored numbers at once, exactly as `number_cell` does. It gets those for which that is not sure."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.readers.spreadsheets.cell_blocks import Values
from event_pipeline.readers.spreadsheets.cells import DAY_MILLISECONDS, Display, Kind, number_cell
from event_pipeline.readers.spreadsheets.masks import Mask, masked

_FEW = 64
_NUMBER = r"^-?[0-9]{1,20}(?:\.[0-9]{1,25})?(?:[eE][-+]?[0-9]{1,2})?$"
_LOWEST_POWER = -4  # Python and Arrow both write fractions from here up to 1e9 without an exponent
_POWERS = np.array([float(f"1e{power}") for power in range(_LOWEST_POWER, 16)])
_HOUR_MILLISECONDS = 3_600_000
_DAY_OF_1970, _DAYS_TO_1904, _FIRST_TRUE_DAY, _LATE_DAY = 25_569, 1462, 61, 2_950_000
_NULL = pa.scalar(None, pa.string())


def number_cells(written: pa.Array, display: Display, epoch_1904: bool) -> Values:
    if len(written) < _FEW:
        return Values.of(number_cell(each, display, epoch_1904) for each in written.to_pylist())
    is_number = pc.or_(pc.ascii_is_decimal(written), pc.match_substring_regex(written, _NUMBER))
    numbers = pc.if_else(is_number, written, _NULL).cast(pa.float64()).to_numpy(zero_copy_only=False)
    if display.date or display.clock or display.elapsed:
        texts, kinds = _times(numbers, display, epoch_1904), np.full(len(numbers), Kind.DATETIME, np.int8)
    else:
        texts, kinds = _quantities(numbers, display)
    if texts.null_count:
        is_left = _flags(texts.is_null())
        left = Values.of(number_cell(each, display, epoch_1904) for each in written.filter(is_left).to_pylist())
        texts, kinds[is_left] = pc.replace_with_mask(texts, is_left, left.texts.cast(pa.string())), left.kinds
    return Values(texts, kinds)


def _quantities(numbers: np.ndarray, display: Display) -> tuple[pa.Array, np.ndarray]:
    sizes, is_negative = abs(numbers), numbers < 0
    is_whole = (sizes < 2**53) & (sizes == np.floor(sizes))
    is_fraction = ~is_whole & (sizes >= _POWERS[0]) & (sizes < 1e9)
    digits = _placed(
        (is_whole, _text(sizes[is_whole].astype(np.int64))),
        (is_fraction, _fractions(sizes[is_fraction], is_negative[is_fraction])),
    )
    unit = display.unit
    digits = _hundredfold(digits) if unit == "%" else digits
    kinds = np.where(_flags(pc.match_substring(digits, ".")), Kind.FRACTION, Kind.WHOLE).astype(np.int8)
    if unit:
        follows = unit == "%" or unit[-1].isalpha() or unit[-1] == "."
        digits = _joined(digits, " " * (unit != "%") + unit) if follows else _joined(unit, digits)
    elif display.masks:
        codes = _masked(digits, sizes, (kinds == Kind.WHOLE) & ~is_negative, display.masks)
        kinds[_flags(codes.is_valid())], digits = Kind.TEXT, pc.coalesce(codes, digits)
    return (_joined(pc.if_else(is_negative, "-", ""), digits) if is_negative.any() else digits), kinds


def _fractions(sizes: np.ndarray, is_negative: np.ndarray) -> pa.Array:
    """The shortest digits, without the noise that arithmetic leaves beside a number of up to 12."""
    texts = _text(sizes)
    is_long = pc.binary_length(texts).to_numpy() + is_negative > 16
    if not is_long.any():
        return texts
    sizes = sizes[is_long]
    power = np.searchsorted(_POWERS, sizes, "right") - 1 + _LOWEST_POWER
    scale = _POWERS[11 - power - _LOWEST_POWER]
    twelve_digits = np.rint(sizes * scale)
    near = twelve_digits / scale
    # Whether 15 digits show `near` is sure unless the distance to it is about half of the last one's worth.
    distance, ulp, half_digit = abs(near - sizes), np.spacing(sizes), 0.0005 / scale
    shows_near, shows_more = distance + ulp / 2 < half_digit * 0.999, distance - ulp > half_digit * 1.001
    is_noise = shows_near & ((twelve_digits % 100 == 0) | (distance <= 2 * ulp))
    may_tie = np.ldexp(sizes, 17 - power) % 1 == 0  # two spellings may then be equally short and near
    is_unsure = ~is_noise & (may_tie | ~(shows_near | shows_more))
    return pc.replace_with_mask(texts, is_long, _text(pa.array(np.where(is_noise, near, sizes), mask=is_unsure)))


def _hundredfold(digits: pa.Array) -> pa.Array:
    parts = pc.split_pattern(_joined(digits, "."), ".")
    whole, fraction = pc.list_element(parts, 0), pc.ascii_rpad(pc.list_element(parts, 1), 2, "0")
    whole = pc.ascii_lpad(pc.ascii_ltrim(_joined(whole, pc.utf8_slice_codeunits(fraction, 0, 2)), "0"), 1, "0")
    return pc.ascii_rtrim(_joined(whole, ".", pc.utf8_slice_codeunits(fraction, 2)), ".")


def _masked(digits: pa.Array, sizes: np.ndarray, is_open: np.ndarray, masks: tuple[Mask, ...]) -> pa.Array:
    """Null where they fit no mask."""
    lengths, parts = pc.binary_length(digits).fill_null(0).to_numpy(), []
    for mask in masks:
        is_taken = is_open if mask.below is None else is_open & (sizes < min(mask.below, 2**53))
        is_open = is_open & ~is_taken
        for length in np.unique(lengths[is_taken & (lengths > 0)]).tolist():
            if template := masked("\0" * length, (mask._replace(below=None),)):
                fitting = digits.filter(is_fit := is_taken & (lengths == length))
                first, *marks = template.split("\0")
                places = [(pc.utf8_slice_codeunits(fitting, at, at + 1), mark) for at, mark in enumerate(marks)]
                parts.append((is_fit, _joined(first, *(piece for place in places for piece in place))))
    return _placed(*parts) if parts else pa.nulls(len(digits), pa.string())


def _times(serials: np.ndarray, display: Display, epoch_1904: bool) -> pa.Array:
    is_usual = (serials >= 0) & (serials < _LATE_DAY)
    milliseconds = np.rint(np.where(is_usual, serials, 0) * DAY_MILLISECONDS).astype(np.int64)
    days, rest = np.divmod(milliseconds, DAY_MILLISECONDS)
    is_clock = is_usual & (display.elapsed | ((days < 2) & (not display.date)) | ((days == 0) & (not epoch_1904)))
    days += _DAYS_TO_1904 * epoch_1904
    is_dated = is_usual & ~is_clock & (days >= _FIRST_TRUE_DAY)
    is_timed = is_dated & ((rest > 0) | display.clock)
    is_date = is_dated & ~is_timed
    dates = pa.array((days - _DAY_OF_1970).astype(np.int32), pa.date32())
    return _placed(
        (is_clock, _clocks(milliseconds[is_clock])),
        (is_date, _text(dates.filter(is_date))),
        (is_timed, _joined(_text(dates.filter(is_timed)), "T", _clocks(rest[is_timed]))),
    )


def _clocks(milliseconds: np.ndarray) -> pa.Array:
    hours, rest = np.divmod(milliseconds, _HOUR_MILLISECONDS)
    past_the_hour = pc.utf8_slice_codeunits(_text(pa.array(rest.astype(np.int32), pa.time32("ms"))), 2)
    return _joined(pc.ascii_lpad(_text(hours), 2, "0"), pc.ascii_rtrim(pc.ascii_rtrim(past_the_hour, "0"), "."))


def _placed(*parts: tuple[np.ndarray, pa.Array]) -> pa.Array:
    """Each part's texts where its flags are set, and null elsewhere."""
    if whole := [texts for flags, texts in parts if len(texts) == len(flags)]:
        return whole[0]
    sources, count = np.full(len(parts[0][0]), -1), 0
    for flags, texts in parts:
        sources[flags], count = np.arange(count, count + len(texts)), count + len(texts)
    return pa.concat_arrays([texts for _, texts in parts]).take(pa.array(sources, mask=sources < 0))


def _text(numbers: np.ndarray | pa.Array) -> pa.Array:
    return pc.cast(numbers, pa.string())


def _joined(*pieces: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, "")


def _flags(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)
