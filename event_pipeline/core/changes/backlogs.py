"""Carries consumers over an erasure of history, by writing out what each has yet to read."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from event_pipeline.convert.compare.overlap import scratch_database
from event_pipeline.core.changes.streams import StaleStream, consumer_lock, unread
from event_pipeline.errors import Unavailable
from event_pipeline.iceberg import upkeep
from event_pipeline.iceberg.changes import compared_schema, net
from event_pipeline.iceberg.table import LakeTable
from event_pipeline.ledger import consumers
from event_pipeline.ledger.database import Ledger

_FOLDER = "streams"
_WAIT_SECONDS = 30


def carry_over(ledger: Ledger, live: LakeTable, forgotten: str) -> None:
    """Move every offset to the current snapshot. Of the forgotten partner's rows, only the ids are written out."""
    live = live.as_stored()
    assert live.snapshot_id
    with ledger.read() as db:
        names = [offset.name for offset in consumers.list_(db, live.name)]
    needed: set[str] = set()
    for name in names:
        with _between_reads(ledger, live.name, name):
            with ledger.read() as db:
                offset = next(iter(consumers.list_(db, live.name, name)), None)
            try:
                found = unread(live, offset) if offset else None
            except StaleStream:
                continue
            if found is None:
                continue
            with scratch_database() as scratch:
                net(scratch, live, found)
                sides = (scratch.table(side).to_arrow_reader() for side in ("went", "came"))
                backlog = tuple(_write(live, rows, forgotten) for rows in sides)
            with ledger.write() as db:
                consumers.move(db, live.name, name, live.snapshot_id, backlog)
            needed.update(backlog)
    upkeep.empty_folder(live, _FOLDER, excluding=needed)


@contextmanager
def _between_reads(ledger: Ledger, table: str, consumer: str) -> Iterator[None]:
    """The wait is bounded, since the reader may itself be waiting for the table's lock, which is held here."""
    for _ in range(_WAIT_SECONDS):
        with ledger.locks.attempt(consumer_lock(table, consumer)) as is_idle:
            if is_idle:
                yield
                return
        time.sleep(1)
    raise Unavailable(f"{consumer} is reading {table}. Once it has finished, run `event-pipeline forget --finish`.")


def _write(live: LakeTable, batches: Iterable[pa.RecordBatch], forgotten: str) -> str:
    path, schema = f"{live.iceberg.location()}/{_FOLDER}/{uuid4()}.parquet", compared_schema(live, with_ids=True)
    with live.iceberg.io.new_output(path).create() as stream, pq.ParquetWriter(stream, schema) as writer:
        for batch in batches:
            is_theirs = pc.equal(batch["_partner"], forgotten).fill_null(False)
            writer.write_batch(batch.filter(pc.invert(is_theirs)).cast(schema))
            ids = batch["_row_key"].filter(is_theirs)
            bare = [ids if field.name == "_row_key" else pa.nulls(len(ids), field.type) for field in schema]
            writer.write_batch(pa.RecordBatch.from_arrays(bare, schema=schema))
    return path
