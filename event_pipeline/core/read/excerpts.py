"""The start of a file, as its reader gave it, with all that the reader says of the whole."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.rows import Ambiguity, Chunk, Reader
from event_pipeline.schema.types import ColumnType

MAX_ROWS, _MAX_CELLS, _MAX_BYTES = 5000, 1 << 20, 16 << 20
ARRAY_BYTES = 2 << 10  # beside its buffers
_BAD_ROW_BYTES = 400  # beside its text


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Its rows have no raw text, so they serve previews and never a load."""

    headers: Sequence[str]
    native: Mapping[str, ColumnType]
    ambiguities: Sequence[Ambiguity]
    notes: Sequence[str]
    comma_likely: bool
    kept: Sequence[Chunk] = ()
    is_whole: bool = False
    is_cut_short: bool = False  # its one chunk has only the first rows of the reader's

    @classmethod
    def without_rows(cls, reader: Reader) -> "Excerpt":
        about = list(reader.headers), dict(reader.native), list(reader.ambiguities), list(reader.notes)
        return cls(*about, reader.comma_likely)

    @property
    def size(self) -> int:
        return sum(map(_size, self.kept)) + ARRAY_BYTES * len(self.headers)

    def chunks(self) -> Iterator[Chunk]:
        return iter(self.kept)


def excerpt_of(reader: Reader) -> Excerpt:
    """As many of the reader's chunks as fit. A fault among the rows is left for a pass over the whole file to meet."""
    kept, is_whole, is_cut_short = list[Chunk](), False, False
    rows_left, bytes_left = min(MAX_ROWS, max(_MAX_CELLS // max(len(reader.headers), 1), 1)), _MAX_BYTES
    try:
        for chunk in reader.chunks():
            rows, size = len(chunk.lines) + len(chunk.bad), _size(chunk)
            if rows > rows_left or size > bytes_left:
                if is_cut_short := not kept:
                    kept.append(_first_rows(chunk, max(min(rows_left, rows * bytes_left // size), 1)))
                break
            kept.append(_first_rows(chunk, rows))
            rows_left, bytes_left = rows_left - rows, bytes_left - size
        else:
            is_whole = True
    except UnreadableFile:
        pass
    return replace(Excerpt.without_rows(reader), kept=kept, is_whole=is_whole, is_cut_short=is_cut_short)


def _first_rows(chunk: Chunk, count: int) -> Chunk:
    """Copied, since a slice would hold on to all of its buffers."""
    lines = chunk.lines.to_numpy()
    first = np.sort(np.concatenate([lines, np.array([row.line for row in chunk.bad], np.int64)]))[:count]
    last = first[-1] if len(first) else -1
    places = np.flatnonzero(lines <= last)
    bad = [row for row in chunk.bad if row.line <= last]
    return Chunk(chunk.given.take(places), chunk.lines.take(places), bad, _no_text)


def _no_text(positions: Sequence[int]) -> list[str]:
    return [""] * len(positions)


def _size(chunk: Chunk) -> int:
    return chunk.given.nbytes + chunk.lines.nbytes + sum(_BAD_ROW_BYTES + len(row.raw) for row in chunk.bad)
