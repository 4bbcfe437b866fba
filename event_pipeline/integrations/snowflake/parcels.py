"""Rows as the Parquet files that are staged. They are made in memory, so a kill leaves no rows on this disk."""

import json
from collections.abc import Iterable, Iterator
from datetime import date, time
from decimal import Decimal
from io import BytesIO
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq

from event_pipeline.iceberg.python_values import python_values

PARCEL_BYTES = 64 * 2**20
SYNC_COLUMN = "SYNC"


def slot(place: int) -> str:
    """Staged columns go by position, so that no name of a partner's has to survive COPY's matching."""
    return f"C{place}"


def parcels(batches: Iterable[pa.RecordBatch], sync: str) -> Iterator[tuple[BytesIO, int]]:
    """Each file with its number of rows. Every row names the sync that staged it."""
    rest = (_flat(batch, sync) for batch in batches if len(batch))
    for first in rest:
        file, rows = BytesIO(), 0
        with pq.ParquetWriter(file, first.schema, compression="snappy") as writer:
            for batch in chain([first], rest):
                writer.write_batch(batch)
                rows += len(batch)
                if file.tell() >= PARCEL_BYTES:
                    break
        file.seek(0)
        yield file, rows


def _flat(batch: pa.RecordBatch, sync: str) -> pa.RecordBatch:
    arrays = [
        pa.array([None if value is None else _json(value) for value in python_values(array)], pa.string())
        if pa.types.is_nested(array.type)
        else array
        for array in batch.columns
    ]
    return pa.record_batch([*arrays, pa.repeat(sync, len(batch))], [*map(slot, range(len(arrays))), SYNC_COLUMN])


def _json(value: object) -> str:
    """Decimals keep every digit. Null fields are left out, so a struct's new field changes no earlier row."""
    if isinstance(value, dict):
        fields = (f"{json.dumps(key)}:{_json(item)}" for key, item in value.items() if item is not None)
        return "{" + ",".join(fields) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_json, value))}]"
    if isinstance(value, Decimal):
        return format(value, "f")
    return json.dumps(value.isoformat() if isinstance(value, date | time) else value)
