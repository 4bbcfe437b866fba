"""Tells the columns whose total means something from ids, years and coordinates, and adds them up."""

import math
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.drift.scale import COUNTING_WORDS
from event_pipeline.drift.volume import Total
from event_pipeline.matching.words import tokens

MIN_VALUES = 5
_JUDGED_VALUES = 256


class Amounts:
    """One file's totals. Signs are ignored, so that debits and credits do not cancel out."""

    def __init__(self) -> None:
        self._is_amount: dict[str, bool] = {}
        self._sums: dict[str, float] = {}
        self._filled: Counter[str] = Counter()

    def add(self, columns: Mapping[str, pa.Array]) -> None:
        for name, values in columns.items():
            if not (self._is_amount.get(name, True) and _may_be_amount(name, values.type)):
                continue
            filled = len(values) - values.null_count
            if name not in self._is_amount and filled >= MIN_VALUES:
                self._is_amount[name] = _looks_like_amounts(values)
            self._sums[name] = self._sums.get(name, 0) + _magnitude(values)
            self._filled[name] += filled

    def finish(self) -> dict[str, Total]:
        amounts = (name for name, total in self._sums.items() if self._is_amount.get(name) and math.isfinite(total))
        return {name: Total(self._sums[name], self._filled[name]) for name in amounts}


@lru_cache(maxsize=4096)
def _may_be_amount(name: str, kind: pa.DataType) -> bool:
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return is_number and set(COUNTING_WORDS.split()).isdisjoint(tokens(name))


def _looks_like_amounts(values: pa.Array) -> bool:
    filled = values.drop_null() if values.null_count else values
    first = filled[:_JUDGED_VALUES].cast(pa.float64(), safe=False).to_numpy()
    sizes = np.abs(first)
    if not (largest := sizes.max()) or not math.isfinite(largest):
        return not largest
    if pa.types.is_integer(values.type) or getattr(values.type, "scale", None) == 0:
        return not _are_labels(first.tolist())
    # Coordinates and rates are small, and have four decimals or more.
    return bool(largest > 180 or np.count_nonzero(np.abs(sizes - sizes.round(3)) > 1e-9) <= len(sizes) / 2)


def _are_labels(numbers: list[float]) -> bool:
    """Years and codes stay in a narrow band. Ids run one way, or fill their range without repeats."""
    ordered = sorted(numbers)
    span = ordered[-1] - ordered[0]
    is_numbering = span < 2 * len(numbers) and len(set(numbers)) == len(numbers)
    return span < 0.1 * abs(ordered[-1]) or is_numbering or ordered in (numbers, numbers[::-1])


def _magnitude(values: pa.Array) -> float:
    # Whole numbers could overflow, and decimals are slow to cast.
    numbers = values.cast(pa.float64(), safe=False) if pa.types.is_integer(values.type) else values
    return float(pc.sum(pc.abs(numbers)).as_py() or 0)
