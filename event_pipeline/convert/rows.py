"""A chunk's rows once they have been cast and checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.plans.omissions import Lines
from event_pipeline.readers.rows import BadRow, Chunk
from event_pipeline.schema.types import OTHER
from event_pipeline.values.arrow import arrow_type


@dataclass(frozen=True)
class Rows:
    columns: dict[str, pa.Array]  # typed, by column name, of the good rows
    lines: pa.Array
    bad: list[BadRow]
    chunk: Chunk
    with_omitted: "Rows | None" = None  # the same, before any line was left out
    nulled: Lines = field(default_factory=lambda: np.zeros(0, np.int64))  # the line of each mark such as N/A
    other: Callable[[Chunk], dict[str, pa.Array]] | None = None  # the text of the headers that fill no field

    @property
    def places(self) -> pa.Array:
        """Of the good rows in their chunk."""
        return pc.index_in(self.lines, self.chunk.lines)

    def to_store(self) -> dict[str, pa.Array]:
        """Only what is stored has `_other`. Files are compared on their fields, whose spelling does not matter."""
        if not (self.other and (cells := self.other(self.chunk))):
            return self.columns
        if len(self.lines) < len(self.chunk.lines):
            places = self.places
            cells = {header: texts.take(places) for header, texts in cells.items()}
        return self.columns | {OTHER.name: _as_map(list(cells), list(cells.values()))}


def among(lines: Lines, own: Lines) -> np.ndarray:
    """Which of `own` are in `lines`, which are rising."""
    if not len(lines):
        return np.zeros(len(own), np.bool_)
    return np.asarray(lines.take(lines.searchsorted(own), mode="clip") == own)


def without_lines(rows: Rows, lines: Lines) -> Rows:
    """`lines` are rising."""
    mask = pa.array(~among(lines, rows.lines.to_numpy()))
    return replace(
        rows,
        columns={name: values.filter(mask) for name, values in rows.columns.items()},
        lines=rows.lines.filter(mask),
        bad=list(compress(rows.bad, ~among(lines, np.array([row.line for row in rows.bad], np.int64)))),
        with_omitted=None,
        nulled=rows.nulled[~among(lines, rows.nulled)],
    )


def _as_map(headers: Sequence[str], columns: Sequence[pa.Array]) -> pa.Array:
    """Empty cells are left out, and a row that has only those is null."""
    count = len(columns[0])
    is_filled = np.stack([texts.is_valid().to_numpy(zero_copy_only=False) for texts in columns], axis=1)
    row, place = np.nonzero(is_filled)
    sizes = np.bincount(row, minlength=count)
    offsets = pa.array(np.concatenate([[0], sizes.cumsum()]), pa.int32())
    keys, texts = pa.array(headers).take(place), pa.concat_arrays(columns).take(place * count + row)
    return pa.MapArray.from_arrays(offsets, keys, texts, arrow_type(OTHER.type), mask=pa.array(sizes == 0))
