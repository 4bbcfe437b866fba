"""Tells a total row from a data row that is merely named like one, by its label, place, blanks and sums."""

import re
from collections.abc import Collection
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.reading.headers import kind

TOTAL = "a total row"
TOTAL_WORDS = (
    "(?:grand |sub[- ]?|sous-)?total(?:s|e|es|i|t)?|totaal|sum(?:me|ma|a)?|gesamt(?:summe|ergebnis)?|insgesamt"
    "|zwischensumme|razem|celkem|toplam|yhteensä|итого|всего|合計|合计|总计|總計|総計|小計|小计|합계"
)
_LABEL = re.compile(rf"[\s*]*(?:{TOTAL_WORDS})(?: g[eé]n[eé]ral| geral)?[\s:*]*(?:\([^()]*\):?)?", re.IGNORECASE)
_PART_LABEL = re.compile(rf"\b(?:{TOTAL_WORDS})\b", re.IGNORECASE)


def is_total_label(cell: str) -> bool:
    return len(cell) < 100 and _LABEL.fullmatch(cell) is not None


class _Figures:
    """A column as numbers, under both decimal marks. They are only evidence, and are never loaded."""

    def __init__(self, column: pa.Array, ignored: np.ndarray) -> None:
        signed = pc.replace_substring_regex(column, r"^\s*[(−]", "-")
        readings = []
        for mark in ".,":
            digits = pc.replace_substring(pc.replace_substring_regex(signed, rf"[^-0-9eE{mark}]", ""), mark, ".")
            valid = pc.match_substring_regex(digits, r"^-?(?:\d{1,30}(?:\.\d*)?|\.\d+)(?:[eE]-?\d\d?)?$")
            numbers = pc.if_else(valid, digits, pa.scalar(None, pa.string())).cast(pa.float64())
            readings.append(numbers.fill_null(0).to_numpy())
        self._values = np.array(readings)
        self._summed = np.where(ignored, 0, self._values)

    @cached_property
    def _running(self) -> np.ndarray:
        return np.concatenate((np.zeros((2, 1)), self._summed.cumsum(axis=1)), axis=1)

    def is_sum(self, at: int, start: int, totals: list[int], text: str) -> bool:
        """Whether the value at `at` is the sum since `start`, or of all the rows above that are not `totals`."""
        value = self._values[:, at]
        decimals = re.search(r"[.,](\d{1,2})\D*$", text)
        rounding = 2 * 10.0 ** -len(decimals[1]) if decimals and int(decimals[1]) else 0
        sums = [self._running[:, at] - self._running[:, start]]
        if totals:
            sums.append(self._running[:, at] - self._summed[:, totals].sum(axis=1))
        slack = np.minimum(rounding, abs(value) * 1e-3) + abs(value) * 1e-9
        return any(((abs(found - value) <= slack) & (value != 0)).any() for found in sums)

    def outweighs(self, at: int) -> bool:
        return bool((abs(self._values[:, at]) >= abs(self._running[:, at])).all() and self._running[:, at].all())


class Totals:
    """Serves one pass over a grid. Only the rows at hand are summed, so that clean blocks cost nothing."""

    def __init__(self) -> None:
        self._rows_before = 0

    def among(
        self, columns: list[pa.Array], labelled: list[int], asides: Collection[int], last: int | None
    ) -> list[int]:
        """Which of the `labelled` rows and the file's `last` row are totals."""
        partial, count = self._rows_before > 0, len(columns[0])
        self._rows_before += count
        ignored = np.zeros(count, np.bool_)
        ignored[list(asides)] = True
        figures: dict[int, _Figures] = {}
        totals: list[int] = []
        candidates = sorted({*labelled, *([] if last is None or last in asides else [last])})
        for at in candidates:
            cells = [(column[at].as_py() or "").strip() for column in columns]
            label = next((index for index, cell in enumerate(cells) if _PART_LABEL.search(cell[:100])), None)
            if label is None and (at != last or cells[0]):
                continue
            numeric = [
                index
                for index in range(0 if label is None else label + 1, len(cells))
                if kind(cells[index]) in ("number", "year")
            ]
            worded = any(kind(cell) == "text" for index, cell in enumerate(cells) if index != label)
            exact = label is not None and is_total_label(cells[label])
            if not numeric or (worded and not exact) or not (at or partial):
                continue
            spare = len(asides) + len(candidates)
            blanks = any(not cell and columns[index].null_count <= spare < count for index, cell in enumerate(cells))
            for index in numeric:
                if index not in figures:
                    figures[index] = _Figures(columns[index], ignored)
            start = totals[-1] + 1 if totals else 0
            sums = sum(
                figures[index].is_sum(at, start, totals if at == last else [], cells[index]) for index in numeric
            )
            # Far into a file the full sum is not at hand, but no data row outweighs thousands of others.
            if partial and not sums and at > 1000:
                sums = sum(figures[index].outweighs(at) for index in numeric)
            if exact:
                closes = at == last or at + 1 == last
                is_total = (sums and (blanks or closes or at - start > 1)) or (blanks and closes and not worded)
            else:
                placed = blanks if label is None else blanks or at == last
                is_total = placed and sums * 2 > len(numeric) and (at > 1 or partial)
            if is_total:
                totals.append(at)
        return totals
