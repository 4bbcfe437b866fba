"""Readers that give other rows than their file has: one for each unpivoted header, and only those that are wanted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.convert.derived_cells import Cells
from event_pipeline.errors import UnreadableFile
from event_pipeline.plans.derivations import Derivation, Unpivot, leaves_rows_out, unpivot_among
from event_pipeline.readers.rows import Ambiguity, Chunk, Reader
from event_pipeline.schema.types import LONG, ColumnType
from event_pipeline.values.nested import as_text
from event_pipeline.values.shapes import Vector

_UNPIVOTED_ROWS, _UNPIVOTED_BYTES = 1 << 16, 16 << 20


@dataclass(frozen=True)
class _Reshaped:
    headers: Sequence[str]
    native: Mapping[str, ColumnType]
    ambiguities: Sequence[Ambiguity]
    notes: Sequence[str]
    comma_likely: bool
    each: Callable[[], Iterator[Chunk]]

    @classmethod
    def of(cls, reader: Reader, each: Callable[[], Iterator[Chunk]]) -> "_Reshaped":
        return cls(reader.headers, reader.native, reader.ambiguities, reader.notes, reader.comma_likely, each)

    def chunks(self) -> Iterator[Chunk]:
        return self.each()


def unpivoted(reader: Reader, derived: Mapping[str, Derivation]) -> Reader:
    """Two headers take the place of those that an unpivot names: one for their cells, and one for their names."""
    unpivot = unpivot_among(derived.values())
    if not unpivot or unpivot.values_header in reader.headers:
        return reader
    if not (turned := unpivot.matching(reader.headers)):
        raise UnreadableFile(f"no header matches {unpivot.written}, so there is nothing to unpivot.")
    kept = [header for header in reader.headers if header not in set(turned)]
    native = {header: reader.native[header] for header in kept if header in reader.native}
    if all(header in reader.native and reader.native[header].is_number for header in turned):
        native[unpivot.values_header] = LONG
    reshaped = _Reshaped.of(reader, partial(_unpivoted_chunks, reader, unpivot, kept, turned))
    return replace(reshaped, headers=[*kept, unpivot.names_header, unpivot.values_header], native=native)


def filtered(reader: Reader, derived: Mapping[str, Derivation], cells: Cells) -> Reader:
    filters = {label: each for label, each in derived.items() if leaves_rows_out(each)}

    def chunks() -> Iterator[Chunk]:
        for chunk in reader.chunks():
            wanted = np.logical_and.reduce([cells.wanted(chunk, label, each) for label, each in filters.items()])
            yield chunk if wanted.all() else only(chunk, np.flatnonzero(wanted))

    return _Reshaped.of(reader, chunks) if filters else reader


def only(chunk: Chunk, places: Vector) -> Chunk:
    return replace(
        chunk,
        given=chunk.given.take(places),
        lines=chunk.lines.take(places),
        raw=partial(_raw, chunk, places),
        filtered=chunk.filtered + len(chunk.lines) - len(places),
    )


def _unpivoted_chunks(reader: Reader, unpivot: Unpivot, kept: list[str], turned: list[str]) -> Iterator[Chunk]:
    width, names = len(turned), pa.array(turned)
    for chunk in reader.chunks():
        lines, same = chunk.lines.to_numpy(), chunk.cells.select(kept)
        texts = [as_text(cells) for cells in chunk.cells.select(turned).columns]
        bad = [replace(row, line=row.line * width) for row in chunk.bad]
        row_bytes = max(same.nbytes // max(len(lines), 1), 1)
        step = max(min(_UNPIVOTED_ROWS, _UNPIVOTED_BYTES // row_bytes) // width, 1)
        for start in range(0, max(len(lines), 1), step):
            count = min(step, len(lines) - start)
            row, place = np.repeat(np.arange(count), width), np.tile(np.arange(width), count)
            values = pa.concat_arrays([each.slice(start, count) for each in texts]).take(place * count + row)
            columns = [*(pc.take(each, start + row) for each in same.columns), names.take(place), values]
            yield Chunk(
                given=pa.record_batch(columns, [*kept, unpivot.names_header, unpivot.values_header]),
                lines=pa.array(lines[start + row] * width + place),
                bad=() if start else bad,
                raw=partial(_raw, chunk, start + row),
                unpivoted=turned,
            )


def _raw(chunk: Chunk, places: Vector, positions: Sequence[int]) -> list[str]:
    distinct, each = np.unique(places[list(positions)], return_inverse=True)
    texts = chunk.raw(distinct.tolist())
    return [texts[place] for place in each.tolist()]
