"""The reader of Parquet and ORC, which gives Arrow's batches as chunks."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.archives.containers import is_disk_fault
from event_pipeline.readers.columnar.bad_text import is_sound, raw_with_bad_text, with_bad_text
from event_pipeline.readers.columnar.leaves import Leaves, is_sequence, item_type
from event_pipeline.readers.columnar.sizes import CELL_BYTES, CHUNK_BYTES, allowed_in_all, rows_in_chunk
from event_pipeline.readers.columnar.wire import Malformed
from event_pipeline.readers.read_ahead import read_ahead
from event_pipeline.readers.rows import Ambiguity, BadRow, Chunk, spelled_batch
from event_pipeline.readers.trees.keys import (
    first_notes,
    name_fields,
    name_headers,
    no_records,
    renamings,
    too_deep,
    too_many_columns,
)
from event_pipeline.readers.trees.outlines import json_text
from event_pipeline.schema.formats import FileFormat, Limits
from event_pipeline.schema.types import ColumnType
from event_pipeline.values.arrow import from_arrow
from event_pipeline.values.shapes import bytes_of

_FAULTS = (pa.ArrowException, OSError, UnicodeDecodeError, Malformed)

# With each batch come, by their place, the columns that have INT96 timestamps, read in milliseconds.
Batches = Iterator[tuple[pa.RecordBatch, Mapping[int, pa.Array]]]


def decode_names(fields: Iterable[pa.Field]) -> None:
    """Arrow finds that a name is not UTF-8 only when it is asked for it."""
    unread = list(fields)
    while unread:
        field = unread.pop()
        _ = field.name
        unread += map(field.type.field, range(field.type.num_fields))


@contextmanager
def damage_named(kind: str, place: Callable[[], str]) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        raise _damaged(kind, place(), error) from error


def _damaged(kind: str, place: str, error: Exception) -> UnreadableFile:
    if is_disk_fault(error) or isinstance(error, pa.ArrowTypeError):  # the latter is a wrong call of ours
        raise error
    cause = " ".join(str(error).split())[:200]
    if "out of range for nanosecond" in cause:
        return UnreadableFile(
            f"its {kind} times outside the years 1677 to 2262 cannot be read ({cause}). Ask for Parquet."
        )
    return UnreadableFile(f"its {kind} data is cut off or damaged {place} ({cause}). Ask for it to be sent again.")


class ColumnarReader:
    comma_likely = False

    def __init__(
        self,
        kind: str,
        schema: pa.Schema,
        batches: Callable[[], Batches],
        file_size: int,
        file_format: FileFormat,
        limits: Limits,
    ) -> None:
        self._kind, self._batches, self._file_size, self._limits = kind, batches, file_size, limits
        self._leaves = Leaves(file_format.null_words, limits)
        if len(schema) > limits.columns:
            raise too_many_columns(limits)
        if not len(schema):
            raise no_records()
        self.headers: Sequence[str] = name_headers(schema.names)
        notes = list(renamings(schema.names, self.headers))
        self.native: Mapping[str, ColumnType] = {
            header: from_arrow(self._renamed(type, header, 0, notes))
            for header, type in zip(self.headers, schema.types, strict=True)
        }
        self.ambiguities: Sequence[Ambiguity] = ()
        self.notes: Sequence[str] = first_notes(notes)

    def _renamed(self, type: pa.DataType, path: str, depth: int, notes: list[str]) -> pa.DataType:
        if isinstance(type, pa.BaseExtensionType):
            return self._renamed(type.storage_type, path, depth, notes)
        if type.num_fields and depth >= self._limits.nesting:
            raise too_deep(self._limits)
        if pa.types.is_struct(type):
            keys = [field.name for field in type]
            notes += renamings(keys, names := name_fields(keys), path)
            parts = zip(names, type, strict=True)
            return pa.struct([(name, self._renamed(f.type, f"{path}.{name}", depth + 1, notes)) for name, f in parts])
        if is_sequence(type):
            return pa.list_(self._renamed(item_type(type), f"{path}[]", depth + 1, notes))
        return type

    def chunks(self) -> Iterator[Chunk]:
        return read_ahead(self._chunks())

    def _chunks(self) -> Iterator[Chunk]:
        first = 1
        with damage_named(self._kind, lambda: f"after record {first - 1:,}"):
            for cells in _gathered(self._pieces(), rows_in_chunk(len(self.headers)) // 4):
                yield _chunk(cells, first)
                first += len(cells)

    def _pieces(self) -> Iterator[pa.RecordBatch]:
        first, in_all = 1, allowed_in_all(self._file_size, self._limits)
        for batch, coarse in self._batches():
            span = f"in records {first:,} to {first + len(batch) - 1:,}"
            columns = [
                self._leaves.of(column, coarse.get(at, column), f'"{header}" {span}', is_column=True)
                for at, (header, column) in enumerate(zip(self.headers, batch.columns, strict=True))
            ]
            in_all.spend(CELL_BYTES * len(batch) + sum(map(_expanded_bytes, columns)))
            yield pa.RecordBatch.from_arrays(columns, self.headers)
            first += len(batch)


def _expanded_bytes(cells: pa.Array) -> int:
    """What is not text counts for little, since a wide table of nulls or zeros takes next to nothing in a file."""
    if pa.types.is_struct(cells.type):
        return sum(_expanded_bytes(cells.field(at)) for at in range(cells.type.num_fields))
    if pa.types.is_list(cells.type):
        return CELL_BYTES * len(cells.values) + _expanded_bytes(cells.values)
    return len(cells) + (len(bytes_of(cells)[0]) if cells.type == pa.string() else 0)


def _gathered(pieces: Iterator[pa.RecordBatch], enough_rows: int) -> Iterator[pa.RecordBatch]:
    """Joins small pieces, which tiny row groups and wary reading give, since each chunk has a fixed cost."""
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for piece in pieces:
        piece_size = piece.get_total_buffer_size()
        is_enough = len(piece) >= enough_rows or piece_size >= CHUNK_BYTES // 2
        if held and (is_enough or piece.schema != held[0].schema):
            yield pa.concat_batches(held)
            held, rows, size = [], 0, 0
        held.append(piece)
        rows, size = rows + len(piece), size + piece_size
        if rows >= enough_rows or size >= CHUNK_BYTES // 2:
            yield piece if len(held) == 1 else pa.concat_batches(held)
            held, rows, size = [], 0, 0
    if held:
        yield pa.concat_batches(held)


def _chunk(cells: pa.RecordBatch, first: int) -> Chunk:
    lines, bad = np.arange(first, first + len(cells)), []
    if not all(map(is_sound, cells.columns)) and (positions := with_bad_text(cells := spelled_batch(cells))):
        reason = "it has bytes that are not UTF-8 text"
        bad = [BadRow(first + at, raw_with_bad_text(cells, at), reason) for at in positions]
        kept = np.delete(np.arange(len(cells)), positions)
        cells, lines = cells.take(kept), lines[kept]
    return Chunk(cells, pa.array(lines, pa.int64()), bad, partial(_raws, cells))


def _raws(cells: pa.RecordBatch, positions: Sequence[int]) -> list[str]:
    return list(map(json_text, spelled_batch(cells.take(pa.array(positions, pa.int64()))).to_pylist()))
