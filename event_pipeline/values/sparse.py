"""Columns in which few cells are filled."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa

Positions = npt.NDArray[np.int64]


def spread(values: pa.Array, positions: Positions, count: int) -> pa.Array:
    """`count` cells, with the values at these rising positions and null elsewhere."""
    if len(positions) == count:
        return values
    is_valid = np.zeros(count, np.bool_)
    is_valid[positions] = values.is_valid().to_numpy(zero_copy_only=False) if values.null_count else True
    validity = pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    if values.type == pa.string() and len(values):
        _, bounds, text = values.buffers()
        offsets = np.frombuffer(bounds, np.int32, len(values) + 1, 4 * values.offset)
        edges = np.concatenate([[-1], positions, [count]])
        buffers = [validity, pa.py_buffer(offsets.repeat(edges[1:] - edges[:-1])), text]
        return pa.Array.from_buffers(pa.string(), count, buffers, count - len(values) + values.null_count)
    indices = np.zeros(count, np.int32)
    indices[positions] = np.arange(len(positions))
    return values.take(pa.Array.from_buffers(pa.int32(), count, [validity, pa.py_buffer(indices)]))
