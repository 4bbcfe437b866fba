"""Writes each partition's rows to files of its own, with at most three files open however many partitions there are."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.manifest import DataFile

from event_pipeline.iceberg.arrangement import Arranging, Partition, label
from event_pipeline.iceberg.external_sort import Sorter
from event_pipeline.iceberg.projection import arrow_schema
from event_pipeline.iceberg.writer import DataWriter, writable

# Each data file costs memory until the commit. Rows of further partitions share unpartitioned files.
MAX_PARTITIONS = 2000


class ArrangedWriter:
    """Used as a DataWriter is. Unless it sorts, batches that lie in the first partition go straight to its file."""

    def __init__(self, new_writer: Callable[[], DataWriter], arranging: Arranging, sort: bool) -> None:
        self.arrow_schema = arrow_schema(arranging.schema.fields)
        self._new_writer, self._arranging = new_writer, arranging
        self._order_id = arranging.order.order_id if sort else None
        self._value_names = [f"#partition {place}" for place in range(len(arranging.spec.fields))]
        self._sorter = Sorter(
            [*((name, "ascending") for name in self._value_names), *(arranging.sort_keys() if sort else ())]
        )
        self._first: Partition | None = None
        # Those that stay open to the end: the first partition's, and under None that of rows with no partition.
        self._lasting: dict[Partition | None, DataWriter] = {}
        self._partitions: set[Partition] = set()
        self._writers: list[DataWriter] = []
        self._finished: list[DataFile] = []
        self._closed = self._aborted = False

    @property
    def paths(self) -> list[str]:
        return [path for writer in self._writers for path in writer.paths]

    def write(self, batch: pa.RecordBatch) -> None:
        batch = writable(batch, self.arrow_schema, self._closed)
        if not batch.num_rows:
            return
        values = self._arranging.partition_values(batch)
        partition = None if self._order_id else sole_partition(values)
        if partition and self._first in (None, partition) and self._arranging.admits(partition):
            self._first = partition
            self._lasting_writer(partition).write(batch)
            return
        self._sorter.add(pa.record_batch([*batch.columns, *values], [*batch.schema.names, *self._value_names]))
        if self._sorter.is_full:
            self._drain()

    def flush(self) -> None:
        self._drain()
        for writer in self._lasting.values():
            writer.flush()

    def close(self) -> list[DataFile]:
        """The finished files. If they cannot all be finished, none is left."""
        if self._aborted:
            raise ValueError("The writer was aborted, and its files are gone.")
        if not self._closed:
            try:
                self._drain()
                for partition, writer in self._lasting.items():
                    self._finish(partition, writer)
            except BaseException:
                self.abort()
                raise
            self._closed = True
        return list(self._finished)

    def abort(self) -> None:
        self._closed = self._aborted = True
        with suppress(OSError):
            self._sorter.clear()
        for writer in self._writers:
            writer.abort()

    def _drain(self) -> None:
        for partition, pieces in groupby(self._pieces(), key=lambda piece: piece[0]):
            lasts = partition in (None, self._first)
            writer = self._lasting_writer(partition) if lasts else self._open()
            for _, rows in pieces:
                writer.write(rows)
            if not lasts:
                self._finish(partition, writer)

    def _pieces(self) -> Iterator[tuple[Partition | None, pa.RecordBatch]]:
        """The sorted rows, each with their partition if they are given one."""
        for batch in self._sorter.drain():
            values, rows = [batch[name] for name in self._value_names], batch.drop_columns(self._value_names)
            for start, end in pairwise([0, *_changes(values), len(batch)]):
                partition = tuple(array[start].as_py() for array in values)
                if len(self._partitions) >= MAX_PARTITIONS and partition not in self._partitions:
                    yield None, rows.slice(start)
                    break
                is_admitted = self._arranging.admits(partition)
                self._partitions.update([partition] if is_admitted else ())
                yield partition if is_admitted else None, rows.slice(start, end - start)

    def _lasting_writer(self, partition: Partition | None) -> DataWriter:
        if partition not in self._lasting:
            self._lasting[partition] = self._open()
        return self._lasting[partition]

    def _open(self) -> DataWriter:
        self._writers.append(self._new_writer())
        return self._writers[-1]

    def _finish(self, partition: Partition | None, writer: DataWriter) -> None:
        for data_file in writer.close():
            if partition is None:
                self._finished.append(label(data_file, self._arranging.unpartitioned(), ()))
            else:
                self._finished.append(label(data_file, self._arranging.spec, partition, self._order_id))


def sole_partition(values: Sequence[pa.Array]) -> Partition | None:
    """The partition of all these rows, if they have but one."""
    return None if len(_changes(values)) else tuple(array[0].as_py() for array in values)


def _changes(values: Sequence[pa.Array]) -> list[int]:
    """The places where a row's partition differs from that of the row before."""
    differs = []
    for array in values:
        before, after = array[:-1], array[1:]
        changed = pc.coalesce(pc.not_equal(before, after), pc.not_equal(before.is_null(), after.is_null()))
        differs.append(changed.to_numpy(zero_copy_only=False))
    return (np.flatnonzero(np.any(differs, axis=0)) + 1).tolist() if differs else []
