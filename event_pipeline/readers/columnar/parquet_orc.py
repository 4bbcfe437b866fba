"""Opens Parquet and ORC."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np
import pyarrow as pa

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.archives.containers import is_disk_fault
from event_pipeline.readers.columnar.bad_text import is_sound, raw_with_bad_text, with_bad_text
from event_pipeline.readers.columnar.leaves import Leaves, is_sequence, item_type
from event_pipeline.readers.read_ahead import read_ahead
from event_pipeline.readers.rows import Ambiguity, BadRow, Chunk, Reader, spelled_batch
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

_CHUNK_BYTES = 1 << 23
_CHUNK_CELLS = 1 << 19
_MAX_ROWS = 1 << 16
_FAULTS = (pa.ArrowException, OSError, UnicodeDecodeError)

# With each batch may come the same rows with coarser timestamps.
Batches = Iterator[tuple[pa.RecordBatch, pa.RecordBatch | None]]


def open_parquet(path: Path, file_format: FileFormat, limits: Limits) -> Reader:
    import pyarrow.parquet as pq

    opened = partial(pq.ParquetFile, path, pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True)
    try:
        with opened() as file:
            schema, metadata = file.schema_arrow, file.metadata
            _decode_names(schema)
            has_old_timestamps = any(column.physical_type == "INT96" for column in file.schema)
    except _FAULTS as error:
        raise _damaged("Parquet", "in its footer", error) from error
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    row_bytes = max((group.total_byte_size // group.num_rows for group in groups if group.num_rows), default=0)
    rows = _rows_in_chunk(metadata.num_columns, row_bytes)

    def read(unit: str) -> Iterator[pa.RecordBatch]:
        with opened(coerce_int96_timestamp_unit=unit) as file:
            for group in range(metadata.num_row_groups):
                yield from file.iter_batches(rows, [group], use_threads=False)

    def batches() -> Batches:
        return zip(read("ns"), read("ms") if has_old_timestamps else repeat(None), strict=False)

    return _ColumnarReader("Parquet", schema, batches, file_format, limits)


def open_orc(path: Path, file_format: FileFormat, limits: Limits) -> Reader:
    from pyarrow.orc import ORCFile

    try:
        with pa.OSFile(str(path)) as source:
            schema = ORCFile(source).schema
        _decode_names(schema)
    except _FAULTS as error:
        raise _damaged("ORC", "in its footer", error) from error

    def batches() -> Batches:
        with pa.OSFile(str(path)) as source:
            file = ORCFile(source)
            for stripe in map(file.read_stripe, range(file.nstripes)):
                rows = _rows_in_chunk(len(schema), stripe.nbytes // max(len(stripe), 1))
                yield from ((stripe.slice(start, rows), None) for start in range(0, len(stripe), rows))

    return _ColumnarReader("ORC", schema, batches, file_format, limits)


def _decode_names(fields: Iterable[pa.Field]) -> None:
    """Arrow finds that a name is not UTF-8 only when it is asked for it."""
    unread = list(fields)
    while unread:
        field = unread.pop()
        _ = field.name
        unread += map(field.type.field, range(field.type.num_fields))


def _rows_in_chunk(columns: int, row_bytes: int) -> int:
    return max(1, min(_MAX_ROWS, _CHUNK_CELLS // max(columns, 1), _CHUNK_BYTES // max(row_bytes, 1)))


def _damaged(kind: str, place: str, error: Exception) -> UnreadableFile:
    if is_disk_fault(error) or isinstance(error, pa.ArrowTypeError):  # the latter is a wrong call of ours
        raise error
    cause = " ".join(str(error).split())[:200]
    if "out of range for nanosecond" in cause:
        return UnreadableFile(
            f"its {kind} times outside the years 1677 to 2262 cannot be read ({cause}). Ask for Parquet."
        )
    return UnreadableFile(f"its {kind} data is cut off or damaged {place} ({cause}). Ask for it to be sent again.")


class _ColumnarReader:
    comma_likely = False

    def __init__(
        self, kind: str, schema: pa.Schema, batches: Callable[[], Batches], file_format: FileFormat, limits: Limits
    ) -> None:
        self._kind, self._batches, self._limits = kind, batches, limits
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
        try:
            for batch, coarse in self._batches():
                yield self._chunk(batch, coarse, first)
                first += len(batch)
        except _FAULTS as error:
            raise _damaged(self._kind, f"after record {first - 1:,}", error) from error

    def _chunk(self, batch: pa.RecordBatch, coarse: pa.RecordBatch | None, first: int) -> Chunk:
        span = f"in records {first:,} to {first + len(batch) - 1:,}"
        coarsers = (batch if coarse is None else coarse).columns
        columns = [
            self._leaves.of(column, coarser, f'"{header}" {span}', is_column=True)
            for header, column, coarser in zip(self.headers, batch.columns, coarsers, strict=True)
        ]
        cells, lines = pa.RecordBatch.from_arrays(columns, self.headers), np.arange(first, first + len(batch))
        bad = []
        if not all(map(is_sound, columns)) and (positions := with_bad_text(cells := spelled_batch(cells))):
            reason = "it has bytes that are not UTF-8 text"
            bad = [BadRow(first + at, raw_with_bad_text(cells, at), reason) for at in positions]
            kept = np.delete(np.arange(len(cells)), positions)
            cells, lines = cells.take(kept), lines[kept]
        return Chunk(cells, pa.array(lines, pa.int64()), bad, partial(_raws, cells))


def _raws(cells: pa.RecordBatch, positions: Sequence[int]) -> list[str]:
    return list(map(json_text, spelled_batch(cells.take(pa.array(positions, pa.int64()))).to_pylist()))
