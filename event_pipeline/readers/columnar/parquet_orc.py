"""Opens Parquet and ORC, whose typed columns are spelled as text."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.archives.containers import is_disk_fault
from event_pipeline.readers.read_ahead import read_ahead
from event_pipeline.readers.rows import Ambiguity, BadRow, Chunk, Reader
from event_pipeline.readers.trees.keys import (
    first_notes,
    name_fields,
    name_headers,
    no_records,
    renamings,
    too_deep,
    too_many_columns,
)
from event_pipeline.readers.trees.leaves import finish_leaves
from event_pipeline.readers.trees.outlines import json_text
from event_pipeline.schema.formats import FileFormat, Limits
from event_pipeline.schema.types import ColumnType
from event_pipeline.values.arrow import from_arrow, is_list
from event_pipeline.values.nested import as_json, is_nested, offsets_of
from event_pipeline.values.spelling import spell

_CHUNK_BYTES = 1 << 23
_CHUNK_CELLS = 1 << 19
_MAX_ROWS = 1 << 16
_FAULTS = (pa.ArrowException, OSError, UnicodeDecodeError)

# With each batch may come the same rows with coarser timestamps. See `_spell_old_timestamps`.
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
        self._kind, self._batches, self._null_words, self._limits = kind, batches, file_format.null_words, limits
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
        if _is_sequence(type):
            return pa.list_(self._renamed(_item_type(type), f"{path}[]", depth + 1, notes))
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
            self._spelled(column, coarser, f'"{header}" {span}', is_column=True)
            for header, column, coarser in zip(self.headers, batch.columns, coarsers, strict=True)
        ]
        cells, lines = pa.RecordBatch.from_arrays(columns, self.headers), np.arange(first, first + len(batch))
        bad = []
        if positions := _with_bad_text(cells, 0):
            reason = "it has bytes that are not UTF-8 text"
            bad = [BadRow(first + at, _raw_with_bad_text(cells, at), reason) for at in positions]
            kept = np.delete(np.arange(len(cells)), positions)
            cells, lines = cells.take(kept), lines[kept]
        return Chunk(cells, pa.array(lines, pa.int64()), bad, partial(_raws, cells))

    def _spelled(self, array: pa.Array, coarser: pa.Array, place: str, is_column: bool = False) -> pa.Array:
        type = array.type
        if isinstance(type, pa.BaseExtensionType) and type.storage_type.num_fields:
            return self._spelled(array.storage, coarser.storage, place)
        if pa.types.is_struct(type) and type.num_fields:
            fields = [self._spelled(*pair, place) for pair in zip(array.flatten(), coarser.flatten(), strict=True)]
            return pa.StructArray.from_arrays(fields, name_fields([f.name for f in type]), mask=array.is_null())
        if _is_sequence(type):
            if pa.types.is_map(type):
                array, coarser = (maps.cast(pa.list_(_item_type(maps.type))) for maps in (array, coarser))
            items = self._spelled(array.flatten(), coarser.flatten(), place)
            return pa.ListArray.from_arrays(offsets_of(array), items, mask=array.is_null())
        if pa.types.is_union(type):
            cells = self._spell_union(array, place)
        elif type != coarser.type:
            cells = _spell_old_timestamps(array, coarser)
        else:
            cells = _spell_scalars(array)
        return cells if is_nested(cells) else finish_leaves(cells, self._null_words, self._limits, place, is_column)

    def _spell_union(self, array: pa.Array, place: str) -> pa.Array:
        """ORC's unions are sparse: each branch has a value for every row."""
        branches = [self._spelled(array.field(at), array.field(at), place) for at in range(array.type.num_fields)]
        codes = np.frombuffer(array.buffers()[1], np.int8, len(array), array.offset)
        chosen = pc.index_in(pa.array(codes), pa.array(array.type.type_codes, pa.int8()))
        return pc.choose(chosen, *(as_json(branch) if is_nested(branch) else branch for branch in branches))


def _is_sequence(type: pa.DataType) -> bool:
    return is_list(type) or isinstance(type, pa.MapType | pa.ListViewType | pa.LargeListViewType)


def _item_type(type: pa.DataType) -> pa.DataType:
    return pa.struct([("key", type.key_type), ("value", type.item_type)]) if pa.types.is_map(type) else type.value_type


def _spell_scalars(array: pa.Array) -> pa.Array:
    cells = spell(array)
    if not (pa.types.is_date(array.type) or pa.types.is_timestamp(array.type)):
        return cells
    # Past the year 32767 Arrow writes a complaint in place of the date.
    far = pc.starts_with(cells, "<").fill_null(False)
    if not far.true_count:
        return cells
    zone = "UTC" if getattr(array.type, "tz", None) else "naive"
    texts = np.datetime_as_string(array.filter(far).to_numpy(zero_copy_only=False), timezone=zone)  # type: ignore[call-overload]
    return pc.replace_with_mask(cells, far, pa.array(texts.tolist(), pa.string()))


def _spell_old_timestamps(fine: pa.Array, coarse: pa.Array) -> pa.Array:
    """INT96 read as nanoseconds wraps around outside the years 1677 to 2262, and as milliseconds loses digits."""
    nanoseconds, milliseconds = (times.cast(pa.int64()).fill_null(0).to_numpy() for times in (fine, coarse))
    seconds = milliseconds // 1000
    digits = pc.utf8_lpad(pa.array(nanoseconds - seconds * 10**9).cast(pa.string()), 9, "0")
    whole = _spell_scalars(pa.array(seconds, pa.timestamp("s"), mask=np.array(fine.is_null())))
    text = pc.ascii_rtrim(pc.ascii_rtrim(pc.binary_join_element_wise(whole, digits, "."), "0"), ".")
    return pc.binary_join_element_wise(text, "Z", "") if fine.type.tz else text


def _with_bad_text(cells: pa.RecordBatch, start: int) -> list[int]:
    try:
        # A slice would be checked with the whole of its nested values.
        cells.validate(full=True)
    except pa.ArrowInvalid:
        if len(cells) == 1:
            return [start]
        half = len(cells) // 2
        before, after = cells.take(np.arange(half)), cells.take(np.arange(half, len(cells)))
        return _with_bad_text(before, start) + _with_bad_text(after, start + half)
    return []


def _raw_with_bad_text(cells: pa.RecordBatch, position: int) -> str:
    def readable(value: pa.Scalar) -> object:
        if not value.is_valid:
            return None
        if isinstance(value, pa.StructScalar):
            return {name: readable(field) for name, field in value.items()}
        if isinstance(value, pa.ListScalar):
            return list(map(readable, value.values))
        return value.as_buffer().to_pybytes().decode(errors="backslashreplace")

    return json_text({name: readable(cells.column(name)[position]) for name in cells.schema.names})


def _raws(cells: pa.RecordBatch, positions: Sequence[int]) -> list[str]:
    return list(map(json_text, cells.take(pa.array(positions, pa.int64())).to_pylist()))
