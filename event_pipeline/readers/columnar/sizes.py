"""How much of a Parquet, ORC or Avro file is decoded at once, and how far it may expand."""

from event_pipeline.readers.archives.expansion import Allowance
from event_pipeline.schema.formats import Limits

CHUNK_BYTES = 1 << 23
READ_BYTES = 2 * CHUNK_BYTES  # what one batch may take at worst, beside the pages that it is read from
CELL_BYTES = 8
ITEM_BYTES = 64  # a list's item, with what it takes to check it

_CHUNK_CELLS = 1 << 19
_MAX_ROWS = 1 << 16
# These formats store a repeated value once, so a sound file may expand much further than an archive does.
_ALWAYS_IN_ALL, _ALWAYS_AT_ONCE = 1 << 30, 1 << 27


def rows_in_chunk(columns: int, row_bytes: int = 0) -> int:
    return max(1, min(_MAX_ROWS, _CHUNK_CELLS // max(columns, 1), CHUNK_BYTES // max(row_bytes, 1)))


def allowed_in_all(file_size: int, limits: Limits) -> Allowance:
    return Allowance(file_size, limits, None, _ALWAYS_IN_ALL)


def allowed_at_once(file_size: int, limits: Limits) -> Allowance:
    """For what cannot be read in parts: a row, a page or a dictionary."""
    return Allowance(file_size, limits, "document_bytes", _ALWAYS_AT_ONCE)


def beyond_usual(size: int, stored: int) -> int:
    """A page or a dictionary may be of any size, as long as the file is large in proportion."""
    return max(0, size - 20 * stored)
