"""Changes a home's tables as another Iceberg engine would, with pyiceberg alone."""

from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestEntry,
    ManifestWriterV2,
    write_manifest_list,
)
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.typedef import Record

from event_pipeline.iceberg.storage import local_path
from event_pipeline_tests.homes import TABLE


class _DeleteManifestWriter(ManifestWriterV2):
    def content(self):
        return ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes"}


def _field(name, kind, number):
    return pa.field(name, kind, metadata={"PARQUET:field_id": str(number)})


class OtherWriter:
    def __init__(self, home, name=TABLE):
        self._home, self._name = home, name

    @property
    def table(self):
        return self._home.pipeline.lake.catalog.load_table(self._name)

    def rows(self):
        rows = self.table.scan().to_arrow().to_pylist()
        return sorted(rows, key=lambda row: (row.get("_row_key") or 0, str(row)))

    def columns(self):
        return self.table.update_schema(allow_incompatible_changes=True)

    def rename(self, old, new):
        self.columns().rename_column(old, new).commit()

    def insert(self, **row):
        self.table.append(pa.Table.from_pylist([row], self.table.schema().as_arrow()))

    def update(self, where, **values):
        rows = [row | values for row in self.table.scan(where).to_arrow().to_pylist()]
        self.table.overwrite(pa.Table.from_pylist(rows, self.table.schema().as_arrow()), where)

    def roll_back(self, snapshot_id):
        self.table.manage_snapshots().set_current_snapshot(snapshot_id).commit()

    def expire(self):
        table = self.table
        old = [each.snapshot_id for each in table.snapshots() if each.snapshot_id != table.metadata.current_snapshot_id]
        table.maintenance.expire_snapshots().by_ids(old).commit()

    def compact(self):
        self.table.overwrite(self.table.scan().to_arrow())

    def delete_by_position(self, column, *values):
        """Merge-on-read: one delete file for each data file concerned."""
        schema = pa.schema([_field("file_path", pa.string(), 2147483546), _field("pos", pa.int64(), 2147483545)])
        for data_file in [task.file for task in self.table.scan().plan_files()]:
            cells = pq.ParquetFile(local_path(data_file.file_path)).read([column])[column].to_pylist()
            if rows := [{"file_path": data_file.file_path, "pos": n} for n, cell in enumerate(cells) if cell in values]:
                deletes = pa.Table.from_pylist(rows, schema)
                self._add(deletes, data_file.spec_id, data_file.partition, content=DataFileContent.POSITION_DELETES)

    def delete_by_equality(self, column, *values):
        stored = self.table.schema().as_arrow().field(column)
        number = self.table.schema().find_field(column).field_id
        deletes = pa.table([pa.array(values, stored.type)], pa.schema([_field(column, stored.type, number)]))
        self._add(deletes, 0, Record(), content=DataFileContent.EQUALITY_DELETES, equality_ids=[number])

    def _add(self, deletes, spec_id, partition, **kind):
        table, name = self.table, uuid4().hex
        path, head = f"{table.location()}/data/{name}-deletes.parquet", table.current_snapshot()
        pq.write_table(deletes, local_path(path))
        sizes = {"record_count": len(deletes), "file_size_in_bytes": local_path(path).stat().st_size}
        file = DataFile.from_args(file_path=path, file_format=FileFormat.PARQUET, partition=partition, **sizes, **kind)
        snapshot_id, number = table.metadata.new_snapshot_id(), table.metadata.next_sequence_number()
        output = table.io.new_output(f"{table.location()}/metadata/{name}-m0.avro")
        with _DeleteManifestWriter(table.specs()[spec_id], table.schema(), output, snapshot_id, "null") as manifest:
            manifest.add(ManifestEntry.from_args(data_file=file))
        listing = table.io.new_output(f"{table.location()}/metadata/snap-{name}.avro")
        with write_manifest_list(2, listing, snapshot_id, head.snapshot_id, number, "null") as writer:
            writer.add_manifests([manifest.to_manifest_file(), *head.manifests(table.io)])
        totals = {key: value for key, value in head.summary.additional_properties.items() if key.startswith("total-")}
        totals["total-delete-files"] = str(int(totals["total-delete-files"]) + 1)
        snapshot = Snapshot(
            snapshot_id=snapshot_id,
            parent_snapshot_id=head.snapshot_id,
            sequence_number=number,
            manifest_list=listing.location,
            summary=Summary(Operation.DELETE, **totals),
            schema_id=table.metadata.current_schema_id,
        )
        main = SetSnapshotRefUpdate.model_validate({"snapshot-id": snapshot_id, "ref-name": "main", "type": "branch"})
        table.catalog.commit_table(table, (), (AddSnapshotUpdate(snapshot=snapshot), main))
