"""Streams batches into a table's Parquet files, which no reader sees until a commit adds them."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyiceberg.io import FileIO
from pyiceberg.manifest import DataFile
from pyiceberg.schema import Schema
from pyiceberg.table.locations import LocationProvider

from event_pipeline.iceberg.data_files import describe
from event_pipeline.iceberg.projection import arrow_schema
from event_pipeline.iceberg.times import spelled_as
from event_pipeline.iceberg.write_behind import WriteBehind

TARGET_FILE_BYTES = 128 << 20
ROW_GROUP_BYTES = 16 << 20

_COLUMNS_IN_USUAL_GROUP = 500  # each column of a row group has a fixed cost, so a wider table gets larger ones
_LOOSE_BATCHES = 64
_SAMPLE_ROWS = 4096
_PAGE_BYTES = 256 << 10  # few enough to stay in the processor's cache
_STORED_AT_ONCE = 1 << 20


def writable(batch: pa.RecordBatch, schema: pa.Schema, is_closed: bool) -> pa.RecordBatch:
    """The batch as it is stored."""
    if is_closed:
        raise ValueError("The writer is closed.")
    if not batch.schema.equals(schema) and batch.schema.names == schema.names:
        batch = spelled_as(batch, schema)
    if not batch.schema.equals(schema):
        raise ValueError(f"The batch has the schema\n{batch.schema}\nbut the table has\n{schema}")
    return batch


class DataWriter:
    """Holds at most two row groups: the one being gathered, and the one that a second thread is encoding."""

    def __init__(
        self,
        io: FileIO,
        locations: LocationProvider,
        schema: Schema,
        spec_id: int,
        target_file_bytes: int = TARGET_FILE_BYTES,
        row_group_bytes: int = ROW_GROUP_BYTES,
        codec: str = "snappy",
    ) -> None:
        self._codec = codec
        self.arrow_schema = arrow_schema(schema.fields)
        self.paths: list[str] = []
        self._io = io
        self._locations = locations
        self._schema = schema
        self._spec_id = spec_id
        self._target_file_bytes = target_file_bytes
        self._row_group_bytes = row_group_bytes * max(1, len(schema.fields) // _COLUMNS_IN_USUAL_GROUP)
        self._gathered: list[pa.RecordBatch] = []
        self._loose: list[pa.RecordBatch] = []
        self._gathered_bytes = 0
        self._encoder = ThreadPoolExecutor(1, thread_name_prefix="parquet")
        self._encoding: Future[None] | None = None
        self._file: _OpenFile | None = None
        self._finished: list[DataFile] = []
        self._closed = False
        self._aborted = False

    def write(self, batch: pa.RecordBatch) -> None:
        batch = writable(batch, self.arrow_schema, self._closed)
        if not batch.num_rows:
            return
        size = batch.nbytes
        rows = max(1, batch.num_rows * self._row_group_bytes // max(size, 1))
        for start in range(0, batch.num_rows, rows):
            part = batch.slice(start, rows)
            self._gather(part, size * part.num_rows // batch.num_rows)

    def flush(self) -> None:
        """Starts to encode the rows gathered so far, so that a later `close` has little to wait for."""
        self._hand_over()

    def close(self) -> list[DataFile]:
        """The finished files. If they cannot all be finished, none is left."""
        if self._aborted:
            raise ValueError("The writer was aborted, and its files are gone.")
        if not self._closed:
            try:
                self._hand_over()
                self._wait()
                self._finish_file()
            except BaseException:
                self.abort()
                raise
            self._closed = True
            self._encoder.shutdown()
        return list(self._finished)

    def abort(self) -> None:
        """Deletes what was written, as far as the storage allows: a file left behind is in no table."""
        self._closed = self._aborted = True
        self._encoder.shutdown()
        self._gathered, self._loose = [], []
        if self._file:
            with suppress(OSError, pa.ArrowException):
                self._file.close()
            self._file = None
        while self.paths:
            with suppress(OSError):
                self._io.delete(self.paths.pop())

    def _gather(self, batch: pa.RecordBatch, size: int) -> None:
        self._loose.append(batch)
        self._gathered_bytes += size
        if self._gathered_bytes >= self._row_group_bytes:
            self._hand_over()
        elif len(self._loose) == _LOOSE_BATCHES:
            # A tiny batch takes far more memory than its values do.
            self._gathered.append(pa.concat_batches(self._loose))
            self._loose = []

    def _hand_over(self) -> None:
        if batches := self._gathered + self._loose:
            # It is queued before the wait, so that the encoder goes on without waiting for this thread to wake.
            earlier = self._encoding
            self._encoding = self._encoder.submit(self._encode, pa.Table.from_batches(batches), earlier)
            self._gathered, self._loose, self._gathered_bytes = [], [], 0
            if earlier:
                earlier.result()

    def _wait(self) -> None:
        if self._encoding:
            self._encoding.result()

    def _encode(self, rows: pa.Table, earlier: Future[None] | None) -> None:
        if earlier:
            earlier.result()  # no row group follows one that failed
        if self._file is None:
            self.paths.append(self._locations.new_data_location(f"{uuid4()}.parquet"))
            self._file = _OpenFile(self._io, self.paths[-1], self._schema, self._codec, rows)
        if self._file.append(rows) >= self._target_file_bytes:
            self._finish_file()

    def _finish_file(self) -> None:
        if file := self._file:
            self._file = None
            size, footer = file.close()
            self._finished.append(describe(self.paths[-1], size, footer, self._schema, self._spec_id))


class _OpenFile:
    def __init__(self, io: FileIO, path: str, schema: Schema, codec: str, first_rows: pa.Table) -> None:
        self._footers: list[pq.FileMetaData] = []
        self._stored = WriteBehind(io.new_output(path).create())
        self._stream = pa.BufferedOutputStream(pa.PythonFile(self._stored, "w"), _STORED_AT_ONCE)
        self._parquet = pq.ParquetWriter(
            self._stream,
            arrow_schema(schema.fields, with_ids=True),
            compression=codec,
            compression_level=1 if codec == "zstd" else None,
            use_dictionary=_repetitive_columns(first_rows),
            store_decimal_as_integer=True,
            store_schema=False,
            write_batch_size=8192,
            data_page_size=_PAGE_BYTES,
            metadata_collector=self._footers,
        )

    def append(self, rows: pa.Table) -> int:
        """Writes one row group, and returns the file's size so far."""
        self._parquet.write_table(rows, row_group_size=rows.num_rows)
        self._stored.check()
        return self._stream.tell()

    def close(self) -> tuple[int, pq.FileMetaData]:
        try:
            with self._stream:
                self._parquet.close()
        finally:
            self._stored.finish()
        return self._stored.tell(), self._footers[0]


def _repetitive_columns(rows: pa.Table) -> list[str]:
    """Where a dictionary pays. For other columns Parquet would build one at some cost, and then give it up."""
    sample = rows.slice(0, _SAMPLE_ROWS)
    return [
        field.name
        for field, column in zip(sample.schema, sample.columns, strict=True)
        if not pa.types.is_nested(field.type) and 2 * len(pc.unique(column)) <= sample.num_rows
    ]
