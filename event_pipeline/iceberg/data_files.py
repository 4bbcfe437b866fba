"""Parquet data files: describing one for a manifest, and reading one by field id."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pyiceberg.conversions import to_bytes
from pyiceberg.io import FileIO
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.schema import Schema
from pyiceberg.typedef import Record
from pyiceberg.types import BinaryType, DecimalType, FixedType, IcebergType, NestedField, PrimitiveType, UUIDType
from pyiceberg.utils.decimal import unscaled_to_decimal
from pyiceberg.utils.truncate import truncate_upper_bound_text_string

from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.projection import arrow_schema, field_id, project
from event_pipeline.iceberg.trees import walk

FILE_ID = "_file_id"
FULL_BOUNDS = (FILE_ID, "_row_key", "_partner")

_BYTES = (BinaryType, FixedType, UUIDType)
_BOUND_LENGTH = 16
_BATCH_BYTES = 8 << 20
_BATCH_ROWS = 65_536


def describe(path: str, size: int, footer: pq.FileMetaData, schema: Schema, spec_id: int) -> DataFile:
    """The manifest entry of a file written in `schema`.

    pyiceberg's own version finds columns by dotted path, which nested keys with dots confuse, and keeps bounds that
    leave out a row group whose text was too long for Parquet statistics.
    """
    groups = [footer.row_group(n) for n in range(footer.num_row_groups)]
    sizes, values, nulls, lower, upper = {}, {}, {}, {}, {}
    leaves = [
        (leaf, leaf is field) for field in schema.fields for _, leaf in walk([field]) if leaf.field_type.is_primitive
    ]
    for place, (leaf, is_column) in enumerate(leaves):
        chunks = [group.column(place) for group in groups]
        sizes[leaf.field_id] = sum(chunk.total_compressed_size for chunk in chunks)
        if not is_column:
            continue
        values[leaf.field_id] = footer.num_rows
        statistics = [chunk.statistics for chunk in chunks]
        if any(found is None or not found.has_null_count for found in statistics):
            continue
        nulls[leaf.field_id] = sum(found.null_count for found in statistics)
        filled = [found for found in statistics if found.num_values]
        if filled and all(found.has_min_max for found in filled) and not isinstance(leaf.field_type, _BYTES):
            lows, highs = zip(*(_extremes(found, leaf.field_type) for found in filled), strict=True)
            low, high = min(lows), max(highs)
            if isinstance(low, str) and leaf.name not in FULL_BOUNDS:
                low, high = low[:_BOUND_LENGTH], _short_upper_bound(high)
            assert isinstance(leaf.field_type, PrimitiveType)
            lower[leaf.field_id] = to_bytes(leaf.field_type, low)
            if high is not None:
                upper[leaf.field_id] = to_bytes(leaf.field_type, high)
    data_file = DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=path,
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=footer.num_rows,
        file_size_in_bytes=size,
        column_sizes=sizes,
        value_counts=values,
        null_value_counts=nulls,
        nan_value_counts={},
        lower_bounds=lower,
        upper_bounds=upper,
        split_offsets=[group.column(0).dictionary_page_offset or group.column(0).data_page_offset for group in groups],
    )
    data_file.spec_id = spec_id
    return data_file


def read(
    io: FileIO, path: str, fields: Sequence[NestedField], skipping: NDArray[np.int64] | None = None
) -> Iterator[pa.RecordBatch]:
    target, plain = arrow_schema(fields, with_ids=True), arrow_schema(fields)
    for batch in stored_batches(io, path, {field.field_id for field in fields}, skipping):
        yield pa.RecordBatch.from_arrays(project(batch, target), schema=plain)


def stored_batches(
    io: FileIO, path: str, field_ids: Collection[int] | None, skipping: NDArray[np.int64] | None
) -> Iterator[pa.RecordBatch]:
    """Those columns or all, as the file has them, without the rows at the sorted places of `skipping`."""
    if path.endswith((".orc", ".avro")):
        raise PipelineError(f"Another engine wrote {path}, and only Parquet is read. Rewrite it with that engine.")
    with io.new_input(path).open() as stream:
        file, start = pq.ParquetFile(stream, pre_buffer=False), 0
        if all(field_id(field) is None for field in file.schema_arrow):
            raise PipelineError(f"{path} was added by another tool and has no field ids. Rewrite it with that tool.")
        names = [field.name for field in file.schema_arrow if field_ids is None or field_id(field) in field_ids]
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            rows = min(_BATCH_ROWS, 1 + _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1))
            for batch in file.iter_batches(rows, row_groups=[number], columns=names):
                yield batch if skipping is None else _without(batch, start, skipping)
                start += len(batch)


def _without(batch: pa.RecordBatch, start: int, skipping: NDArray[np.int64]) -> pa.RecordBatch:
    first, last = np.searchsorted(skipping, [start, start + len(batch)])
    if not batch.num_columns:  # a filter would lose its length
        return batch.slice(last - first)
    kept = np.ones(len(batch), bool)
    kept[skipping[first:last] - start] = False
    return batch.filter(kept)


def overlap(data_file: DataFile, schema: Schema, sorted_ids: Sequence[int]) -> tuple[bool, bool]:
    """By its `_file_id` bounds alone: whether the data file may hold rows of these files, and whether no others."""
    column = schema.find_field(FILE_ID).field_id
    bounds = [side[column] for side in (data_file.lower_bounds, data_file.upper_bounds) if side and column in side]
    if len(bounds) < 2:
        return bool(sorted_ids), False
    low, high = (int.from_bytes(bound, "little", signed=True) for bound in bounds)
    inside = bisect_right(sorted_ids, high) - bisect_left(sorted_ids, low)
    return inside > 0, inside == high - low + 1 and (data_file.null_value_counts or {}).get(column) == 0


def _extremes(statistics: pq.Statistics, stored: IcebergType) -> tuple[Any, Any]:
    raw = statistics.min_raw, statistics.max_raw
    if isinstance(stored, DecimalType):
        low, high = (int.from_bytes(value, signed=True) if isinstance(value, bytes) else value for value in raw)
        return unscaled_to_decimal(low, stored.scale), unscaled_to_decimal(high, stored.scale)
    return (raw[0].decode(), raw[1].decode()) if isinstance(raw[0], bytes) else raw


def _short_upper_bound(text: str) -> str | None:
    bound = truncate_upper_bound_text_string(text, _BOUND_LENGTH)
    # The character after U+D7FF is a surrogate, which UTF-8 cannot hold.
    return None if bound is None or "\ud800" in bound else bound
