"""Many cells at once, as arrays. Cells that hold the same value may share it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.readers.blocks import Positions
from event_pipeline.readers.spreadsheets.cells import Cell, Kind, Merge, Value


@dataclass(frozen=True, eq=False)
class Values:
    texts: pa.Array
    kinds: np.ndarray

    @classmethod
    def of(cls, values: Iterable[Value]) -> "Values":
        listed = list(values)
        texts = pa.array([text for text, _ in listed], pa.large_string())
        return cls(texts, np.array([kind for _, kind in listed], np.int8))

    @classmethod
    def joined(cls, parts: Sequence["Values"]) -> "Values":
        texts = [pa.array([], pa.large_string()), *(part.texts.cast(pa.large_string()) for part in parts)]
        return cls(pa.concat_arrays(texts), np.concatenate([np.empty(0, np.int8), *(part.kinds for part in parts)]))

    @cached_property
    def lengths(self) -> np.ndarray:
        """In characters."""
        return pc.utf8_length(self.texts).to_numpy().astype(np.int32)

    def __len__(self) -> int:
        return len(self.kinds)

    def at(self, index: int) -> Value:
        return self.texts[index].as_py(), Kind(self.kinds[index])


NO_VALUES = Values.of([])


@dataclass(frozen=True)
class CellBlock:
    """Cell `n` holds `own` value `codes[n]`, or if that is negative, the workbook's `shared` value `~codes[n]`."""

    lines: Positions
    columns: Positions
    codes: Positions
    own: Values
    shared: Values = NO_VALUES

    @classmethod
    def of(cls, cells: Sequence[Cell]) -> "CellBlock":
        lines, columns, texts, kinds = zip(*cells, strict=True)
        numbers: dict[Value, int] = {}
        codes = [numbers.setdefault(value, len(numbers)) for value in zip(texts, kinds, strict=True)]
        return cls(np.array(lines, np.int64), np.array(columns, np.int64), np.array(codes), Values.of(numbers))

    def only(self, cells: slice | np.ndarray) -> "CellBlock":
        return replace(self, lines=self.lines[cells], columns=self.columns[cells], codes=self.codes[cells])

    def lengths(self) -> Positions:
        lengths, is_own = np.empty(len(self.codes), np.int64), self.codes >= 0
        lengths[is_own] = self.own.lengths[self.codes[is_own]]
        lengths[~is_own] = self.shared.lengths[~self.codes[~is_own]]
        return lengths


Found = Cell | Merge | CellBlock


def one_by_one(found: Iterable[Found]) -> Iterator[Cell | Merge]:
    for item in found:
        if not isinstance(item, CellBlock):
            yield item
            continue
        for line, column, code in zip(item.lines.tolist(), item.columns.tolist(), item.codes.tolist(), strict=True):
            yield line, column, *(item.own.at(code) if code >= 0 else item.shared.at(~code))


def any_filled(found: Iterable[Found]) -> bool:
    return any(not isinstance(cell, Merge) and cell[2].strip() for cell in one_by_one(found))
