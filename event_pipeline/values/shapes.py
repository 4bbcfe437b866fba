"""Cells grouped by shape, which is their text with each digit made a 0.

A column has few shapes. So Python parses each shape once, into a layout that says which bytes hold what,
and numpy reads those bytes from all the cells that share the layout.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, wraps
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Vector = NDArray[Any]
Places = tuple[int, ...]  # byte positions within a cell
Layout = TypeVar("Layout", bound=Hashable)

LONGEST_VALUE = 400  # room for the largest double written in full; longer cells are text
ZERO = ord("0")


@dataclass(frozen=True, slots=True)
class Cells:
    """Some cells of an array."""

    data: Vector
    starts: Vector
    rows: Vector

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, chosen: Vector) -> "Cells":
        return Cells(self.data, self.starts[chosen], self.rows[chosen])

    def byte(self, place: int) -> Vector:
        return self.data[place:].take(self.starts)

    def digits(self, places: Sequence[int]) -> Vector:
        """The bytes at these places, a row for each cell."""
        return self.data[self.starts[:, None] + np.array(places, np.intp)]

    def integer(self, places: Sequence[int]) -> Vector:
        """The number that these digits spell: there must be at most 18."""
        total: Vector = np.zeros(len(self), np.int32 if len(places) < 9 else np.int64)
        for place in places:
            total *= 10
            total += self.byte(place) - ZERO
        return total


class Shapes:
    """The filled cells of a string array."""

    def __init__(self, array: pa.Array) -> None:
        self.array = array
        self._data, offsets = bytes_of(array)
        self._starts = offsets[:-1].astype(np.intp)
        masked = self._data - ZERO
        masked *= masked < 10
        np.subtract(self._data, masked, out=masked)
        valid = array.is_valid().buffers()[1] if array.null_count else None
        self._shapes, self._codes = _encode(masked, offsets, valid)

    @property
    def filled(self) -> int:
        blank = [not shape.strip() for shape in self._shapes]
        return len(self.array) - (int(np.array(blank).take(self._codes).sum()) if any(blank) else 0)

    def groups(self, parse: Callable[[str], Layout | None]) -> Iterator[tuple[Layout | None, Cells]]:
        """Each layout with its cells, and None with the cells that have none. Blank cells are left out."""
        layouts: dict[Layout | None, int] = {}
        numbers = [layouts.setdefault(parse(shape), len(layouts)) if shape.strip() else -1 for shape in self._shapes]
        if len(layouts) == 1 and -1 not in numbers:
            yield next(iter(layouts)), Cells(self._data, self._starts, np.arange(len(self.array)))
            return
        # numpy sorts small integers by radix.
        keys = np.array(numbers, np.int8 if len(layouts) < 127 else np.int32).take(self._codes)
        order = np.argsort(keys, kind="stable")
        edges = np.searchsorted(keys.take(order), np.arange(len(layouts) + 1, dtype=keys.dtype)).tolist()
        for layout, number in layouts.items():
            rows = order[edges[number] : edges[number + 1]]
            yield layout, Cells(self._data, self._starts.take(rows), rows)


def bytes_of(array: pa.Array) -> tuple[Vector, Vector]:
    """The text of a string array, and where in it each cell starts and the last one ends."""
    _, offset_bytes, text = array.buffers()
    offsets = np.frombuffer(offset_bytes, np.int32, len(array) + 1, 4 * array.offset)
    return np.frombuffer(text or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def _encode(masked: Vector, offsets: Vector, valid: pa.Buffer | None) -> tuple[list[str], Vector]:
    """The distinct shapes, and which one each cell has. A null has the empty shape."""
    count = len(offsets) - 1
    width = int(offsets[1]) if count else 0
    if width and valid is None and (np.diff(offsets) == width).all() and (masked[width:] == masked[:-width]).all():
        return [masked[:width].tobytes().decode()], np.zeros(count, np.int32)
    shapes = pa.Array.from_buffers(pa.string(), count, [valid, pa.py_buffer(offsets), pa.py_buffer(masked)])
    encoded = shapes.dictionary_encode(null_encoding="encode")
    return [shape or "" for shape in encoded.dictionary.to_pylist()], encoded.indices.to_numpy()


def shape_parser(parse: Callable[[str], Layout | None]) -> Callable[[str], Layout | None]:
    """Remember what a parser finds, and spare it the shapes that are too long or have no digit."""
    remembered = lru_cache(maxsize=8192)(parse)

    @wraps(parse)
    def guarded(shape: str) -> Layout | None:
        if len(shape) <= LONGEST_VALUE:
            return remembered(shape) if "0" in shape else None
        return parse(shape) if len(shape.strip()) <= LONGEST_VALUE else None

    return guarded


def digit_places(shape: str, start: int, end: int) -> Places:
    """Where the digits between these two characters are."""
    before = len(shape[: max(start, 0)].encode())
    return tuple(before + n for n, byte in enumerate(shape[start:end].encode()) if byte == ZERO)


def strings(matrix: Vector) -> pa.Array:
    """Each row of bytes as a string."""
    count, width = matrix.shape
    offsets = np.arange(count + 1, dtype=np.int32) * np.int32(width)
    data = np.ascontiguousarray(matrix, np.uint8).ravel()
    return pa.Array.from_buffers(pa.string(), count, [None, pa.py_buffer(offsets), pa.py_buffer(data)])
