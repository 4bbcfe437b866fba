"""Stretches of a buffer as Arrow arrays, so that Arrow's kernels can work on a file's own bytes."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa

from event_pipeline.readers.blocks import Positions

Bytes: TypeAlias = bytes | pa.Buffer | np.ndarray


def adjoining(data: Bytes, edges: Positions) -> pa.Array:
    """The text between each edge and the next. Nothing is copied, or checked."""
    return pa.Array.from_buffers(pa.large_string(), len(edges) - 1, [None, pa.py_buffer(edges), pa.py_buffer(data)])


def between(data: Bytes, starts: Positions, stops: Positions) -> pa.Array:
    """A copy of spans that are in order, and do not overlap."""
    offsets = np.zeros(2 * len(starts) + 1, np.int32)
    offsets[1::2], offsets[2::2] = starts, stops
    spans = pa.Array.from_buffers(pa.string(), 2 * len(starts), [None, pa.py_buffer(offsets), pa.py_buffer(data)])
    return spans.take(np.arange(1, len(offsets), 2))


def as_one(data: Bytes, size: int) -> pa.Array:
    return pa.Array.from_buffers(pa.binary(), 1, [None, *map(pa.py_buffer, (np.array([0, size], np.int32), data))])


def is_utf8(data: Bytes, size: int | None = None) -> bool:
    """All of it, or its first `size` bytes."""
    return is_valid(adjoining(data, np.array([0, len(data) if size is None else size], np.int64)))


def is_valid(cells: pa.Array | pa.RecordBatch) -> bool:
    try:
        cells.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
