"""The rows that other engines' delete files take out of data files. We write none ourselves."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyiceberg.io import FileIO
from pyiceberg.manifest import DataFileContent, ManifestEntry
from pyiceberg.table import Table
from pyiceberg.types import LongType, NestedField, StringType

from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.arrangement import partition_of
from event_pipeline.iceberg.data_files import read

_POSITIONS = (NestedField(2147483546, "file_path", StringType()), NestedField(2147483545, "pos", LongType()))


class _Equality:
    """One equality delete file. A null equals a null."""

    def __init__(self, table: Table, entry: ManifestEntry) -> None:
        self._table, self._entry, self.path = table, entry, entry.data_file.file_path

    def applies_to(self, data: ManifestEntry) -> bool:
        own, other = self._entry.data_file, data.data_file
        is_global = self._table.specs()[own.spec_id].is_unpartitioned()
        is_near = is_global or (own.spec_id, partition_of(own)) == (other.spec_id, partition_of(other))
        return is_near and (data.sequence_number or 0) < (self._entry.sequence_number or 0)

    def places_in(self, path: str) -> Iterator[NDArray[np.int64]]:
        start = 0
        for batch in read(self._table.io, path, self._fields):
            # Each column alone rules out most rows, and the few that are left are compared whole.
            alike = [pc.is_in(batch[name], self._keys[name]).to_numpy(False) for name in self._keys.column_names]
            places = np.flatnonzero(np.all(alike, axis=0))
            yield start + places[np.array([row in self._rows for row in _tuples(batch.take(places))], bool)]
            start += len(batch)

    @cached_property
    def _fields(self) -> list[NestedField]:
        schemas = (*self._table.metadata.schemas, self._table.schema())
        known = {each.field_id: each for schema in schemas for each in schema.fields}
        ids = self._entry.data_file.equality_ids or ()
        if not ids or not known.keys() >= set(ids):
            raise PipelineError(
                f"{self.path} is another engine's equality delete on a nested field, which cannot be read. "
                "Compact the table with that engine."
            )
        return [known[number].model_copy(update={"name": str(number)}) for number in ids]

    @cached_property
    def _keys(self) -> pa.Table:
        batches = list(read(self._table.io, self.path, self._fields))
        return pa.Table.from_batches(batches) if batches else pa.table({each.name: [] for each in self._fields})

    @cached_property
    def _rows(self) -> set[tuple[object, ...]]:
        return set(_tuples(self._keys))


@dataclass(frozen=True)
class Deleted:
    """What is deleted from one data file. Two are equal when the same delete files apply."""

    by: frozenset[str] = frozenset()
    positions: Sequence[NDArray[np.int64]] = field(default=(), compare=False)
    equalities: Sequence[_Equality] = field(default=(), compare=False)

    def __bool__(self) -> bool:
        return bool(self.by)

    def places_in(self, path: str) -> NDArray[np.int64]:
        """Sorted."""
        matched = (places for each in self.equalities for places in each.places_in(path))
        return np.unique(np.concatenate([np.empty(0, np.int64), *self.positions, *matched]))


def deletes_by_path(table: Table, entries: Sequence[ManifestEntry]) -> dict[str, Deleted]:
    """Given all of a snapshot's entries. A data file that no delete file applies to is left out."""
    of_kind = {kind: [entry for entry in entries if entry.data_file.content == kind] for kind in DataFileContent}
    equalities = [_Equality(table, e) for e in of_kind[DataFileContent.EQUALITY_DELETES] if e.data_file.record_count]
    positions = defaultdict[str, list[tuple[ManifestEntry, NDArray[np.int64]]]](list)
    for entry in of_kind[DataFileContent.POSITION_DELETES]:
        for path, places in _positions(table.io, entry.data_file.file_path):
            positions[path].append((entry, places))
    found = {}
    for data in of_kind[DataFileContent.DATA]:
        path, number = data.data_file.file_path, data.sequence_number or 0
        placed = [(entry, places) for entry, places in positions[path] if (entry.sequence_number or 0) >= number]
        equal = [each for each in equalities if each.applies_to(data)]
        if by := frozenset([*(entry.data_file.file_path for entry, _ in placed), *(each.path for each in equal)]):
            found[path] = Deleted(by, [places for _, places in placed], equal)
    return found


def _positions(io: FileIO, path: str) -> Iterator[tuple[str, NDArray[np.int64]]]:
    for batch in read(io, path, _POSITIONS):
        grouped = pa.table(batch).group_by("file_path").aggregate([("pos", "list")])
        for target, places in zip(grouped["file_path"], grouped["pos_list"], strict=True):
            yield target.as_py(), places.values.to_numpy()


def _tuples(rows: pa.Table | pa.RecordBatch) -> Iterable[tuple[object, ...]]:
    return zip(*(column.to_pylist() for column in rows.columns), strict=True)
