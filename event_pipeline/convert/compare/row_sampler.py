"""Hashes every row during the load, cheaply, to find the few earlier files that are worth comparing exactly.

Equal rows get equal hashes. Unequal ones now and then do too, which costs only a needless comparison.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from collections.abc import Mapping as Lookup
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from event_pipeline.convert.compare.export_columns import export_columns
from event_pipeline.convert.rows import Rows
from event_pipeline.plans.mapping import Mapping, digest
from event_pipeline.plans.row_samples import RowSample
from event_pipeline.schema.types import ColumnType
from event_pipeline.values.sparse import Positions, few_filled

Hashes = NDArray[np.uint64]
Numbers = NDArray[np.signedinteger]
Chosen = Positions | slice

SAMPLED_ROWS = 64
_MAX_PROBES = 1 << 17
_EDGE_ROWS, _SAMPLED_AT_EDGE = 4096, 8
_MAX_RANGES = 8
_ORDERED_KINDS = ("long", "date", "timestamp", "timestamptz")
_ODD, _OTHER_ODD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93), np.uint64(32)
_HIGH_BITS = np.uint64(0xFFF << 52)
_NONE: Hashes = np.empty(0, np.uint64)
_ALL = slice(None)


@dataclass(frozen=True)
class Probe:
    """A new file's hashes, to look for in the samples of earlier ones."""

    hashes: Hashes  # of a large file, the lowest ones and those at its two ends.
    share: float  # of its rows that are among them
    sample: RowSample


class _Hashes:
    """In bounded memory: the lowest ones, which any file that has the same rows keeps too, and those at the ends.

    A hash's high bits come from the row's numbers and lengths alone, so most rows of a large file need no more work.
    """

    def __init__(self) -> None:
        self._low, self._head, self._ceiling = [_NONE], _NONE, ~np.uint64(0)
        self._last: deque[list[pa.Array]] = deque(maxlen=2)
        self.rows, self.share = 0, 1.0

    def add(self, columns: list[pa.Array], sums: Hashes) -> None:
        high = _mixed(sums.copy()) & _HIGH_BITS
        self.rows += len(high)
        self._last.append(columns)
        places = np.flatnonzero(high <= self._ceiling) if self.share < 1 else _ALL
        hashes = _completed(high[places], columns, places)
        if len(self._head) < _EDGE_ROWS and self.share == 1:
            self._head = np.concatenate([self._head, hashes[: _EDGE_ROWS - len(self._head)]])
        self._low.append(hashes[hashes <= self._ceiling])
        if (count := sum(map(len, self._low))) > _MAX_PROBES:
            low = _distinct(np.concatenate(self._low))
            if len(low) > (kept := _MAX_PROBES * 3 // 4):
                low, self._ceiling, self.share = low[:kept], low[kept - 1], self.share * kept / count
            self._low = [low]

    def finish(self) -> tuple[Hashes, Hashes]:
        """Those to keep, and those to probe with. A rolling export repeats the end of the last one."""
        low = _distinct(np.concatenate(self._low)) if self.rows else _NONE
        if self.rows <= 2 * SAMPLED_ROWS:
            return low, low
        last = ([values[-_EDGE_ROWS:] for values in columns] for columns in self._last)
        tail = np.concatenate([_completed(_mixed(_sums(each)) & _HIGH_BITS, each) for each in last])[-_EDGE_ROWS:]
        ends = [self._head[:_SAMPLED_AT_EDGE], tail[-_SAMPLED_AT_EDGE:]]
        ends += [np.sort(end)[: 2 * _SAMPLED_AT_EDGE] for end in (self._head, tail)]
        probes = _distinct(np.concatenate([low, self._head, tail])) if self.share < 1 else low
        return _distinct(np.concatenate([low[:SAMPLED_ROWS], *ends])), probes


class RowSampler:
    """Where some columns may be about the export and not its rows, each row is hashed both with and without them."""

    def __init__(self, mapping: Mapping, types: Lookup[str, ColumnType]) -> None:
        filling = sorted((entry.key, entry.column) for entry in mapping.entries if entry.column)
        self._basis = digest([(key, str(types[column])) for key, column in filling], 12)
        ordered = [(key, column) for key, column in filling if types[column].kind in _ORDERED_KINDS]
        self._ordered = {column: (key, types[column].kind) for key, column in ordered[:_MAX_RANGES]}
        self._ranges: dict[str, tuple[str, int, int]] = {}
        self._whole, self._steady = _Hashes(), _Hashes()
        self._of_the_export: set[str] | None = None

    def add(self, rows: Rows) -> None:
        if not len(rows.lines):
            return
        if self._of_the_export is None:
            self._of_the_export = export_columns(rows)
        for name, (key, kind) in self._ordered.items():
            if rows.columns[name].null_count < len(rows.lines):
                self._widen(key, kind, rows.columns[name])
        steady = [values for name, values in rows.columns.items() if name not in self._of_the_export]
        rest = [rows.columns[name] for name in self._of_the_export]
        if steady and rest:
            self._steady.add(steady, sums := _sums(steady))
            self._whole.add(steady + rest, sums + _sums(rest))
        else:
            self._whole.add(steady + rest, _sums(steady + rest))

    def finish(self) -> Probe:
        sampled, probes = map(np.concatenate, zip(self._whole.finish(), self._steady.finish(), strict=True))
        sample = RowSample(rows=self._whole.rows, basis=self._basis, hashes=sampled.tobytes(), ranges=self._ranges)
        return Probe(probes, self._whole.share, sample)

    def _widen(self, key: str, kind: str, values: pa.Array) -> None:
        numbers = _numbers(values.drop_null() if values.null_count else values)
        least, greatest = int(numbers.min()), int(numbers.max())
        _, low, high = self._ranges.get(key, (kind, least, greatest))
        self._ranges[key] = kind, min(low, least), max(high, greatest)


def cell_hashes(values: pa.Array) -> Hashes:
    """0 for an empty cell, so that an empty column changes no row's hash."""
    return _added_up([values], len(values), _hashes)


def _sums(columns: Sequence[pa.Array]) -> Hashes:
    """Of each row's numbers and lengths."""
    return _added_up(columns, len(columns[0]), _sizes)


def _completed(high: Hashes, columns: Sequence[pa.Array], rows: Chosen = _ALL) -> Hashes:
    return high | (_mixed(_added_up(columns, len(high), _hashes, rows)) & ~_HIGH_BITS)


def _added_up(
    columns: Sequence[pa.Array], count: int, measure: Callable[[pa.Array, Chosen], Numbers], rows: Chosen = _ALL
) -> Hashes:
    """For each of these `count` rows, over its filled cells."""
    sums = np.zeros(count, np.int64)
    sparse: dict[pa.DataType, list[tuple[Positions, pa.Array]]] = defaultdict(list)
    for values in columns:
        if pa.types.is_nested(values.type) or values.null_count == len(values):
            continue
        if rows is _ALL and (filled := few_filled(values)) is not None:
            sparse[values.type].append((filled, values.drop_null()))
        else:
            numbers = measure(values, rows)
            sums += numbers * values.is_valid().to_numpy(zero_copy_only=False)[rows] if values.null_count else numbers
    for alike in sparse.values():
        places, cells = zip(*alike, strict=True)
        np.add.at(sums, np.concatenate(places), measure(pa.concat_arrays(cells), _ALL))
    return sums.view(np.uint64)


def _sizes(values: pa.Array, chosen: Chosen) -> Numbers:
    if not pa.types.is_string(values.type):
        return _numbers(values)[chosen]
    bounds = _bounds(values)
    return bounds[1:][chosen] - bounds[:-1][chosen]


def _hashes(values: pa.Array, chosen: Chosen) -> Numbers:
    is_text = pa.types.is_string(values.type)
    return _mixed(_text_words(values, chosen) if is_text else _numbers(values)[chosen].astype(np.uint64)).view(np.int64)


def _bounds(texts: pa.Array) -> NDArray[np.int32]:
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)


def _numbers(values: pa.Array) -> Numbers:
    """Whatever lies under a null is among them. Of a decimal, the low half."""
    if pa.types.is_boolean(values.type):
        values = pc.cast(values, pa.int32())
    width = values.type.bit_width // 8
    step = max(width // 8, 1)
    words = np.frombuffer(values.buffers()[1], f"<i{width // step}", len(values) * step, values.offset * width)
    return words[::step]


def _text_words(values: pa.Array, chosen: Chosen) -> Hashes:
    """From each text's length and its first and last eight bytes."""
    bounds, text = _bounds(values), values.buffers()[2]
    starts = bounds[:-1][chosen].astype(np.intp)
    lengths = bounds[1:][chosen] - starts
    beyond = np.maximum(lengths - 8, 0)
    if text is None or text.size < 8 + (starts + beyond).max(initial=0):
        text = np.concatenate([np.frombuffer(text or b"", np.uint8), np.zeros(8, np.uint8)])
    words: Hashes = np.ndarray((len(text) - 7,), "<u8", text, strides=(1,))
    unused = ((8 - lengths + beyond) << 3).view(np.uint64)
    first = words[starts] << unused
    last = words[starts + beyond] << unused if beyond.any() else first
    return (first ^ (first >> _HALF)) * _OTHER_ODD + last + lengths.view(np.uint64)


def _mixed(words: Hashes) -> Hashes:
    """In place."""
    words ^= words >> _HALF
    words *= _ODD
    words ^= words >> _HALF
    return words


def _distinct(hashes: Hashes) -> Hashes:
    """Rising."""
    hashes = np.sort(hashes)
    return hashes[np.concatenate([[True], hashes[1:] != hashes[:-1]])] if len(hashes) else hashes
