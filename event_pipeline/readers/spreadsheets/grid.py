"""A sheet's cells in memory. Only filled cells take room, however far apart they are."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.archives.expansion import Allowance
from event_pipeline.readers.blocks import Positions
from event_pipeline.readers.spreadsheets.cell_blocks import Found
from event_pipeline.readers.spreadsheets.cells import Kind, Merge
from event_pipeline.readers.spreadsheets.gathering import Gathered
from event_pipeline.readers.tables.encoded import decoded, tested
from event_pipeline.schema.formats import Limits

_CELLS_AT_ONCE = 1 << 12


class SheetRow(NamedTuple):
    line: int
    span: int
    cells: list[str]


class Grid:
    """The rows and columns that hold something. `lines` and `columns` are their places on the sheet."""

    def __init__(self, found: Iterable[Found], limits: Limits, allowance: Allowance) -> None:
        gathered = Gathered(found, limits, allowance)
        self.merges, self._allowance = gathered.merges, allowance
        values = gathered.values()
        self._texts, self._kinds = values.texts, np.append(values.kinds, np.int8(-1))
        self._lengths = np.append(pc.binary_length(self._texts).cast(pa.int32()).to_numpy(), np.int32(0))
        self.lines = _distinct(lines for lines, _, _ in gathered.places)
        self.columns = _distinct(columns for _, columns, _ in gathered.places)
        if len(self.columns) > limits.columns:
            raise UnreadableFile(f"the sheet has more than {limits.columns:,} columns. Raise limits.columns.")
        allowance.spend(4 * len(self.lines) * len(self.columns))
        self._cell = np.full((len(self.columns), len(self.lines)), -1, np.int32)
        for lines, columns, numbers in gathered.places:
            self._cell[np.searchsorted(self.columns, columns), np.searchsorted(self.lines, lines)] = numbers

    @property
    def nbytes(self) -> int:
        return int(sum(each.nbytes for each in (self._texts, self._kinds, self._lengths, self._cell, self.lines)))

    def text(self, column: int, rows: Positions) -> pa.Array:
        return decoded(self.encoded(column, rows))

    def encoded(self, column: int, rows: Positions) -> pa.DictionaryArray:
        """The same, without a copy of any text."""
        cells = self._cell[column, rows]
        return pa.DictionaryArray.from_arrays(pa.array(cells, mask=cells < 0), self._texts, safe=False)

    def matching(self, column: int, rows: Positions, pattern: str) -> np.ndarray:
        def test(texts: pa.Array) -> np.ndarray:
            return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False)

        return tested(self.encoded(column, rows), test)

    def kinds(self, column: int, rows: Positions) -> np.ndarray:
        """Each cell's Kind, and -1 where there is none."""
        return self._kinds[self._cell[column, rows]]

    def sizes(self, rows: Positions) -> Positions:
        """The bytes of text in each row."""
        return sum((self._lengths[cells[rows]] for cells in self._cell), np.zeros(len(rows), np.int64))

    def rows(self, rows: Sequence[int] | Positions, formulas: bool = True) -> Iterator[SheetRow]:
        width = len(self.columns)
        for first in range(0, len(rows), step := max(1, _CELLS_AT_ONCE // max(1, width))):
            chosen = np.asarray(rows[first : first + step])
            cells = self._cell[:, chosen].T.ravel()
            cells = cells if formulas else np.where(self._kinds[cells] == Kind.UNCOMPUTED, -1, cells)
            distinct, which = np.unique(cells, return_inverse=True)
            texts = self._texts.take(pa.array(distinct, mask=distinct < 0)).fill_null("")
            table = texts.to_numpy(zero_copy_only=False)[which].reshape(-1, width).tolist()
            yield from (SheetRow(line, 1, row) for line, row in zip(self.lines[chosen].tolist(), table, strict=True))

    def position(self, line: int) -> int:
        """Of the first row on or after this line."""
        return int(np.searchsorted(self.lines, line))

    def spanned(self, merge: Merge) -> range:
        return range(*np.searchsorted(self.columns, [merge.left, merge.right + 1]))

    def filled_down(self, from_line: int) -> "Grid":
        """A cell that is merged over several rows belongs to each of them."""
        if not (tall := [merge for merge in self.merges if from_line <= merge.top != merge.bottom]):
            return self
        grid = copy(self)
        grid._cell, grid._allowance = self._cell.copy(), copy(self._allowance)
        for merge in tall:
            if not (columns := self.spanned(merge)):
                continue
            cells = grid._cell[columns[0], self.position(merge.top) : self.position(merge.bottom + 1)]
            if len(cells) > 1 and self.lines[self.position(merge.top)] == merge.top:
                grid._allowance.spend(len(cells) * (1 + int(self._lengths[cells[0]])))
                cells[cells < 0] = cells[0]
        return grid

    def address(self, column: int, at: int) -> str:
        letters, number = "", int(self.columns[column]) + 1
        while number:
            number, letter = divmod(number - 1, 26)
            letters = chr(65 + letter) + letters
        return f"{letters}{self.lines[at]}"


def _distinct(parts: Iterable[np.ndarray]) -> Positions:
    found = [pc.unique(part).to_numpy() for part in parts]
    numbers = np.sort(np.concatenate([np.empty(0, np.int64), *found]))
    return numbers[np.diff(numbers, prepend=numbers[:1] - 1) != 0]
