"""Columns in which few cells are filled."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa

Positions = npt.NDArray[np.int64]

_FEWEST_CELLS, _CELLS_PER_VALUE = 256, 8


def is_sparse(values: pa.Array) -> bool:
    """Whether some cells are filled, but so few that it pays to work on those alone."""
    count = len(values)
    return count >= _FEWEST_CELLS and bool(0 < (count - values.null_count) * _CELLS_PER_VALUE < count)


def few_filled(values: pa.Array) -> Positions | None:
    """Where the filled cells of a sparse column are."""
    return filled(values) if is_sparse(values) else None


def filled(values: pa.Array) -> Positions:
    count = len(values)
    if values.null_count in (0, count):
        return np.arange(count - values.null_count)
    bits = np.frombuffer(values.buffers()[0], np.uint8)[values.offset // 8 :]
    return np.unpackbits(bits, count=values.offset % 8 + count, bitorder="little")[-count:].view(np.bool_).nonzero()[0]


def spread(values: pa.Array, positions: Positions, count: int) -> pa.Array:
    """`count` cells, with the values at these rising positions and null elsewhere."""
    if len(positions) == count:
        return values
    kind, nulls = values.type, count - len(values) + values.null_count
    is_valid = np.zeros(count, np.bool_)
    is_valid[positions] = values.is_valid().to_numpy(zero_copy_only=False) if values.null_count else True
    validity = pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    if len(values) and pa.types.is_string(kind):
        _, bounds, text = values.buffers()
        offsets = np.frombuffer(bounds, np.int32, len(values) + 1, 4 * values.offset)
        edges = np.concatenate([[-1], positions, [count]])
        buffers = [validity, pa.py_buffer(offsets.repeat(edges[1:] - edges[:-1])), text]
        return pa.Array.from_buffers(kind, count, buffers, nulls)
    if len(values) and (pa.types.is_decimal(kind) or pa.types.is_primitive(kind)) and kind.bit_width >= 8:
        cells = np.zeros(count, f"V{kind.byte_width}")
        cells[positions] = np.frombuffer(values.buffers()[1], cells.dtype, len(values), kind.byte_width * values.offset)
        return pa.Array.from_buffers(kind, count, [validity, pa.py_buffer(cells.view(np.uint8))], nulls)
    indices = np.zeros(count, np.int32)
    indices[positions] = np.arange(len(positions))
    return values.take(pa.Array.from_buffers(pa.int32(), count, [validity, pa.py_buffer(indices)]))
