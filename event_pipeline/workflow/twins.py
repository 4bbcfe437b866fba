"""Finds files whose rows the table already has."""

from collections.abc import Mapping as Lookup

from event_pipeline.ledger import files
from event_pipeline.ledger.files import FileRecord, State
from event_pipeline.loading.identity import rows_digest
from event_pipeline.schema.types import ColumnType
from event_pipeline.workflow.deliveries import full_name
from event_pipeline.workflow.opening import convert
from event_pipeline.workflow.pipeline import Pipeline

ONCE_LOADED = (State.LOADED, State.REPLACED, State.UNLOADED)


def settles(twin: FileRecord, file: FileRecord) -> bool:
    """Whether the twin keeps the file out with no question."""
    return twin.partner == file.partner and twin.state in (State.LOADED, State.UNLOADED)


def as_duplicate(file: FileRecord, twin: FileRecord) -> FileRecord:
    if twin.state is State.UNLOADED:
        reason = f"it was unloaded. To load it after all: event-pipeline restore {twin.id}"
        return file.but(state=State.REJECTED, reason=reason, rows_read=0, snag=None)
    reason = f"its rows came with {twin.uri}." if twin.uri != file.uri else "its rows are already in the table."
    return file.but(
        state=State.DUPLICATE,
        reason=reason,
        twin_id=twin.id,
        plan_id=twin.plan_id,
        terms=twin.terms,
        rows_read=0,
        snag=None,
    )


def same_bytes(pipeline: Pipeline, file: FileRecord, table: str) -> FileRecord | None:
    """A file with this content whose rows are all in the table, the partner's own first.

    Failing that, one that was unloaded, or corrected under another name: loading it would bring its errors back.
    """
    with pipeline.ledger.read() as db:
        found = files.find(
            db,
            content=file.content,
            sheet=file.sheet,
            state=ONCE_LOADED,
            table_name=table,
        )
    # The same bytes give other rows where the path fills a column.
    found = [other for other in found if other.uri == file.uri or not (other.terms and other.terms.mapping.uses_path)]
    found = [other for other in found if _may_repeat(pipeline, table, file, other)]
    twins = [other for other in found if other.state is State.LOADED and not other.rows_superseded]
    twins = [other for other in twins if other.partner == file.partner or other.rows_loaded]
    twins = twins or [other for other in found if other.state is State.UNLOADED]
    if not twins and pipeline.settings.table(table).mode == "auto":
        twins = [other for other in found if other.state is State.REPLACED and other.origin != file.origin]
    return min(twins, key=lambda other: other.partner != file.partner, default=None)


def _may_repeat(pipeline: Pipeline, table: str, file: FileRecord, other: FileRecord) -> bool:
    """Where names are replaced one by one, each needs rows of its own."""
    is_barred = other.state is State.UNLOADED and other.partner == file.partner
    return pipeline.settings.table(table).mode != "by_name" or is_barred or full_name(file) == full_name(other)


class Twins:
    """Compares staged files, by their rows, with those in the table and with each other."""

    def __init__(self, pipeline: Pipeline, table: str, version: int, types: Lookup[str, ColumnType]) -> None:
        self._pipeline, self._table, self._version, self._types = pipeline, table, version, types
        self._unhashed: dict[str, list[FileRecord]] = {}
        self._hashed: dict[str, list[FileRecord]] = {}
        self.digests: dict[int, str] = {}  # newly worked out, and worth storing

    def find(self, file: FileRecord) -> FileRecord | None:
        """The partner's own twin comes first."""
        assert file.outline
        if file.outline not in self._unhashed:
            with self._pipeline.ledger.read() as db:
                alike = files.find(
                    db, outline=file.outline, state=State.LOADED, table_name=self._table, rows_superseded=0
                )
            self._unhashed[file.outline] = alike
            if not alike:
                return None
        while self._unhashed[file.outline]:
            other = self._unhashed[file.outline].pop(0)
            self._hashed.setdefault(self._digest(other), []).append(other)
        twins = self._hashed.get(self._digest(file), [])
        twins = [other for other in twins if _may_repeat(self._pipeline, self._table, file, other)]
        return min(twins, key=lambda other: other.partner != file.partner, default=None)

    def add(self, file: FileRecord) -> None:
        assert file.outline
        self._unhashed.setdefault(file.outline, []).append(file)

    def _digest(self, file: FileRecord) -> str:
        """A digest depends on the columns' names and types, so it holds for one version."""
        prefix = f"{self._version}:"
        if file.rows_digest and file.rows_digest.startswith(prefix):
            return file.rows_digest
        if file.id not in self.digests:
            self.digests[file.id] = prefix + rows_digest(convert(self._pipeline, file, self._types))
        return self.digests[file.id]
