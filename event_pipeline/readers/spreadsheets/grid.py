"""A sheet's cells in memory. Only filled cells take room, however far apart they are."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.archives.expansion import Allowance
from event_pipeline.readers.blocks import Positions, field_too_long
from event_pipeline.readers.spreadsheets.cells import Cell, Kind, Merge
from event_pipeline.schema.formats import Limits

_CELLS_AT_ONCE = 1 << 12


class SheetRow(NamedTuple):
    line: int
    span: int
    cells: list[str]


class Grid:
    """The rows and columns that hold something. `lines` and `columns` are their places on the sheet."""

    def __init__(self, found: Iterable[Cell | Merge], limits: Limits, allowance: Allowance) -> None:
        self.merges: list[Merge] = []
        self._allowance = allowance
        places, texts = [np.empty((3, 0), np.int64)], [pa.array([], pa.large_string())]
        items = iter(found)
        while batch := list(islice(items, _CELLS_AT_ONCE)):
            self.merges += [item for item in batch if isinstance(item, Merge)]
            if cells := [item for item in batch if not isinstance(item, Merge)]:
                rows, columns, written, kinds = zip(*cells, strict=True)
                allowance.spend(sum(map(len, written)))  # many cells can share one long string
                places.append(np.array([rows, columns, kinds], np.int64))
                texts.append(pa.array(written, pa.large_string()))
        line_of, column_of, kind_of = np.concatenate(places, axis=1)
        self._texts = pa.concat_arrays(texts)
        self._kinds = np.append(kind_of, -1).astype(np.int8)
        self._lengths = np.append(pc.binary_length(self._texts).to_numpy(), 0)
        if self._lengths.max() > limits.field_bytes:
            raise field_too_long(int(line_of[self._lengths.argmax()]), limits)
        self.lines, row_at = np.unique(line_of, return_inverse=True)
        self.columns, column_at = np.unique(column_of, return_inverse=True)
        if len(self.columns) > limits.columns:
            raise UnreadableFile(f"the sheet has more than {limits.columns:,} columns. Raise limits.columns.")
        allowance.spend(4 * len(self.lines) * len(self.columns))
        self._cell = np.full((len(self.columns), len(self.lines)), -1, np.int32)
        self._cell[column_at, row_at] = np.arange(len(line_of))

    def text(self, column: int, rows: Positions) -> pa.Array:
        cells = self._cell[column, rows]
        return self._texts.take(pa.array(cells, mask=cells < 0)).cast(pa.string())

    def kinds(self, column: int, rows: Positions) -> np.ndarray:
        """Each cell's Kind, and -1 where there is none."""
        return self._kinds[self._cell[column, rows]]

    def row(self, at: int, formulas: bool = True) -> SheetRow:
        cells = self._cell[:, at]
        absent = cells < 0 if formulas else (cells < 0) | (self._kinds[cells] == Kind.UNCOMPUTED)
        texts = self._texts.take(pa.array(cells, mask=absent)).to_pylist()
        return SheetRow(int(self.lines[at]), 1, [text or "" for text in texts])

    def position(self, line: int) -> int:
        """Of the first row on or after this line."""
        return int(np.searchsorted(self.lines, line))

    def spanned(self, merge: Merge) -> range:
        return range(*np.searchsorted(self.columns, [merge.left, merge.right + 1]))

    def fill_down(self, from_line: int) -> None:
        """A cell that is merged over several rows belongs to each of them."""
        for merge in self.merges:
            if merge.top < from_line or merge.top == merge.bottom or not (columns := self.spanned(merge)):
                continue
            cells = self._cell[columns[0], self.position(merge.top) : self.position(merge.bottom + 1)]
            if len(cells) > 1 and self.lines[self.position(merge.top)] == merge.top:
                self._allowance.spend(len(cells) * (1 + int(self._lengths[cells[0]])))
                cells[cells < 0] = cells[0]

    def address(self, column: int, at: int) -> str:
        letters, number = "", int(self.columns[column]) + 1
        while number:
            number, letter = divmod(number - 1, 26)
            letters = chr(65 + letter) + letters
        return f"{letters}{self.lines[at]}"
