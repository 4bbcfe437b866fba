"""Finds files whose rows the table already has."""

from functools import cached_property
from typing import Any

from event_pipeline.convert.compare.identity import rows_digest
from event_pipeline.convert.compare.unmapped import unmapped_keys, with_unmapped
from event_pipeline.convert.conversion import Conversion
from event_pipeline.core.modes import WriteMode, mode_of
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.ledger import files, tables, transitions
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.schema.types import TableTypes
from event_pipeline.settings import Settings

ONCE_LOADED = (State.LOADED, State.REPLACED, State.UNLOADED)


def settles(original: FileRecord, file: FileRecord) -> bool:
    """Whether the original keeps the file out with no question."""
    return original.partner == file.partner and original.state in (State.LOADED, State.UNLOADED)


def as_duplicate(file: FileRecord, original: FileRecord) -> FileRecord:
    if original.state is State.UNLOADED:
        reason = f"it was unloaded. To load it after all: event-pipeline restore {original.id}"
        return transitions.TURN_AWAY(file, reason=reason, rows_read=0)
    reason = f"its rows came with {original.uri}." if original.uri != file.uri else "its rows are already in the table."
    return transitions.FIND_DUPLICATE(
        file, reason=reason, covered_by=original.id, plan_id=original.plan_id, read_spec=original.read_spec
    )


def same_bytes(ledger: Ledger, settings: Settings, file: FileRecord, table: str) -> FileRecord | None:
    """A file with this content whose rows are all in the table, the partner's own first.

    Failing that, one that was unloaded, or corrected under another name: loading it would bring its errors back.
    """
    with ledger.read() as db:
        found = files.find(
            db,
            content=file.content,
            sheet=file.sheet,
            state=ONCE_LOADED,
            table_name=table,
        )
    # The same bytes give other rows where the path fills a column.
    found = [
        other for other in found if other.uri == file.uri or not (other.read_spec and other.read_spec.mapping.uses_path)
    ]
    mode = mode_of(settings, table)(ledger, table)
    found = [other for other in found if _may_repeat(mode, file, other)]
    duplicates = [other for other in found if other.state is State.LOADED and not other.rows_superseded]
    duplicates = [other for other in duplicates if other.partner == file.partner or other.rows_loaded]
    duplicates = duplicates or [other for other in found if other.state is State.UNLOADED]
    if not duplicates and mode.compares_rows:
        duplicates = [other for other in found if other.state is State.REPLACED and other.origin != file.origin]
    return min(duplicates, key=lambda other: other.partner != file.partner, default=None)


def _may_repeat(mode: WriteMode, file: FileRecord, other: FileRecord) -> bool:
    """Rows that have been changed since are not there to repeat."""
    is_changed = other.read_spec and any(omission.is_changed for omission in other.read_spec.omissions)
    if is_changed and other.state is State.LOADED and file.full_name != other.full_name:
        return False
    return mode.may_repeat(file, other)


class Duplicates:
    """Compares staged files, by their rows, with those in the table and with each other."""

    def __init__(self, pipeline: Pipeline, table: str, version: int, types: TableTypes) -> None:
        self._pipeline, self._table, self._version, self._types = pipeline, table, version, types
        self._mode = mode_of(pipeline.settings, table)(pipeline.ledger, table)
        self._unhashed: dict[str, list[FileRecord]] = {}
        self._hashed: dict[str, list[FileRecord]] = {}
        self.digests: dict[int, str] = {}  # newly worked out, and worth storing

    def find(self, file: FileRecord) -> FileRecord | None:
        """The partner's own file comes first."""
        alike = [*self._with_same_rows(file), *self._mended_alike(file)]
        duplicates = (other for other in alike if _may_repeat(self._mode, file, other))
        by_partner = sorted(duplicates, key=lambda other: other.partner != file.partner)
        return next((other for other in by_partner if self._agree_where_unmapped(file, other)), None)

    def add(self, file: FileRecord) -> None:
        assert file.outline
        self._unhashed.setdefault(file.outline, []).append(file)

    def _with_same_rows(self, file: FileRecord) -> list[FileRecord]:
        assert file.outline
        if file.outline not in self._unhashed:
            with self._pipeline.ledger.read() as db:
                self._unhashed[file.outline] = files.find(db, outline=file.outline, **self._standing)
            if not self._unhashed[file.outline]:
                return []
        while self._unhashed[file.outline]:
            other = self._unhashed[file.outline].pop(0)
            self._hashed.setdefault(self._digest(other), []).append(other)
        return self._hashed.get(self._digest(file), [])

    def _mended_alike(self, file: FileRecord) -> list[FileRecord]:
        """Those that came with these very rows, before somebody fixed some in either."""
        assert file.read_spec
        others = [other for other in self._mended if other.rows_read == file.rows_read]
        if file.read_spec.fixes:
            with self._pipeline.ledger.read() as db:
                others = files.find(db, rows_read=file.rows_read, **self._standing)
        own = rows_digest(self._as_delivered(file)) if others else None
        return [other for other in others if rows_digest(self._as_delivered(other)) == own]

    def _as_delivered(self, file: FileRecord) -> Conversion:
        return convert(
            self._pipeline, file.replace(read_spec=file.read_spec and file.read_spec.as_delivered()), self._types
        )

    def _agree_where_unmapped(self, *pair: FileRecord) -> bool:
        """New orders may equal old ones in every column but the skipped one that numbers them."""
        one, other = map(self._as_delivered, pair)
        if not (keys := unmapped_keys(one, other)):
            return True
        return len({rows_digest(with_unmapped(each, keys)) for each in (one, other)}) == 1

    @cached_property
    def _mended(self) -> list[FileRecord]:
        with self._pipeline.ledger.read() as db:
            return files.find(db, tables.files.c.read_spec.contains('"fixes":['), **self._standing)

    @property
    def _standing(self) -> dict[str, Any]:
        return {"state": State.LOADED, "table_name": self._table, "rows_superseded": 0}

    def _digest(self, file: FileRecord) -> str:
        """Of all its rows, omitted or not. It depends on the columns' names and types, so it holds for one version."""
        assert file.read_spec
        prefix = f"{self._version}:"
        if file.rows_digest and file.rows_digest.startswith(prefix):
            return file.rows_digest
        if file.id not in self.digests:
            whole = convert(self._pipeline, file.replace(read_spec=file.read_spec.replace(omissions=())), self._types)
            self.digests[file.id] = prefix + rows_digest(whole)
        return self.digests[file.id]
