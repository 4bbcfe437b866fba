"""Casts only those columns of an excerpt that an edit has changed."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from event_pipeline.convert.derived_cells import Cells
from event_pipeline.core.read.excerpts import ARRAY_BYTES
from event_pipeline.plans.mapping import Entry
from event_pipeline.readers.rows import Chunk, Reader
from event_pipeline.recent_cache import RecentCache
from event_pipeline.schema.types import ColumnType
from event_pipeline.values.findings import Cast
from event_pipeline.values.shapes import Vector

_MISFIT_BYTES = 300


class CachedCells(Cells):
    def __init__(
        self,
        recent: RecentCache,
        name: Hashable,
        kept: Sequence[Chunk],
        is_partial: Callable[[], bool],
        reader: Reader,
        *reading: Any,
    ) -> None:
        """`name` is that of the excerpt whose chunks are `kept`. `reading` is all else that a cast depends on."""
        super().__init__(reader, *reading)
        self._recent, self._key, self._kept, self._is_partial = recent, (name, reading), kept, is_partial

    def typed_each(self, chunk: Chunk, entries: Sequence[Entry], types: Mapping[str, ColumnType]) -> Iterator[Cast]:
        return (self.typed(chunk, entry, types[entry.column or ""]) for entry in entries)

    def typed(self, chunk: Chunk, entry: Entry, wanted: ColumnType) -> Cast:
        for place, whole in enumerate(self._kept):
            is_part = chunk is not whole and self._is_partial() and _is_filtered_from(chunk, whole)
            if chunk is whole or is_part:
                key = self._key, place, entry.model_dump_json(), wanted
                found = self._recent.made(key, partial(super().typed, whole, entry, wanted), _size)
                return _at(found, whole.lines.to_numpy().searchsorted(chunk.lines.to_numpy())) if is_part else found
        return super().typed(chunk, entry, wanted)


def _is_filtered_from(chunk: Chunk, whole: Chunk) -> bool:
    if chunk.unpivoted or not (len(chunk.lines) and len(whole.lines)):
        return False
    return bool(whole.lines[0].as_py() <= chunk.lines[0].as_py() <= whole.lines[-1].as_py())


def _at(found: Cast, places: Vector) -> Cast:
    moved = np.full(len(found.values), -1, np.intp)
    moved[places] = np.arange(len(places))
    misfits = [replace(each, position=int(moved[each.position])) for each in found.misfits if moved[each.position] >= 0]
    nulled = moved[found.nulled]
    return Cast(found.values.take(pa.array(places)), misfits, nulled[nulled >= 0])


def _size(found: Cast) -> int:
    return int(ARRAY_BYTES + found.values.nbytes + found.nulled.nbytes + _MISFIT_BYTES * len(found.misfits))
