"""One state of an Iceberg table, for reading."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.manifest import DataFile, DataFileContent, ManifestEntry, ManifestFile
from pyiceberg.table import Table

from event_pipeline.errors import PipelineError
from event_pipeline.lake.data_files import FILE_ID, overlap, read
from event_pipeline.lake.manifests import may_list
from event_pipeline.lake.projection import arrow_schema

MARKER = "event-pipeline.marker"
# In the summary of a snapshot that changes no row: `compaction` or `manifests`.
UPKEEP = "event-pipeline.upkeep"


class LakeTable:
    """It stays as it was opened, whatever is committed later."""

    def __init__(self, iceberg: Table) -> None:
        self.iceberg = iceberg
        self._manifests: dict[int, list[ManifestFile]] = {}
        self._entries: dict[ManifestFile, list[ManifestEntry]] = {}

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
        return self.iceberg.properties.get(MARKER)

    @property
    def row_count(self) -> int:
        snapshot = self.iceberg.current_snapshot()
        total = snapshot.summary["total-records"] if snapshot and snapshot.summary is not None else None
        return int(total) if total else sum(data_file.record_count for data_file in self.data_files())

    @cached_property
    def arrow_schema(self) -> pa.Schema:
        return arrow_schema(self.iceberg.schema().fields)

    def at_marker(self, marker: str) -> "LakeTable | None":
        """The table as that commit left it, in its schema of the time. None if the snapshot has expired."""
        table = self.iceberg
        marked = [each for each in table.snapshots() if each.summary is not None and each.summary[MARKER] == marker]
        if not marked:
            return None
        snapshot = max(marked, key=lambda each: each.sequence_number or 0)
        then = {"current_snapshot_id": snapshot.snapshot_id, "current_schema_id": snapshot.schema_id}
        return self._with(then)

    def emptied(self) -> "LakeTable":
        """Its columns, and no rows."""
        return self._with({"current_snapshot_id": None})

    def _with(self, changed: dict[str, int | None]) -> "LakeTable":
        table = self.iceberg
        metadata = table.metadata.model_copy(update=changed)
        return LakeTable(Table(table.name(), metadata, table.metadata_location, table.io, table.catalog))

    def data_files(self, file_ids: Collection[int] | None = None, snapshot_id: int | None = None) -> list[DataFile]:
        """Oldest first. With `file_ids`, only the data files whose bounds allow rows of those files."""
        snapshot_id = self.snapshot_id if snapshot_id is None else snapshot_id
        if snapshot_id is None:
            return []
        manifests = self._manifests_of(snapshot_id)
        if file_ids is None:
            return self._files_in(manifests)
        schema, sorted_ids = self.iceberg.schema(), sorted(set(file_ids))
        found = self._files_in([manifest for manifest in manifests if may_list(manifest, sorted_ids)])
        return [data_file for data_file in found if overlap(data_file, schema, sorted_ids)[0]]

    def read(self, data_file: DataFile, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """All the data file's rows, in the table's current schema."""
        fields = {field.name: field for field in self.iceberg.schema().fields}
        return read(self.iceberg.io, data_file, [fields[name] for name in (fields if columns is None else columns)])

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

    def rows_by_file(self, file_ids: Collection[int]) -> dict[int, int]:
        """How many rows each of these files has in the table. A file with none is left out."""
        counts: Counter[int] = Counter()
        for batch in self.batches([FILE_ID], file_ids):
            counts.update({found["values"]: found["counts"] for found in batch[FILE_ID].value_counts().to_pylist()})
        return dict(counts)

    def _manifests_of(self, snapshot_id: int) -> list[ManifestFile]:
        if snapshot_id not in self._manifests:
            snapshot = self.iceberg.snapshot_by_id(snapshot_id)
            if snapshot is None:
                raise PipelineError(f"{self.name} has no snapshot {snapshot_id}. It may have expired; use a later one.")
            self._manifests[snapshot_id] = snapshot.manifests(self.iceberg.io)
        return self._manifests[snapshot_id]

    def _files_in(self, manifests: list[ManifestFile]) -> list[DataFile]:
        for manifest in manifests:
            if manifest not in self._entries:
                self._entries[manifest] = manifest.fetch_manifest_entry(self.iceberg.io)
        entries = [entry for manifest in manifests for entry in self._entries[manifest]]
        if any(entry.data_file.content != DataFileContent.DATA for entry in entries):
            raise PipelineError(
                f"{self.name} has delete files from another engine, which are not supported. "
                "Compact the table with that engine."
            )
        return [entry.data_file for entry in sorted(entries, key=lambda entry: entry.sequence_number or 0)]
