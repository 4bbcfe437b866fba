"""Tells a total row from a data row that is merely named like one, by its label, place, blanks and sums."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.readers.tables.encoded import decoded
from event_pipeline.readers.tables.headers import kind

TOTAL = "a total row"
TOTAL_WORDS = (
    "(?:grand |sub[- ]?|sous-)?total(?:s|e|es|i|t)?|totaal|sum(?:me|ma|a)?|gesamt(?:summe|ergebnis)?|insgesamt"
    "|zwischensumme|razem|celkem|toplam|yhteensä|итого|всего|合計|合计|总计|總計|総計|小計|小计|합계"
)
_LABEL = re.compile(rf"[\s*]*(?:{TOTAL_WORDS})(?: g[eé]n[eé]ral| geral)?[\s:*]*(?:\([^()]*\):?)?", re.IGNORECASE)
_PART_LABEL = re.compile(rf"\b(?:{TOTAL_WORDS})\b", re.IGNORECASE)
_STATISTIC = re.compile(r"(?:average|avg|mean|median|count):?", re.IGNORECASE)
_WITH_UNIT = re.compile(r"[A-Z]{3} -?[\d.,]+|-?[\d.,]+ [A-Za-z]{2,5}")
# Only in a column of organisations is "Total" likely to be a name.
_ORGANISATIONS = re.compile("compan|firm|brand|supplier|vendor|operator|employer|issuer|sponsor|organi[sz]", re.I)
_COUNT_LABEL = re.compile(r"TRAILER|TRL|EOF|(?i:(?:row|record)[ _]?count|total (?:rows|records)):?")
_MANY_ROWS = 50


def is_total_label(cell: str) -> bool:
    return len(cell) < 100 and _LABEL.fullmatch(cell) is not None


def is_statistic_label(cell: str) -> bool:
    return _STATISTIC.fullmatch(cell) is not None


def has_total_word(cell: str) -> bool:
    return _PART_LABEL.search(cell[:100]) is not None


class _Figures:
    """A column as numbers, under both decimal marks. They are only evidence, and are never loaded."""

    def __init__(self, column: pa.Array, ignored: np.ndarray) -> None:
        signed = pc.replace_substring_regex(pc.replace_substring_regex(column, r"\pL{2,}", ""), r"^\s*[(−]", "-")
        readings = []
        for mark in ".,":
            digits = pc.replace_substring(pc.replace_substring_regex(signed, rf"[^-0-9eE{mark}]", ""), mark, ".")
            valid = pc.match_substring_regex(digits, r"^-?(?:\d{1,30}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?$")
            numbers = pc.if_else(valid, digits, pa.scalar(None, pa.string())).cast(pa.float64())
            readings.append(numbers.fill_null(0).to_numpy())
        self._values = np.where(ignored, 0, np.array(readings))
        self._running = np.concatenate((np.zeros((2, 1)), self._values.cumsum(axis=1)), axis=1)

    def is_sum(self, at: int, start: int, subtotals: list[int], text: str) -> bool:
        """Whether the value at `at` is the sum since `start`, or of all the rows above that are not `subtotals`."""
        value = self._values[:, at]
        sums = [self._running[:, at] - self._running[:, start]]
        if subtotals:
            sums.append(self._running[:, at] - self._values[:, subtotals].sum(axis=1))
        decimals = re.search(r"[.,](\d{1,2})\D*$", text)
        rounding = 2 * 10.0 ** -len(decimals[1]) if decimals else 0
        slack = np.minimum(rounding, abs(value) * 1e-3) + abs(value) * 1e-9
        return any(((abs(found - value) <= slack) & (value != 0)).any() for found in sums)

    def opens_with_sum(self) -> bool:
        first, others = self._values[:, 0], self._values[:, 1:]
        return bool((np.isclose(first, others.sum(axis=1), 1e-6, 0) & (np.count_nonzero(others, axis=1) > 1)).any())

    def outweighs(self, at: int) -> bool:
        """Whether the value is at least about as large as all those above it together."""
        above = abs(self._running[:, at])
        return bool(above.any() and (abs(self._values[:, at]) >= 0.9 * above).all())

    def tops(self, at: int) -> bool:
        """Whether the value is larger than each of those above it, of which there are several."""
        sizes = abs(self._values[:, : at + 1])
        return at > 1 and bool((sizes[:, at] > sizes[:, :at].max(axis=1)).all())


class _Batch:
    """The rows at hand. Only they are summed, and only on demand, so that clean blocks cost nothing."""

    def __init__(self, columns: list[pa.Array], non_data_rows: Collection[int], candidates: int) -> None:
        self._columns, self._non_data_rows = columns, non_data_rows
        self._figures: dict[int, _Figures] = {}
        spare = len(non_data_rows) + candidates
        self.always_filled = [column.null_count <= spare for column in columns]

    def cells(self, at: int) -> list[str]:
        return [(column[at].as_py() or "").strip() for column in self._columns]

    def may_be_name(self, index: int, at: int) -> bool:
        """Whether the label could be a name among names, as opposed to "Total:", or "Total" below codes or dates."""
        label, *above = self._columns[index].take([at, *range(max(0, at - _MANY_ROWS), at)]).drop_null().to_pylist()
        shouts = label.isupper() and not any(map(str.isupper, above))
        coded = bool(above) and all(re.search(r"\d", cell) for cell in above)
        return label.strip().isalpha() and not shouts and not coded

    def opens_with_total(self) -> bool:
        """Whether the first row is labelled as a total, and sums those beneath it."""
        cells = self.cells(0)
        label, *others = [index for index, cell in enumerate(cells) if cell] or [0]
        if not is_total_label(cells[label]) or not all(_is_figure(cells[index]) for index in others):
            return False
        return any(self.figures(index).opens_with_sum() for index in others)

    def figures(self, index: int) -> _Figures:
        if index not in self._figures:
            ignored = np.zeros(len(self._columns[0]), np.bool_)
            ignored[list(self._non_data_rows)] = True
            self._figures[index] = _Figures(decoded(self._columns[index]), ignored)
        return self._figures[index]


class Totals:
    """Serves one pass over a grid."""

    def __init__(self, header: Sequence[str]) -> None:
        self._organisations = {index for index, cell in enumerate(header) if _ORGANISATIONS.search(cell)}
        self._continued = False  # some rows came in earlier batches, so sums from the top are not at hand
        self._has_subtotals = False

    def among(
        self, columns: list[pa.Array], labelled: list[int], non_data_rows: Collection[int], last: int | None
    ) -> list[int]:
        """Which of the `labelled` rows and the file's `last` row are totals."""
        candidates = sorted({*labelled, *([] if last is None or last in non_data_rows else [last])})
        batch = _Batch(columns, non_data_rows, len(candidates))
        totals: list[int] = []
        for at in candidates:
            if self._is_total(batch, at, last, totals) if at or self._continued else batch.opens_with_total():
                totals.append(at)
        self._continued = True
        self._has_subtotals |= bool(totals)
        return totals

    def _counts_rows(self, cells: list[str], above: int) -> bool:
        """A trailer may count the header and itself too."""
        counts = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 20]
        return any(count >= above and (self._continued or count <= above + 2) for count in counts)

    def _is_total(self, batch: _Batch, at: int, last: int | None, totals: list[int]) -> bool:
        cells = batch.cells(at)
        start = totals[-1] + 1 if totals else 0
        if totals and at == start == last and is_statistic_label(cells[0]):
            return True
        if at == last and _COUNT_LABEL.fullmatch(cells[0]) and self._counts_rows(cells[1:], at):
            return True
        label = next((index for index, cell in enumerate(cells) if _PART_LABEL.search(cell[:100])), None)
        if label is None and (at != last or cells[0]):
            return False
        exact = label is not None and is_total_label(cells[label])
        numeric = [index for index in range(0 if label is None else label + 1, len(cells)) if _is_figure(cells[index])]
        worded = any(kind(cell) == "text" for index, cell in enumerate(cells) if index not in (label, *numeric))
        blanks = any(always and not cell for cell, always in zip(cells, batch.always_filled, strict=True))
        closes = last in (at, at + 1)
        if exact and closes and blanks and not worded and not any(cells[:label]):
            return True
        if not numeric or not (exact or (not worded and (blanks or (label is not None and at == last)))):
            return False
        closing = exact and at == last and not worded and not any(cells[:label])
        may_be_name = closing and label in self._organisations and batch.may_be_name(label or 0, at)
        if closing and (not may_be_name or any(batch.figures(i).tops(at) for i in numeric)):
            return True  # even if its figures are stale, or are averages
        if self._has_subtotals and not totals and label is not None and not worded and (exact or blanks):
            return True  # its rows began in the batch before
        subtotals = totals if at == last else []
        sums = sum(batch.figures(index).is_sum(at, start, subtotals, cells[index]) for index in numeric)
        if not sums and ((self._continued and at > _MANY_ROWS) or (exact and at == last and at > 3 and not worded)):
            sums = sum(batch.figures(index).outweighs(at) for index in numeric)
        if exact:
            return bool(sums) and (at - start > 1 or (not worded and (blanks or closes or bool(totals))))
        return sums * 2 > len(numeric) and at > 1


def _is_figure(cell: str) -> bool:
    return kind(cell) in ("number", "year") or (len(cell) < 50 and _WITH_UNIT.fullmatch(cell) is not None)
