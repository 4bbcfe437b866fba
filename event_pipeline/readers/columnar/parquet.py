"""Opens Parquet."""

from collections.abc import Iterator
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa

from event_pipeline.readers.columnar.parquet_batches import Leaf, batch_sizes, row_groups
from event_pipeline.readers.columnar.reader import Batches, ColumnarReader, damage_named, decode_names
from event_pipeline.readers.columnar.sizes import allowed_at_once, rows_in_chunk
from event_pipeline.readers.rows import Reader
from event_pipeline.schema.formats import FileFormat, Limits


def open_parquet(path: Path, file_format: FileFormat, limits: Limits) -> Reader:
    import pyarrow.parquet as pq

    opened = partial(pq.ParquetFile, path, pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True)
    with damage_named("Parquet", lambda: "in its footer"), opened() as file:
        schema, metadata, columns = file.schema_arrow, file.metadata, list(file.schema)
        decode_names(schema)
        leaves = list(map(_leaf, columns))
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        row_bytes = max((group.total_byte_size // group.num_rows for group in groups if group.num_rows), default=0)
    most_rows, file_size = rows_in_chunk(len(columns), row_bytes), path.stat().st_size

    def read(unit: str, chosen: list[int] | None) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(path)) as source, opened(metadata=metadata, coerce_int96_timestamp_unit=unit) as file:
            for number, group in zip(range(metadata.num_row_groups), row_groups(source), strict=False):
                sizes = batch_sizes(source, group, leaves, most_rows, allowed_at_once(file_size, limits))
                for batch in file.reader.iter_batches(next(sizes), [number], chosen, use_threads=False):
                    yield batch
                    file.reader.set_batch_size(next(sizes))

    def batches() -> Batches:
        # The fields that have INT96 timestamps are read a second time, in a coarser unit.
        spans = (range(*ends) for ends in pairwise(accumulate(map(_leaf_count, schema.types), initial=0)))
        old = {at: span for at, span in enumerate(spans) if any(columns[n].physical_type == "INT96" for n in span)}
        if not old:
            return ((batch, {}) for batch in read("ns", None))
        pairs = zip(read("ns", None), read("ms", [leaf for span in old.values() for leaf in span]), strict=False)
        return ((batch, dict(zip(old, coarse.columns, strict=True))) for batch, coarse in pairs)

    return ColumnarReader("Parquet", schema, batches, file_size, file_format, limits)


def _leaf(column: Any) -> Leaf:
    width = max(column.length, 0) if column.physical_type == "FIXED_LEN_BYTE_ARRAY" else 0
    return Leaf(
        column.physical_type == "BYTE_ARRAY", width, column.max_repetition_level, column.max_definition_level > 0
    )


def _leaf_count(type: pa.DataType) -> int:
    if isinstance(type, pa.BaseExtensionType):
        return _leaf_count(type.storage_type)
    if not type.num_fields:
        return int(not pa.types.is_struct(type))
    return sum(_leaf_count(type.field(at).type) for at in range(type.num_fields))
