"""Finds the rows of Parquet and ORC files whose text is not UTF-8, which Arrow does not check as it reads."""

import numpy as np
import pyarrow as pa

from event_pipeline.readers.spans import is_utf8, is_valid
from event_pipeline.readers.trees.outlines import json_text
from event_pipeline.values.shapes import bytes_of

_GLANCE_BYTES = 4096


def is_sound(array: pa.Array) -> bool:
    """Whether all its text is UTF-8, and all its typed values are within their type."""
    if array.type == pa.string():
        # All the values at once are far quicker than each alone, and prove as much if none starts within a character.
        data, offsets = bytes_of(array)
        if data[:_GLANCE_BYTES].max(initial=0) < 0x80 and data.max(initial=0) < 0x80:
            return True
        if (data.take(offsets[:-1], mode="clip") & 0xC0 != 0x80).all():
            return is_utf8(data)
    return is_valid(array)


def with_bad_text(cells: pa.RecordBatch, start: int = 0) -> list[int]:
    if is_valid(cells):
        return []
    if len(cells) == 1:
        return [start]
    # A slice would be checked with the whole of its nested values.
    half = len(cells) // 2
    before, after = cells.take(np.arange(half)), cells.take(np.arange(half, len(cells)))
    return with_bad_text(before, start) + with_bad_text(after, start + half)


def raw_with_bad_text(cells: pa.RecordBatch, position: int) -> str:
    def readable(value: pa.Scalar) -> object:
        if not value.is_valid:
            return None
        if isinstance(value, pa.StructScalar):
            return {name: readable(field) for name, field in value.items()}
        if isinstance(value, pa.ListScalar):
            return list(map(readable, value.values))
        return value.as_buffer().to_pybytes().decode(errors="backslashreplace")

    return json_text({name: readable(cells.column(name)[position]) for name in cells.schema.names})
