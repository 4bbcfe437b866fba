"""Bounds on the lengths of an ORC column's texts or lists, from the heads of their runs where those tell enough."""

from collections.abc import Iterator

import numpy as np

from event_pipeline.readers.columnar.wire import Cursor

_SHORT_REPEAT, _DIRECT, _PATCHED, _DELTA = range(4)
_WIDTHS = (*range(1, 25), 26, 28, 30, 32, 40, 48, 56, 64)

Run = tuple[int, int]  # what none of its lengths exceeds, and what their sum does not


def first_version_runs(cursor: Cursor) -> Iterator[Run]:
    while cursor.has_more:
        if (head := cursor.byte()) < 128:
            count, step, first = head + 3, int.from_bytes(cursor.take(1), signed=True), cursor.varint()
            yield _even(count, max(first, first + step * (count - 1)))
        else:
            lengths = [cursor.varint() for _ in range(256 - head)]
            yield max(lengths), sum(lengths)


def second_version_runs(cursor: Cursor) -> Iterator[Run]:
    while cursor.has_more:
        head = cursor.byte()
        if (kind := head >> 6) == _SHORT_REPEAT:
            yield _even((head & 7) + 3, int.from_bytes(cursor.take((head >> 3 & 7) + 1)))
            continue
        width, count = _WIDTHS[head >> 1 & 31], ((head & 1) << 8 | cursor.byte()) + 1
        if kind == _DIRECT:
            yield _packed(cursor, count, width)
        elif kind == _PATCHED:
            yield _patched(cursor, count, width)
        else:
            first, step = cursor.varint(), cursor.zigzag()
            rest = _packed(cursor, max(count - 2, 0), width)[1] if width > 1 else step * (count - 2)
            yield _even(count, first + step + rest if step >= 0 else first)


def _even(count: int, longest: int) -> Run:
    return longest, count * longest


def _packed(cursor: Cursor, count: int, width: int) -> Run:
    if width <= 8:
        cursor.take(-(-count * width // 8))
        return _even(count, (1 << width) - 1)
    numbers = _unpacked(cursor, count, width)
    return int(numbers.max(initial=0)), int(numbers.sum(dtype=float))


def _patched(cursor: Cursor, count: int, width: int) -> Run:
    third, fourth = cursor.take(2)
    base_bytes, patch_width = (third >> 5) + 1, _WIDTHS[third & 31]
    base = int.from_bytes(cursor.take(base_bytes))
    base = 0 if base >> (8 * base_bytes - 1) else base  # the first bit is its sign
    longest, total = _packed(cursor, count, width)
    entry_width = next((each for each in _WIDTHS if each >= patch_width + (fourth >> 5) + 1), 64)
    entries = _unpacked(cursor, fourth & 31, entry_width).tolist()
    patches = [(entry & ((1 << patch_width) - 1)) << width for entry in entries]
    return base + longest + max(patches, default=0), count * base + total + sum(patches)


def _unpacked(cursor: Cursor, count: int, width: int) -> np.ndarray:
    bits = np.unpackbits(np.frombuffer(cursor.take(-(-count * width // 8)), np.uint8), count=count * width)
    return bits.reshape(count, width) @ (np.uint64(1) << np.arange(width, dtype=np.uint64)[::-1])
