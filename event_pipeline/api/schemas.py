"""The part of `Home` that describes a table's columns and versions."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from event_pipeline.api.base import Base
from event_pipeline.core.views.plans import plan_view
from event_pipeline.errors import PipelineError
from event_pipeline.schema.ddl import describe_changes, diff_columns

if TYPE_CHECKING:
    from event_pipeline.ledger.registry import Version


@dataclass(frozen=True)
class SchemaColumn:
    name: str
    type: str
    doc: str
    headers: list[str]  # that fill it


@dataclass(frozen=True)
class TableSchema:
    table: str
    version: int
    doc: str
    columns: list[SchemaColumn]


@dataclass(frozen=True)
class SchemaVersion:
    version: int
    created_at: datetime
    plan: str
    partner: str
    approved_by: str | None
    diff: list[str]  # from the version before


class Schemas(Base):
    def schema(self, table: str, version: int | None = None) -> TableSchema:
        """A table's columns, now or at an earlier version. The lineage columns are left out."""
        found, headers = self._version(table, version), self.pipeline_to_read.table_state(table).headers
        columns = [
            SchemaColumn(column.name, str(column.type), column.doc, list(headers.get(column.name, [])))
            for column in found.schema.columns
        ]
        return TableSchema(table, found.number, found.schema.doc, columns)

    def avro(self, table: str, version: int | None = None) -> dict[str, Any]:
        """A table's Avro schema. Without a version, it has every alias that has been learnt."""
        from event_pipeline.core.views.tables import current_avro

        found = self._version(table, version)
        return current_avro(self.pipeline_to_read, table) if version is None else found.avro

    def history(self, table: str) -> list[SchemaVersion]:
        """A table's versions, oldest first."""
        return [self._described(version) for version in self._versions(table)]

    def diff(self, table: str, old: int, new: int) -> list[str]:
        """How the columns of two versions differ, in words."""
        before, after = (self._version(table, each).schema.columns for each in (old, new))
        return describe_changes(diff_columns(before, after))

    def _versions(self, table: str) -> list[Version]:
        from event_pipeline.core.commit.recovery import recover_idle
        from event_pipeline.core.views.tables import history

        recover_idle(self.pipeline_to_read.ledger, self.pipeline_to_read.lake)
        return history(self.pipeline_to_read.ledger, table)

    def _version(self, table: str, number: int | None) -> Version:
        for version in reversed(self._versions(table)):
            if number in (None, version.number):
                return version
        raise PipelineError(f"{table} has no version {number}. List them with: event-pipeline schema {table} --history")

    def _described(self, version: Version) -> SchemaVersion:
        view = plan_view(self.pipeline_to_read.ledger, self.pipeline_to_read.settings, version.plan_id)
        approvals = (each for each in view.decisions if each.verdict == "approved" and each.resolved_id == view.id)
        approver = next((each.decided_by for each in approvals), None)
        diff = describe_changes(version.schema.changes)
        return SchemaVersion(version.number, version.created_at, view.id, view.plan.partner, approver, diff)
