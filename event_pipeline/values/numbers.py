"""The size and the exact value of numbers that share a layout."""

from dataclasses import dataclass
from decimal import Decimal, localcontext
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.schema.types import MAX_PRECISION
from event_pipeline.values.number_layouts import Digits, NumberLayout
from event_pipeline.values.shapes import ZERO, Cells, Vector, strings

LONG_DIGITS = 19
SAFE_DOUBLE_DIGITS = 15  # a double keeps any number with no more significant digits than this
_PRINTED_DOUBLE_DIGITS = 17
_EXACT_POWERS = np.array([float(10**n) for n in range(23)])
_NO_DIGITS = -(10**6)


@dataclass(frozen=True)
class Numbers:
    layout: NumberLayout
    places: Digits
    cells: Cells

    def where(self, chosen: Vector) -> "Numbers":
        return Numbers(self.layout, self.places, self.cells.where(chosen))

    @property
    def width(self) -> int:
        return len(self.places.whole) + len(self.places.fraction)

    @cached_property
    def exponents(self) -> Vector:
        return self.cells.integer(self.layout.exponent) * (-1 if self.layout.exponent_negative else 1)

    @cached_property
    def _digits(self) -> Vector:
        return self.cells.digits(self.places.whole + self.places.fraction)

    @cached_property
    def _span(self) -> tuple[Vector, Vector]:
        """The digits needed before and after the point: 3 and -1 for 120, -1 and 2 for 0.05."""
        used = self._digits != ZERO
        point, nonzero = len(self.places.whole) + self.exponents, used.any(axis=1)
        before, after = point - used.argmax(axis=1), self.width - used[:, ::-1].argmax(axis=1) - point
        return np.where(nonzero, before, _NO_DIGITS), np.where(nonzero, after, _NO_DIGITS)

    def most_whole_digits(self) -> int:
        if self.layout.exponent:
            return max(int(self._span[0].max()), 0)
        whole = self.places.whole
        return 0 if len(whole) == 1 and (self.cells.byte(whole[0]) == ZERO).all() else len(whole)

    def most_scale(self) -> int:
        """Not counting trailing zeros."""
        if self.layout.exponent:
            return max(int(self._span[1].max()), 0)
        fraction = self.places.fraction
        return next((n for n in range(len(fraction), 0, -1) if (self.cells.byte(fraction[n - 1]) != ZERO).any()), 0)

    def look_like_floats(self) -> bool:
        """Whether any has an exponent, or a fraction and more digits than people write."""
        if self.layout.exponent or not self.places.fraction or self.width <= SAFE_DOUBLE_DIGITS:
            return bool(self.layout.exponent)
        before, after = self._span
        return bool(((before + after > SAFE_DOUBLE_DIGITS) & (after > 0)).any())

    def fit_decimal(self, whole: int, scale: int) -> Vector:
        if not self.layout.exponent and len(self.places.whole) <= whole and self.most_scale() <= scale:
            return np.ones(len(self.cells), bool)
        return (self._span[0] <= whole) & (self._span[1] <= scale)

    def within_long(self) -> Vector:
        """Whether the whole part has 64 bits or fewer."""
        if not self.layout.exponent and len(self.places.whole) < LONG_DIGITS:
            return np.ones(len(self.cells), bool)
        within = self._span[0] <= LONG_DIGITS
        words = self.where(within).scaled(0)
        within[within] = words[1] == words[0] >> 63
        return within

    def scaled(self, scale: int) -> tuple[Vector, Vector]:
        """The low and high 64 bits of each number times 10**scale. The caller has checked that they fit."""
        if not self.layout.exponent:
            return self._shifted(scale)
        low, high = np.zeros((2, len(self.cells)), np.int64)
        for exponent in np.unique(self.exponents).tolist():
            chosen = self.exponents == exponent
            low[chosen], high[chosen] = self.where(chosen)._shifted(scale + exponent)
        return low, high

    def _shifted(self, shift: int) -> tuple[Vector, Vector]:
        length = max(len(self.places.whole) + shift, 0)
        places = (self.places.whole + self.places.fraction)[:length]
        zeros = length - len(places)
        if length < LONG_DIGITS:
            low = self.cells.integer(places).astype(np.int64) * (-(10**zeros) if self.layout.negative else 10**zeros)
            return low, low >> 63
        digits = np.pad(self.cells.digits(places), ((0, 0), (0, zeros)), constant_values=ZERO)[:, -MAX_PRECISION:]
        if self.layout.negative:
            digits = np.pad(digits, ((0, 0), (1, 0)), constant_values=ord("-"))
        parsed = strings(digits).cast(pa.decimal128(MAX_PRECISION, 0))
        words = np.frombuffer(parsed.buffers()[1], np.int64, 2 * len(parsed))
        return words[0::2], words[1::2]

    @cached_property
    def _magnitudes(self) -> Vector:
        fraction = len(self.places.fraction)
        if self._is_short:
            # Both are exact, so their quotient is rounded correctly.
            return self.cells.integer(self.places.whole + self.places.fraction) / _EXACT_POWERS[fraction]
        powers = pa.array(self.exponents - fraction).cast(pa.string())
        return pc.binary_join_element_wise(strings(self._digits), powers, "e").cast(pa.float64()).to_numpy()

    @property
    def _is_short(self) -> bool:
        return not self.layout.exponent and self.width <= SAFE_DOUBLE_DIGITS

    def doubles(self) -> Vector:
        return -self._magnitudes if self.layout.negative else self._magnitudes

    def fit_double(self) -> Vector:
        """Whether the double prints back to the same digits, in its shortest form or to 17 digits."""
        if self._is_short:
            return np.ones(len(self.cells), bool)
        before, after = self._span
        count = before + after
        kept = (count <= SAFE_DOUBLE_DIGITS) & ((np.abs(before) < 300) | (before == _NO_DIGITS))
        unsure = np.flatnonzero(~kept & (count <= _PRINTED_DOUBLE_DIGITS))
        if len(unsure):
            digits = pc.ascii_trim(strings(self._digits[unsure]), "0").cast(pa.int64()).to_numpy()
            padded = digits * 10 ** (_PRINTED_DOUBLE_DIGITS - count[unsure])
            kept[unsure] = _print_back(self._magnitudes[unsure], padded, _PRINTED_DOUBLE_DIGITS - before[unsure])
        return kept


def _print_back(doubles: Vector, digits: Vector, scales: Vector) -> Vector:
    """Whether each double prints as digits / 10**scale, where there are exactly 17 digits."""
    usual = (scales >= 0) & (scales < len(_EXACT_POWERS))
    kept = np.zeros(len(doubles), bool)
    product, error = _exact_product(doubles[usual], _EXACT_POWERS[scales[usual]])
    kept[usual] = np.abs(product.astype(np.int64) - digits[usual] + error) <= 0.5
    rest = np.flatnonzero(~kept & np.isfinite(doubles) & (doubles != 0))
    shortest = pc.replace_substring_regex(pa.array(doubles[rest]).cast(pa.string()), r"e.*|\.", "")
    padded = pc.ascii_rpad(pc.ascii_trim(shortest, "0"), _PRINTED_DOUBLE_DIGITS, "0")
    kept[rest] = padded.cast(pa.int64()).to_numpy() == digits[rest]
    with localcontext(prec=1100):
        for n in rest[~kept[rest] & ~usual[rest]]:
            kept[n] = abs(Decimal(float(doubles[n])).scaleb(int(scales[n])) - int(digits[n])) * 2 <= 1
    return kept


def _exact_product(left: Vector, right: Vector) -> tuple[Vector, Vector]:
    """The rounded product and its exact error, by Dekker's splitting."""

    def halves(values: Vector) -> tuple[Vector, Vector]:
        spread = values * (2.0**27 + 1)
        high = spread - (spread - values)
        return high, values - high

    (a, b), (c, d) = halves(left), halves(right)
    product = left * right
    return product, ((a * c - product) + a * d + b * c) + b * d
