"""Collects a sheet's cells in little memory, and within the limits."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from event_pipeline.readers.archives.expansion import Allowance
from event_pipeline.readers.blocks import Positions, field_too_long
from event_pipeline.readers.spreadsheets.cell_blocks import CellBlock, Found, Values
from event_pipeline.readers.spreadsheets.cells import Cell, Merge
from event_pipeline.schema.formats import Limits

_CELLS_AT_ONCE = 1 << 12


class Gathered:
    """The values that cells use are numbered. One that they share is kept once."""

    def __init__(self, found: Iterable[Found], limits: Limits, allowance: Allowance) -> None:
        self.merges: list[Merge] = []
        self.places: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []  # of cells: lines, columns, values' numbers
        # These grow in place, where joining arrays would need the room twice.
        self._bytes, self._offsets, self._kinds = bytearray(), bytearray(8), bytearray()
        self._numbers: WeakKeyDictionary[Values, np.ndarray] = WeakKeyDictionary()
        for block in self._blocks(found):
            allowance.spend(int(block.lengths().sum()))  # many cells can share one long string
            numbers, is_own = np.empty(len(block.codes), np.int32), block.codes >= 0
            numbers[is_own] = self._numbered(block.own, block.codes[is_own])
            numbers[~is_own] = self._numbered(block.shared, ~block.codes[~is_own])
            self.places.append((_narrowed(block.lines), _narrowed(block.columns), numbers))
        lengths = np.diff(np.frombuffer(self._offsets, np.int64))
        if (longest := lengths.max(initial=0)) > limits.field_bytes:
            holders = (lines[lengths[numbers] == longest] for lines, _, numbers in self.places)
            raise field_too_long(int(next(lines[0] for lines in holders if len(lines))), limits)

    def values(self) -> Values:
        buffers = [None, pa.py_buffer(self._offsets), pa.py_buffer(self._bytes)]
        texts = pa.Array.from_buffers(pa.large_string(), len(self._kinds), buffers)
        return Values(texts, np.frombuffer(self._kinds, np.int8))

    def _blocks(self, found: Iterable[Found]) -> Iterator[CellBlock]:
        for sort, items in groupby(self._without_merges(found), type):
            if sort is CellBlock:
                yield from (block for block in cast(Iterator[CellBlock], items) if len(block.codes))
            else:
                while cells := list(islice(cast(Iterator[Cell], items), _CELLS_AT_ONCE)):
                    yield CellBlock.of(cells)

    def _without_merges(self, found: Iterable[Found]) -> Iterator[Cell | CellBlock]:
        for item in found:
            if isinstance(item, Merge):
                self.merges.append(item)
            else:
                yield item

    def _numbered(self, values: Values, used: Positions) -> np.ndarray:
        if not len(used):
            return used
        if (numbers := self._numbers.get(values)) is None:
            numbers = self._numbers[values] = np.full(len(values), -1, np.int32)
        if len(new := used[numbers[used] < 0]):
            numbers[new] = order = np.arange(len(new), dtype=np.int32)
            new = new[numbers[new] == order]  # each of them once
            numbers[new] = order[: len(new)] + len(self._kinds)
            _, offsets, data = values.texts.take(new).buffers()
            ends = np.frombuffer(offsets, np.int64)[1 : len(new) + 1]
            self._offsets.extend((ends + len(self._bytes)).data)
            self._bytes.extend(data[: ends[-1]])
            self._kinds.extend(values.kinds[new].data)
        return numbers[used]


def _narrowed(numbers: Positions) -> np.ndarray:
    small = numbers.astype(np.int32)
    return small if (small == numbers).all() else numbers
