"""The catalog: opening tables, and beginning commits to them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.connection import HORIZON, connect, explained
from event_pipeline.iceberg.errors import CommitConflict, OutOfStep
from event_pipeline.iceberg.marks import MARKER
from event_pipeline.lock_waits.patience import Patience
from event_pipeline.schema.changes import Change, CreateTable, DeclareTable
from event_pipeline.schema.types import LINEAGE, Column
from event_pipeline.settings.maintenance import Arrangement

# pyiceberg takes a second to import, so it waits until a table is needed.
if TYPE_CHECKING:
    from pyiceberg.catalog import Catalog
    from pyiceberg.schema import Schema
    from pyiceberg.table import Table

    from event_pipeline.iceberg.commit import Commit
    from event_pipeline.iceberg.table import LakeTable

# On a table that was created ahead of its first commit.
_MADE_AHEAD = "event-pipeline.made-ahead"
# How S3 Tables' own endpoint, and Glue's, name a table bucket.
_TABLE_BUCKET = re.compile(r"arn:[\w-]+:s3tables:|(\d+:)?s3tablescatalog/")


class Lake:
    def __init__(
        self,
        properties: Mapping[str, str],
        arrangements: Mapping[str, Arrangement] | None = None,
        expired: Callable[[LakeTable], Collection[int]] = lambda table: (),
        patience: Patience | None = None,
    ) -> None:
        """`properties` are those of pyiceberg's `load_catalog`, with the catalog's `name` among them if it matters.

        Each commit gives its table the arrangement under its name, and drops the snapshots that `expired` names.
        """
        self._properties, self._patience = dict(properties), patience or Patience()
        self._time_type = self._properties.pop("time_type", "string")
        if self._time_type not in ("string", "time"):
            raise PipelineError("storage.catalog.time_type must be string or time.")
        self._is_horizon = properties.get("type") == HORIZON
        # The service then looks after the tables' history and files.
        self.is_managed = self._is_horizon or bool(_TABLE_BUCKET.match(properties.get("warehouse", "")))
        self._arrangements, self._expired = arrangements or {}, (lambda table: ()) if self.is_managed else expired

    def open(self, name: str) -> LakeTable | None:
        """The table as the catalog has it now."""
        from event_pipeline.iceberg.table import LakeTable

        table = self._load(name)
        return LakeTable(table) if table and not _is_unborn(table) else None

    def begin(
        self,
        name: str,
        changes: Sequence[Change],
        lineage: Sequence[Column] = LINEAGE,
        check_rebuild: Callable[[LakeTable, Collection[int]], None] = lambda table, file_ids: None,
    ) -> Commit:
        """Raises CommitConflict if the changes were planned for another state of the table.

        If the commit writes files' rows afresh, `check_rebuild` may refuse that.
        """
        from pyiceberg.schema import Schema

        from event_pipeline.iceberg.arrangement import Arranging
        from event_pipeline.iceberg.commit import Commit, Rules
        from event_pipeline.iceberg.fields import evolve
        from event_pipeline.iceberg.ownership import listing
        from event_pipeline.iceberg.table import LakeTable
        from event_pipeline.iceberg.times import as_stored, time_ids
        from event_pipeline.iceberg.trees import changed, mapped, walk

        if base := self.open(name):
            schema, own, text_times = self.evolved(base, changes, lineage)
        elif changes and isinstance(changes[0], CreateTable):
            shown = evolve(name, None, 0, changes, lineage)
            as_text = self._as_text(time_ids(shown.fields))
            base = LakeTable(self._stage(name, as_stored(shown, as_text)))
            # The catalog has given the fields ids of its own, and may have them from a try with other descriptions.
            fields = base.iceberg.schema().fields
            pairs = zip(walk(shown.fields), walk(fields), strict=True)
            asked = {given.field_id: field for (_, field), (_, given) in pairs}
            schema = own = Schema(*mapped(fields, lambda field: changed(field, doc=asked[field.field_id].doc)))
            text_times = {number for number, field in asked.items() if field.field_id in as_text}
        else:
            raise PipelineError(f"The catalog has no table {name}. Check the catalog's settings.")
        arranging = Arranging(base.iceberg.metadata, schema, self._arrangements.get(name) or Arrangement())
        docs = [
            change.doc
            for change in changes
            if isinstance(change, DeclareTable) or (isinstance(change, CreateTable) and change.doc)
        ]
        comments = {"comment": docs[-1]} if docs else {}
        return Commit(base, arranging, listing(own, text_times) | comments, Rules(self._expired, check_rebuild))

    def evolved(
        self, base: LakeTable, changes: Sequence[Change], lineage: Sequence[Column] = LINEAGE
    ) -> tuple[Schema, Schema, Set[int]]:
        """The schema that the changes would give, our part of it, and the ids of its times that are stored as text."""
        from event_pipeline.iceberg.fields import checked_schema, evolve
        from event_pipeline.iceberg.ownership import among_others, with_docs
        from event_pipeline.iceberg.times import as_shown, as_stored, time_ids

        name, stored, last_id = base.name, base.iceberg.schema(), base.iceberg.metadata.last_column_id
        if (version := base.iceberg.format_version) != 2:
            raise OutOfStep(f"Another tool gave {name} Iceberg format {version}. Only 2 is written.")
        base.check_columns()
        before = with_docs(base.own_schema, stored)
        shown = evolve(name, as_shown(before, base.text_times), last_id, changes, lineage)
        text_times = base.text_times | self._as_text({n for n in time_ids(shown.fields) if n > last_id})
        own = as_stored(shown, text_times)
        return checked_schema(name, among_others(name, stored.fields, before.fields, own.fields)), own, text_times

    def unborn(self, name: str) -> Table | None:
        """A table that does not exist, at the location where a first load would have written. Nothing is created."""
        from pyiceberg.catalog import MetastoreCatalog
        from pyiceberg.schema import Schema

        from event_pipeline.iceberg.snapshots import staged_table

        if (empty := self._load(name)) and _is_unborn(empty):
            return empty
        # Other catalogs choose a location of their own each time.
        if isinstance(self.catalog, MetastoreCatalog) and self.catalog.namespace_exists(name.rpartition(".")[0]):
            return staged_table(self.catalog.create_table_transaction(name, Schema()))
        return None

    def set_docs(self, name: str, doc: str, column_docs: Mapping[str, str]) -> None:
        """It makes no snapshot, and leaves the marker as it is."""
        table = self.catalog.load_table(self._identifier(name))
        stale = [f.name for f in table.schema().fields if column_docs.get(f.name, f.doc or "") != (f.doc or "")]
        if stale or table.properties.get("comment", "") != doc:
            with table.transaction() as change, change.set_properties(comment=doc).update_schema() as schema:
                for column in stale:
                    schema.update_column(column, doc=column_docs[column])

    @cached_property
    def catalog(self) -> Catalog:
        return connect(self._properties, self._patience)

    def close(self) -> None:
        if catalog := vars(self).pop("catalog", None):
            catalog.close()

    def drop(self, name: str) -> None:
        """Its files stay, unless the catalog cannot drop a table without them, as S3 Tables cannot."""
        from pyiceberg.exceptions import BadRequestError

        with explained():
            try:
                self.catalog.drop_table(self._identifier(name))
            except BadRequestError as refusal:
                if not (self.is_managed and "purge" in str(refusal).lower()):
                    raise
                self.catalog.purge_table(self._identifier(name))

    def _as_text(self, new_times: set[int]) -> set[int]:
        return new_times if self._time_type == "string" else set()

    def _identifier(self, name: str) -> str:
        return name.upper() if self._is_horizon else name

    def _load(self, name: str) -> Table | None:
        from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError

        with explained(), suppress(NoSuchTableError, NoSuchNamespaceError):
            return self.catalog.load_table(self._identifier(name))
        return None

    def _stage(self, name: str, schema: Schema) -> Table:
        """What a first commit builds on: a staged table if the catalog can stage one, or else an empty one."""
        from pyiceberg.exceptions import TableAlreadyExistsError

        identifier = self._identifier(name)
        namespace, _, short_name = identifier.rpartition(".")
        try:
            with explained():
                if empty := self._left_empty(name, schema):
                    return empty
                folder = self._namespace_properties(namespace).get("location")
                if not self.is_managed and (staged := self._staged(identifier, schema)):
                    return staged
                # Glue's REST endpoint chooses no location.
                location = f"{folder.rstrip('/')}/{short_name}" if folder and not self.is_managed else None
                properties = _table_properties() | {_MADE_AHEAD: "true"}
                return self.catalog.create_table(identifier, schema, location, properties=properties)
        except TableAlreadyExistsError as error:
            raise CommitConflict(f"Another writer created {name} first. Try again.") from error

    def _staged(self, identifier: str, schema: Schema) -> Table | None:
        """None if the catalog refuses. Each words that differently, and any other cause stops a plain creation too."""
        from pyiceberg.exceptions import BadRequestError, RESTError

        from event_pipeline.iceberg.snapshots import staged_table

        try:
            return staged_table(
                self.catalog.create_table_transaction(identifier, schema, properties=_table_properties())
            )
        except (RESTError, NotImplementedError) as error:
            # 406, the protocol's status for what is not supported, has no class of its own.
            if type(error) not in (BadRequestError, RESTError, NotImplementedError):
                raise
            return None

    def _left_empty(self, name: str, schema: Schema) -> Table | None:
        """The table of a first load that died, if it has these columns. One with others is dropped."""
        from event_pipeline.iceberg.table import LakeTable
        from event_pipeline.iceberg.upkeep import remove_orphans

        empty = self._load(name)
        if empty is None or not _is_unborn(empty):
            return None
        if _has_columns(empty, schema):
            return empty
        if not self.is_managed:
            # The next table may lie elsewhere, and `forget` would then never find that load's rows.
            remove_orphans(LakeTable(empty), older_than=None)
        self.drop(name)
        return None

    def _namespace_properties(self, namespace: str) -> Mapping[str, str]:
        """It is created only if it is missing, since a role may have the right to use it and not to create it."""
        from pyiceberg.exceptions import ForbiddenError, NoSuchNamespaceError
        from sqlalchemy.exc import IntegrityError

        try:
            with suppress(NoSuchNamespaceError):
                return self.catalog.load_namespace_properties(namespace)
        except ForbiddenError:
            # A role may also create tables in a namespace that it may not describe.
            with suppress(ForbiddenError):
                self.catalog.create_namespace_if_not_exists(namespace)
            return {}
        # A SQL catalog reports a namespace that another process has just made as a broken constraint.
        with suppress(IntegrityError):
            self.catalog.create_namespace_if_not_exists(namespace)
        return self.catalog.load_namespace_properties(namespace)


def _is_unborn(table: Table) -> bool:
    return _MADE_AHEAD in table.properties and MARKER not in table.properties and not table.metadata.snapshots


def _has_columns(table: Table, schema: Schema) -> bool:
    from event_pipeline.iceberg.projection import arrow_schema

    return arrow_schema(table.schema().fields) == arrow_schema(schema.fields)


def _table_properties() -> dict[str, str]:
    from event_pipeline.iceberg.data_files import FULL_BOUNDS
    from event_pipeline.iceberg.upkeep import METADATA_FILES_KEPT
    from event_pipeline.iceberg.writer import TARGET_FILE_BYTES

    return {
        "format-version": "2",
        "write.metadata.delete-after-commit.enabled": "true",
        "write.metadata.previous-versions-max": METADATA_FILES_KEPT,
        "write.target-file-size-bytes": str(TARGET_FILE_BYTES),
        **{f"write.metadata.metrics.column.{name}": "full" for name in FULL_BOUNDS},
    }
