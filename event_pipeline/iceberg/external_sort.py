"""Sorts more rows than fit in memory, through one nameless temporary file that dies with its process."""

import tempfile
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

RUN_BYTES = 32 << 20
# Merging holds up to one chunk of each run, so a full sorter needs half of RUN_BYTES for them.
MAX_RUNS = 64
_CHUNKS_PER_RUN = 128
_LOOSE_BATCHES = 64
_PLACE = "#place"


class Sorter:
    """Stable, with nulls last. Drain it once it is full."""

    def __init__(self, keys: Sequence[tuple[str, str]]) -> None:
        self._keys = [*keys, (_PLACE, "ascending")]
        self._key_names = list(dict.fromkeys(name for name, _ in self._keys))
        self._gathered: list[pa.RecordBatch] = []
        self._loose: list[pa.RecordBatch] = []
        self._gathered_bytes = self._rows = self._runs = 0
        self._spill: IO[bytes] | None = None
        self._chunks: list[tuple[int, int]] = []  # offset and length in the spill
        self._first_keys: list[pa.Table] = []  # of each chunk

    @property
    def is_full(self) -> bool:
        return self._runs >= MAX_RUNS

    def add(self, batch: pa.RecordBatch) -> None:
        self._loose.append(batch.append_column(_PLACE, pa.array(np.arange(self._rows, self._rows + len(batch)))))
        self._rows += len(batch)
        self._gathered_bytes += self._loose[-1].nbytes
        if self._gathered_bytes >= RUN_BYTES:
            self._spill_run()
        elif len(self._loose) == _LOOSE_BATCHES:
            # A tiny batch takes far more memory than its values do.
            self._gathered.append(pa.concat_batches(self._loose))
            self._loose = []

    def drain(self) -> Iterator[pa.RecordBatch]:
        if self._runs:
            self._spill_run()
        for rows in self._merged() if self._runs else self._run():
            yield from filter(len, rows.drop_columns(_PLACE).to_batches())
        self.clear()

    def clear(self) -> None:
        spill, self._spill = self._spill, None
        self._gathered, self._loose, self._chunks, self._first_keys = [], [], [], []
        self._gathered_bytes = self._runs = 0
        if spill:
            spill.close()

    def _run(self) -> Iterator[pa.Table]:
        """What has been gathered, sorted, if there is any."""
        if batches := self._gathered + self._loose:
            self._gathered, self._loose, self._gathered_bytes = [], [], 0
            rows = pa.Table.from_batches(batches).combine_chunks()
            del batches
            rows = rows.take(self._order(rows))
            yield rows

    def _spill_run(self) -> None:
        self._spill = spill = self._spill or tempfile.TemporaryFile()  # noqa: SIM115
        for rows in self._run():
            starts = range(0, len(rows), -(-len(rows) // _CHUNKS_PER_RUN))
            for start in starts:
                offset = spill.tell()
                with pa.ipc.new_stream(spill, rows.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as stream:
                    stream.write_table(rows.slice(start, starts.step))
                self._chunks.append((offset, spill.tell() - offset))
            self._first_keys.append(rows.select(self._key_names).take(list(starts)))
            self._runs += 1

    def _merged(self) -> Iterator[pa.Table]:
        """Chunks are read in the order of their first rows. Whatever sorts before the next unread one is final."""
        first_keys = pa.concat_tables(self._first_keys)
        queue, step = self._order(first_keys).to_pylist(), _CHUNKS_PER_RUN // 2
        carried: list[pa.Table] = []
        for start in range(0, len(queue), step):
            rows = pa.concat_tables([*carried, *map(self._chunk, queue[start : start + step])]).combine_chunks()
            fence = [first_keys.slice(number, 1) for number in queue[start + step : start + step + 1]]
            order = self._order(pa.concat_tables([rows.select(self._key_names), *fence]))
            cut = pc.index(order, len(rows)).as_py() if fence else len(rows)
            carried = [rows.take(order[cut + 1 :])]
            yield rows.take(order[:cut])

    def _chunk(self, number: int) -> pa.Table:
        assert self._spill
        offset, length = self._chunks[number]
        self._spill.seek(offset)
        return pa.ipc.open_stream(self._spill.read(length)).read_all()

    def _order(self, rows: pa.Table) -> pa.Array:
        return pc.sort_indices(rows, self._keys)
