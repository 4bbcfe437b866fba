"""Turns a schema and some data files into one conditional catalog commit.

This is the only module that uses pyiceberg's private calls. Its public transaction can neither be given field ids
nor be kept from retrying, and it copies the table's whole history dozens of times for each commit.
"""

from collections.abc import Collection

from pyiceberg.exceptions import CommitFailedException, TableAlreadyExistsError
from pyiceberg.manifest import DataFile, ManifestContent, ManifestFile
from pyiceberg.schema import Schema
from pyiceberg.table import CreateTableTransaction, StagedTable, Table
from pyiceberg.table.snapshots import Operation, Summary
from pyiceberg.table.update import (
    AddSchemaUpdate,
    AssertCreate,
    AssertCurrentSchemaId,
    AssertLastAssignedFieldId,
    AssertRefSnapshotId,
    AssertTableUUID,
    SetCurrentSchemaUpdate,
    SetPropertiesUpdate,
    TableRequirement,
    TableUpdate,
    update_table_metadata,
)
from pyiceberg.table.update.snapshot import _FastAppendFiles

from event_pipeline.lake.errors import CommitConflict
from event_pipeline.lake.table import MARKER


def staged_table(transaction: CreateTableTransaction) -> StagedTable:
    """The table that the transaction would create, with the location and field ids that the catalog chose."""
    assert isinstance(transaction._table, StagedTable)
    return transaction._table


class PendingSnapshot:
    """Manifests that are written, and the catalog commit that would make them the table's state."""

    def __init__(
        self, base: Table, schema: Schema, added: Collection[DataFile], removed: Collection[DataFile], marker: str
    ) -> None:
        self._base = base
        schema_updates = _schema_updates(base, schema)
        head = base.current_snapshot()
        recent = base.metadata.model_copy(
            update={"snapshots": [head] if head else [], "snapshot_log": [], "metadata_log": []}
        )
        draft = _table_like(base)
        draft.metadata = update_table_metadata(recent, schema_updates)
        snapshot = draft.transaction().update_snapshot({MARKER: marker})
        self._producer = snapshot.overwrite() if removed else snapshot.merge_append()
        for data_file in removed:
            self._producer.delete_data_file(data_file)
        for data_file in added:
            self._producer.append_data_file(data_file)
        self._updates: tuple[TableUpdate, ...] = (
            *(CreateTableTransaction(base)._updates if isinstance(base, StagedTable) else ()),
            *schema_updates,
            *self._producer._commit()[0],
            SetPropertiesUpdate(updates={MARKER: marker}),
        )

    def publish(self) -> Table:
        """After any error but CommitConflict, the commit may or may not have landed."""
        table = _table_like(self._base)
        try:
            table._do_commit(self._updates, _requirements(self._base))
        except (CommitFailedException, TableAlreadyExistsError) as error:
            self._producer._clean_all_uncommitted()
            raise CommitConflict(f"Another writer changed {'.'.join(table.name())} first. Try again.") from error
        return table


def commit_updates(base: Table, updates: tuple[TableUpdate, ...]) -> Table:
    """Raises CommitConflict if the table has moved on."""
    table = _table_like(base)
    try:
        table._do_commit(updates, _requirements(base))
    except CommitFailedException as error:
        raise CommitConflict(f"Another writer changed {'.'.join(table.name())} first. Try again.") from error
    return table


def fresh_manifests(base: Table, marker: str | None) -> tuple[TableUpdate, ...]:
    """The updates for a `replace` snapshot of the same files, which keep their sequence numbers."""
    properties = {MARKER: marker} if marker else {}
    rewrite = _ManifestRewrite(Operation.APPEND, _table_like(base).transaction(), base.io, None, properties)
    return rewrite._commit()[0]


class _ManifestRewrite(_FastAppendFiles):
    def _existing_manifests(self) -> list[ManifestFile]:
        old = super()._existing_manifests()
        new = [each for each in old if each.content != ManifestContent.DATA]
        live = [
            entry
            for each in old
            if each.content == ManifestContent.DATA
            for entry in each.fetch_manifest_entry(self._io)
        ]
        for spec_id in sorted({entry.data_file.spec_id for entry in live}):
            with self.new_manifest_writer(self.spec(spec_id)) as writer:
                for entry in live:
                    if entry.data_file.spec_id == spec_id:
                        writer.existing(entry)
            new.append(writer.to_manifest_file())
        return new

    def _summary(self, snapshot_properties: dict[str, str] | None = None) -> Summary:
        # pyiceberg works out no totals for a `replace`, and they are those of an empty append.
        totals = super()._summary(snapshot_properties or {}).additional_properties
        return Summary(Operation.REPLACE, **totals)


def _table_like(table: Table) -> Table:
    return Table(table.name(), table.metadata, table.metadata_location, table.io, table.catalog, table.config)


def _schema_updates(base: Table, schema: Schema) -> tuple[TableUpdate, ...]:
    if schema.fields == base.schema().fields:
        return ()
    for known in base.metadata.schemas:
        if known.fields == schema.fields:
            return (SetCurrentSchemaUpdate(schema_id=known.schema_id),)
    numbered = Schema(*schema.fields, schema_id=max(base.schemas()) + 1)
    return AddSchemaUpdate(schema_=numbered), SetCurrentSchemaUpdate(schema_id=-1)


def _requirements(base: Table) -> tuple[TableRequirement, ...]:
    if isinstance(base, StagedTable):
        return (AssertCreate(),)
    return (
        AssertTableUUID(uuid=base.metadata.table_uuid),
        AssertRefSnapshotId(ref="main", snapshot_id=base.metadata.current_snapshot_id),
        AssertCurrentSchemaId(current_schema_id=base.metadata.current_schema_id),
        AssertLastAssignedFieldId(last_assigned_field_id=base.metadata.last_column_id),
    )
