"""The last step for every text value of a record, at any depth."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.errors import UnreadableFile
from event_pipeline.schema.formats import Limits


def finish_leaves(cells: pa.Array, null_words: Sequence[str], limits: Limits, place: str, is_column: bool) -> pa.Array:
    """Empty text is null in a column, as it is in delimited text. Inside a struct or a list it stays."""
    lengths = _filled_lengths(cells)
    if lengths.max(initial=0) > limits.field_bytes:
        raise UnreadableFile(
            f"a value of {place} has more than {limits.field_bytes:,} bytes. Shorten it, or raise limits.field_bytes."
        )
    if is_column and not lengths.all():
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
    if null_words:
        cells = pc.if_else(pc.is_in(cells, pa.array(null_words, pa.string())), None, cells)
    return cells


def _filled_lengths(cells: pa.Array) -> np.ndarray:
    if cells.null_count or not (len(cells) and pa.types.is_string(cells.type)):
        return pc.binary_length(cells).drop_null().to_numpy()
    # A call into Arrow would cost more than the few cells of a sparse column do.
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)
    return offsets[1:] - offsets[:-1]
