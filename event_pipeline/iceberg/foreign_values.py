"""Keeps the values of other engines' fields in rows that a commit writes afresh, by a rebuild or an upsert."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.types import NestedField

from event_pipeline.iceberg.projection import arrow_schema
from event_pipeline.iceberg.trees import by_id, children

ROW_KEY = "_row_key"


def with_foreign_parts(fields: Iterable[NestedField], own_ids: Collection[int]) -> list[NestedField]:
    return [field for field in fields if any(number not in own_ids for number in by_id([field]))]


@dataclass(frozen=True)
class ForeignValues:
    rows: pa.Table  # the row key, and then the fields
    fields: Sequence[NestedField]
    own_ids: Collection[int]

    @classmethod
    def of(cls, outgoing: Iterable[pa.RecordBatch], fields: Sequence[NestedField], own_ids: Collection[int]) -> Self:
        filled = (batch.filter(reduce(pc.or_, (part.is_valid() for part in batch.columns[1:]))) for batch in outgoing)
        rows = pa.Table.from_batches(filled, arrow_schema(fields).insert(0, pa.field(ROW_KEY, pa.int64())))
        return cls(rows.filter(rows[ROW_KEY].is_valid()), fields, own_ids)

    def __bool__(self) -> bool:
        return bool(len(self.rows))

    def among(self, keys: pa.ChunkedArray) -> Self:
        return replace(self, rows=self.rows.filter(pc.is_in(self.rows[ROW_KEY], keys)))

    def put_into(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            old = self.rows.take(pc.index_in(batch[ROW_KEY], self.rows[ROW_KEY]))
            for field in self.fields:
                values = self._joined(field, batch[field.name], old[field.name].combine_chunks())
                batch = batch.set_column(batch.schema.get_field_index(field.name), field.name, values)
            yield batch

    def _joined(self, field: NestedField, new: pa.Array, old: pa.Array) -> pa.Array:
        if field.field_id not in self.own_ids:
            return old
        if pa.types.is_struct(new.type):
            inner = list(map(self._joined, children(field), new.flatten(), old.flatten()))
            return pa.StructArray.from_arrays(inner, new.type.names, mask=new.is_null())
        if not pa.types.is_list(new.type):
            return new
        # Items are paired by their place, in lists that have kept their length.
        new = pa.concat_arrays([new])
        starts, old_starts = new.offsets.to_numpy(), old.offsets.to_numpy()
        rows = np.repeat(np.arange(len(new)), np.diff(starts))
        places = np.arange(len(rows)) + (old_starts - starts)[rows]
        paired = old.values.take(pa.array(places, mask=(np.diff(starts) != np.diff(old_starts))[rows]))
        items = self._joined(children(field)[0], new.values, paired)
        return pa.ListArray.from_arrays(new.offsets, items, mask=new.is_null())
