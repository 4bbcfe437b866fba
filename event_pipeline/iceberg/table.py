"""One state of an Iceberg table, for reading."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.manifest import DataFile, ManifestContent, ManifestEntry, ManifestFile
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Operation, Snapshot
from pyiceberg.types import NestedField

from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.data_files import FILE_ID, overlap, read
from event_pipeline.iceberg.deletes import Deleted, deletes_by_path
from event_pipeline.iceberg.errors import OutOfStep
from event_pipeline.iceberg.manifests import may_list
from event_pipeline.iceberg.marks import FOREIGN_WRITE, MARKER, OWN_SCHEMA, TEXT_TIMES, TO_REBUILD, TO_REFILL
from event_pipeline.iceberg.ownership import Alteration, alterations
from event_pipeline.iceberg.projection import arrow_schema
from event_pipeline.iceberg.times import as_shown
from event_pipeline.iceberg.trees import by_id, only
from event_pipeline.s3_stores import suit_store
from event_pipeline.schema.names import owner_table


class LakeTable:
    """It stays as it was opened, whatever is committed later."""

    def __init__(self, iceberg: Table) -> None:
        suit_store(iceberg.io.properties.get("s3.endpoint"))  # a REST catalog may name it for each table
        self.iceberg = iceberg
        self._manifests: dict[int, list[ManifestFile]] = {}
        self._entries: dict[ManifestFile, list[ManifestEntry]] = {}
        self._deletes: dict[int, dict[str, Deleted]] = {}

    @property
    def name(self) -> str:
        return ".".join(self.iceberg.name()).lower()

    @property
    def metadata_location(self) -> str:
        return self.iceberg.metadata_location

    @property
    def snapshot_id(self) -> int | None:
        return self.iceberg.metadata.current_snapshot_id

    @property
    def marker(self) -> str | None:
        """That of the last of our commits that the rows descend from, or of our last if that history has expired."""
        return marker_of(self._ancestry[-1]) or self._last_marker if self._ancestry else self._last_marker

    @property
    def is_rolled_back(self) -> bool:
        return self._last_marker not in (None, self.marker)

    @property
    def is_descent_known(self) -> bool:
        return bool(self._ancestry and marker_of(self._ancestry[-1]))

    @property
    def foreign_write(self) -> str | None:
        """Names the latest change that another engine may have made to the rows. None if there has never been one."""
        properties = self.iceberg.properties
        if self.is_rolled_back or not self.is_descent_known:
            return self._last_marker and f"{self._last_marker}-{self.snapshot_id}"
        # A table that lists no fields of ours has had no note of such changes either.
        unnoted = self._ancestry if self.lists_own_fields else reversed(self.iceberg.snapshots())
        foreign = (str(each.snapshot_id) for each in unnoted if not marker_of(each) and not keeps_rows(each))
        return next(foreign, properties.get(FOREIGN_WRITE))

    @property
    def files_to_rebuild(self) -> set[int]:
        return set(json.loads(self.iceberg.properties.get(TO_REBUILD, "[]")))

    @property
    def columns_to_refill(self) -> set[str]:
        return set(json.loads(self.iceberg.properties.get(TO_REFILL, "[]")))

    @property
    def text_times(self) -> set[int]:
        return set(json.loads(self.iceberg.properties.get(TEXT_TIMES, "[]")))

    @cached_property
    def schema(self) -> Schema:
        """As it is read: a time that is stored as text is a time."""
        return as_shown(self.iceberg.schema(), self.text_times)

    @property
    def lists_own_fields(self) -> bool:
        return OWN_SCHEMA in self.iceberg.properties

    @cached_property
    def own_schema(self) -> Schema:
        """Our fields as we last left them, in their stored types."""
        listed = self.iceberg.properties.get(OWN_SCHEMA)
        return Schema.model_validate_json(listed) if listed else self.iceberg.schema()

    @property
    def alterations(self) -> list[Alteration]:
        return alterations(self.own_schema, self.iceberg.schema())

    def check_columns(self) -> None:
        if found := self.alterations:
            done = ", ".join(map(str, found[:3])) + (", and more" if found[3:] else "")
            raise OutOfStep(f"{self.name} is stopped: another engine {done}. {repair_step(self.name)}")

    @property
    def row_count(self) -> int:
        snapshot = self.iceberg.current_snapshot()
        summary = snapshot.summary if snapshot else None
        if summary is not None and summary["total-records"] and summary["total-delete-files"] == "0":
            return int(summary["total-records"] or 0)
        deleted = sum(len(each.places_in(path)) for path, each in self.deletes().items())
        return sum(data_file.record_count for data_file in self.data_files()) - deleted

    @cached_property
    def arrow_schema(self) -> pa.Schema:
        return arrow_schema(self.schema.fields)

    def at_marker(self, marker: str) -> "LakeTable | None":
        """The table as that commit left it, in its schema of the time. None if the snapshot has expired."""
        marked = [each for each in self.iceberg.snapshots() if marker_of(each) == marker]
        return self.at(max(marked, key=lambda each: each.sequence_number or 0)) if marked else None

    def at(self, snapshot: Snapshot) -> "LakeTable":
        return self._with({"current_snapshot_id": snapshot.snapshot_id, "current_schema_id": snapshot.schema_id})

    def emptied(self) -> "LakeTable":
        """Its columns, and no rows."""
        return self._with({"current_snapshot_id": None})

    def as_stored(self) -> "LakeTable":
        """With times that are stored as text read as text, so that whatever another engine put there can be read."""
        return self.as_if({TEXT_TIMES: "[]"}) if self.text_times else self

    def own_part(self) -> "LakeTable":
        """Without the fields that other engines have added, at any depth."""
        return self.as_if({}, Schema(*only(self.iceberg.schema().fields, by_id(self.own_schema.fields))))

    def as_if(self, properties: Mapping[str, str], schema: Schema | None = None) -> "LakeTable":
        """As it would be with these. Nothing is committed."""
        metadata = self.iceberg.metadata
        changed: dict[str, object] = {"properties": {**metadata.properties, **properties}}
        if schema:
            number = max(self.iceberg.schemas()) + 1
            changed["schemas"] = [*metadata.schemas, Schema(*schema.fields, schema_id=number)]
            changed["current_schema_id"] = number
        return self._with(changed)

    def _with(self, changed: Mapping[str, object]) -> "LakeTable":
        table = self.iceberg
        metadata = table.metadata.model_copy(update=changed)
        return LakeTable(Table(table.name(), metadata, table.metadata_location, table.io, table.catalog))

    def data_files(self, file_ids: Collection[int] | None = None, snapshot_id: int | None = None) -> list[DataFile]:
        """Oldest first. With `file_ids`, only the data files whose bounds allow rows of those files."""
        snapshot_id = self.snapshot_id if snapshot_id is None else snapshot_id
        if snapshot_id is None:
            return []
        manifests = [each for each in self._manifests_of(snapshot_id) if each.content == ManifestContent.DATA]
        if file_ids is None:
            return self._files_in(manifests)
        self._fields([FILE_ID])
        schema, sorted_ids = self.iceberg.schema(), sorted(set(file_ids))
        found = self._files_in([manifest for manifest in manifests if may_list(manifest, sorted_ids)])
        return [data_file for data_file in found if overlap(data_file, schema, sorted_ids)[0]]

    def has_delete_files(self, snapshot_id: int | None = None) -> bool:
        snapshot_id = snapshot_id or self.snapshot_id
        manifests = self._manifests_of(snapshot_id) if snapshot_id else ()
        return any(each.content == ManifestContent.DELETES for each in manifests)

    def deletes(self, snapshot_id: int | None = None) -> dict[str, Deleted]:
        """By the path of each data file that has some."""
        snapshot_id = snapshot_id or self.snapshot_id
        if snapshot_id is None:
            return {}
        if snapshot_id not in self._deletes:
            manifests = self._manifests_of(snapshot_id) if self.has_delete_files(snapshot_id) else []
            self._deletes[snapshot_id] = deletes_by_path(self.iceberg, self._entries_in(manifests))
        return self._deletes[snapshot_id]

    def read(self, data_file: DataFile, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """The data file's rows that have not been deleted, in the table's current schema."""
        return self.read_as(data_file, self.schema.fields if columns is None else self._fields(columns))

    def read_as(self, data_file: DataFile, fields: Sequence[NestedField]) -> Iterator[pa.RecordBatch]:
        path = data_file.file_path
        deleted = self.deletes().get(path)
        return read(self.iceberg.io, path, fields, deleted.places_in(path) if deleted else None)

    def batches(
        self, columns: Sequence[str] | None = None, file_ids: Collection[int] | None = None
    ) -> Iterator[pa.RecordBatch]:
        if file_ids is None:
            for data_file in self.data_files():
                yield from self.read(data_file, columns)
            return
        names = list(self.arrow_schema.names if columns is None else columns)
        wanted = pa.array(list(file_ids), pa.int64())
        for data_file in self.data_files(file_ids):
            for batch in self.read(data_file, names if FILE_ID in names else [*names, FILE_ID]):
                if rows := batch.filter(pc.is_in(batch[FILE_ID], wanted)):
                    yield rows.select(names)

    def rows_by_file(self, file_ids: Collection[int] | None) -> dict[int, int]:
        """How many rows each of these files, or of all, has in the table. A file with none is left out."""
        counts: Counter[int] = Counter()
        for data_file in self.data_files(file_ids):
            for batch in self.read(data_file, [FILE_ID]):
                ids = batch[FILE_ID]
                if len(ids) and not ids.null_count and np.ptp(ids.to_numpy()) == 0:
                    counts[ids[0].as_py()] += len(ids)
                else:
                    counts.update({found["values"]: found["counts"] for found in ids.value_counts().to_pylist()})
        wanted = counts.keys() - {None} if file_ids is None else set(file_ids)
        return {file_id: count for file_id, count in counts.items() if file_id in wanted}

    @property
    def _last_marker(self) -> str | None:
        return self.iceberg.properties.get(MARKER)

    @cached_property
    def _ancestry(self) -> list[Snapshot]:
        """From the current snapshot back to the first of ours, as far as they are kept."""
        known, found, at = {each.snapshot_id: each for each in self.iceberg.snapshots()}, [], self.snapshot_id
        while at in known:
            found.append(snapshot := known[at])
            at = None if marker_of(snapshot) else snapshot.parent_snapshot_id
        return found

    def _fields(self, names: Sequence[str]) -> list[NestedField]:
        fields = {field.name: field for field in self.schema.fields}
        if not fields.keys() >= set(names):
            self.check_columns()
        return [fields[name] for name in names]

    def _manifests_of(self, snapshot_id: int) -> list[ManifestFile]:
        if snapshot_id not in self._manifests:
            snapshot = self.iceberg.snapshot_by_id(snapshot_id)
            if snapshot is None:
                raise PipelineError(f"{self.name} has no snapshot {snapshot_id}. It may have expired; use a later one.")
            self._manifests[snapshot_id] = snapshot.manifests(self.iceberg.io)
        return self._manifests[snapshot_id]

    def _files_in(self, manifests: list[ManifestFile]) -> list[DataFile]:
        entries = sorted(self._entries_in(manifests), key=lambda entry: entry.sequence_number or 0)
        return [entry.data_file for entry in entries]

    def _entries_in(self, manifests: list[ManifestFile]) -> list[ManifestEntry]:
        for manifest in manifests:
            if manifest not in self._entries:
                self._entries[manifest] = manifest.fetch_manifest_entry(self.iceberg.io)
        return [entry for manifest in manifests for entry in self._entries[manifest]]


def marker_of(snapshot: Snapshot) -> str | None:
    """None for another engine's snapshot."""
    return snapshot.summary[MARKER] if snapshot.summary is not None else None


def keeps_rows(snapshot: Snapshot) -> bool:
    """Whether it only rearranges them, as a compaction does."""
    return snapshot.summary is not None and snapshot.summary.operation == Operation.REPLACE


def repair_step(name: str) -> str:
    table = owner_table(name)
    return f"`event-pipeline verify {table}` says more, and `event-pipeline verify {table} --repair` undoes it."
