"""Turns a schema and some data files into one conditional catalog commit.

Only this module, `clock` and `earlier_schemas` use pyiceberg's private calls. Its public transaction can neither be
given field ids nor be kept from retrying, and it copies the table's whole history dozens of times for each commit.
"""

from collections.abc import Collection, Mapping
from uuid import uuid4

from pyiceberg.exceptions import CommitFailedException, TableAlreadyExistsError
from pyiceberg.manifest import DataFile, write_manifest_list
from pyiceberg.schema import Schema
from pyiceberg.table import CreateTableTransaction, StagedTable, Table
from pyiceberg.table.snapshots import Operation, Snapshot, Summary, update_snapshot_summaries
from pyiceberg.table.update import (
    AddSchemaUpdate,
    AddSnapshotUpdate,
    AssertCreate,
    AssertCurrentSchemaId,
    AssertDefaultSortOrderId,
    AssertDefaultSpecId,
    AssertLastAssignedFieldId,
    AssertRefSnapshotId,
    AssertTableUUID,
    RemoveSnapshotsUpdate,
    SetCurrentSchemaUpdate,
    SetPropertiesUpdate,
    SetSnapshotRefUpdate,
    TableRequirement,
    TableUpdate,
)

from event_pipeline.iceberg.arrangement import Arranging
from event_pipeline.iceberg.clock import next_time_ms
from event_pipeline.iceberg.connection import explained
from event_pipeline.iceberg.errors import CommitConflict
from event_pipeline.iceberg.manifests import Merging, NextManifests
from event_pipeline.iceberg.marks import MARKER, UPKEEP


def staged_table(transaction: CreateTableTransaction) -> StagedTable:
    """The table that the transaction would create, with the location and field ids that the catalog chose."""
    assert isinstance(transaction._table, StagedTable)
    return transaction._table


class PendingSnapshot:
    """Manifests that are written, and the catalog commit that would make them the table's state."""

    def __init__(
        self,
        base: Table,
        arranging: Arranging,
        added: Collection[DataFile],
        removed: Collection[DataFile],
        marker: str | None,
        *,
        properties: Mapping[str, str],
        expired: Collection[int] = (),
        merging: Merging = "alike",
        is_upkeep: bool = False,
        drops_deletes: bool = False,
    ) -> None:
        self._base = base
        metadata, marks = base.metadata, {MARKER: marker} if marker else {}
        snapshot_id, parent_id = metadata.new_snapshot_id(), metadata.current_snapshot_id
        sequence_number, schema_id = metadata.next_sequence_number(), _schema_id(base, arranging.schema)
        manifests = NextManifests(base, arranging, snapshot_id).write(added, removed, merging, drops_deletes)
        listing = base.location_provider().new_metadata_location(f"snap-{snapshot_id}-0-{uuid4()}.avro")
        output = base.io.new_output(listing)
        with write_manifest_list(2, output, snapshot_id, parent_id, sequence_number, "deflate") as writer:
            writer.add_manifests(manifests)
        counts = _counts(base, added, removed, drops_deletes)
        if is_upkeep:
            kind = "compaction" if removed else "manifests"
            summary = Summary(Operation.REPLACE, **counts, **marks, **{UPKEEP: kind})
        else:
            operation = Operation.OVERWRITE if removed else Operation.APPEND
            summary = Summary(operation, **counts, **marks)
        snapshot = Snapshot(
            snapshot_id=snapshot_id,
            parent_snapshot_id=parent_id,
            sequence_number=sequence_number,
            timestamp_ms=next_time_ms(metadata),
            manifest_list=listing,
            summary=summary,
            schema_id=schema_id,
        )
        self._updates: tuple[TableUpdate, ...] = (
            *(CreateTableTransaction(base)._updates if isinstance(base, StagedTable) else ()),
            *schema_updates(base, arranging.schema),
            *arranging.updates(),
            AddSnapshotUpdate(snapshot=snapshot),
            SetSnapshotRefUpdate.model_validate({"snapshot-id": snapshot_id, "ref-name": "main", "type": "branch"}),
            SetPropertiesUpdate(updates={**properties, **marks}),
            *removals(expired),
        )

    def publish(self) -> Table:
        """After any error but CommitConflict, the commit may or may not have landed."""
        table = _table_like(self._base)
        try:
            with explained():
                table._do_commit(self._updates, _requirements(self._base))
        except (CommitFailedException, TableAlreadyExistsError) as error:
            # A client that retries may be refused by its own first try, so the manifests are left to `maintain`.
            raise CommitConflict(f"Another writer changed {'.'.join(table.name())} first. Try again.") from error
        return table


def commit_updates(base: Table, updates: tuple[TableUpdate, ...]) -> Table:
    """Raises CommitConflict if the table has moved on."""
    table = _table_like(base)
    try:
        with explained():
            table._do_commit(updates, _requirements(base))
    except CommitFailedException as error:
        raise CommitConflict(f"Another writer changed {'.'.join(table.name())} first. Try again.") from error
    return table


def removals(snapshot_ids: Collection[int]) -> tuple[TableUpdate, ...]:
    """One update for each, which is all that a server on Iceberg's Java library up to 1.8 can parse."""
    return tuple(RemoveSnapshotsUpdate(snapshot_ids=[each]) for each in snapshot_ids)


def _counts(
    base: Table, added: Collection[DataFile], removed: Collection[DataFile], drops_deletes: bool
) -> dict[str, str]:
    counts = {
        "added-data-files": len(added),
        "added-records": sum(file.record_count for file in added),
        "added-files-size": sum(file.file_size_in_bytes for file in added),
        "deleted-data-files": len(removed),
        "deleted-records": sum(file.record_count for file in removed),
        "removed-files-size": sum(file.file_size_in_bytes for file in removed),
    }
    # pyiceberg works out no totals for a `replace`, and they are those of an overwrite.
    summary = Summary(Operation.OVERWRITE, **{name: str(count) for name, count in counts.items() if count})
    head = base.current_snapshot()
    totals = update_snapshot_summaries(summary, head.summary if head else None).additional_properties
    of_deletes = ("total-delete-files", "total-position-deletes", "total-equality-deletes")
    return totals | dict.fromkeys(of_deletes if drops_deletes else (), "0")


def _table_like(table: Table) -> Table:
    return Table(table.name(), table.metadata, table.metadata_location, table.io, table.catalog, table.config)


def _schema_id(base: Table, schema: Schema) -> int:
    known = (each for each in (base.schema(), *base.metadata.schemas) if len(each) == len(schema))
    return next((each.schema_id for each in known if each.fields == schema.fields), max(base.schemas()) + 1)


def schema_updates(base: Table, schema: Schema) -> tuple[TableUpdate, ...]:
    schema_id = _schema_id(base, schema)
    if schema_id == base.metadata.current_schema_id:
        return ()
    if schema_id in base.schemas():
        return (SetCurrentSchemaUpdate(schema_id=schema_id),)
    return AddSchemaUpdate(schema_=Schema(*schema.fields, schema_id=schema_id)), SetCurrentSchemaUpdate(schema_id=-1)


def _requirements(base: Table) -> tuple[TableRequirement, ...]:
    if isinstance(base, StagedTable):
        return (AssertCreate(),)
    return (
        AssertTableUUID(uuid=base.metadata.table_uuid),
        AssertRefSnapshotId(ref="main", snapshot_id=base.metadata.current_snapshot_id),
        AssertCurrentSchemaId(current_schema_id=base.metadata.current_schema_id),
        AssertLastAssignedFieldId(last_assigned_field_id=base.metadata.last_column_id),
        AssertDefaultSpecId(default_spec_id=base.metadata.default_spec_id),
        AssertDefaultSortOrderId(default_sort_order_id=base.metadata.default_sort_order_id),
    )
