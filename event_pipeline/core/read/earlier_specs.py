"""Follows columns, and the read spec of a file that is out of its table, through the versions that came after."""

from collections.abc import Iterable

import sqlalchemy as sa

from event_pipeline.ledger import commits, plans, registry
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.mapping import Entry, Mapping, ReadSpec
from event_pipeline.plans.overlaps import ADD_ALL, ADD_TO_EARLIER
from event_pipeline.schema.changes import Change, DropColumn, RenameColumn


def column_fates(db: sa.Connection, table: str, version: int) -> dict[str, str | None]:
    """What each column of that version is called now. None for one that has been dropped since."""
    versions = registry.versions_after(db, table, version - 1)
    if not version or not versions:
        return {}
    names = [column.name for column in versions[0].schema.columns]
    return fates_after(names, [change for later in versions[1:] for change in later.schema.changes])


def fates_after(names: Iterable[str], changes: Iterable[Change]) -> dict[str, str | None]:
    fates: dict[str, str | None] = {name: name for name in names}
    for change in changes:
        if isinstance(change, RenameColumn | DropColumn):
            name = change.new_name if isinstance(change, RenameColumn) else None
            fates = {old: name if now == change.name else now for old, now in fates.items()}
    return fates


def carried_forward(db: sa.Connection, file: FileRecord) -> ReadSpec:
    """Its own read spec, with what repairs have put right since it left. What later files taught does not reach it."""
    assert file.read_spec and file.table_name
    stored = registry.mapping_history(db, file.table_name, file.partner, file.layout or "")
    left_in = commits.last_version_with(db, file.table_name, file.id)
    by_version = {left_in: (mapping := file.read_spec.mapping)}
    for version in registry.versions_after(db, file.table_name, left_in):
        repair = plans.get(db, version.plan_id).plan.repair
        place = next((place for place, each in enumerate(stored) if each.plan_id == version.plan_id), 0)
        before = stored[place - 1].mapping if place else mapping
        for change in version.schema.changes:
            if isinstance(change, RenameColumn):
                mapping, before = (each.renamed({change.name: change.new_name}) for each in (mapping, before))
        if repair is None:
            pass
        elif repair.kind == "retire":
            mapping = _without(mapping, repair.request["column"])
        elif repair.kind == "merge":
            mapping = mapping.renamed({repair.request["column"]: repair.request["into"]})
        elif repair.kind == "rollback" and repair.request["version"] in by_version:
            mapping = by_version[repair.request["version"]]
        elif repair.kind == "rollback" and place:
            mapping = _with_columns_of(mapping, mapping.following(before, stored[place].mapping))
        elif repair.is_correction and place:
            mapping = mapping.following(before, stored[place].mapping)
        by_version[version.number] = mapping
    answers = tuple(
        (asked, ADD_TO_EARLIER if ADD_ALL in answer else answer) for asked, answer in file.read_spec.answers
    )
    kept = {"answers": answers, "omissions": file.read_spec.omissions}
    return on_its_own(file.read_spec).replace(mapping=mapping, path=file.uri if mapping.uses_path else "", **kept)


def on_its_own(read_spec: ReadSpec) -> ReadSpec:
    """Without what was settled against other files, which may have come and gone by the time that it returns."""
    relative = {"previous_version", "corrects_previous", "keeps_previous_rows", "answers", "omissions", "covers"}
    return ReadSpec(**{name: value for name, value in read_spec if name not in relative})


def _without(mapping: Mapping, column: str) -> Mapping:
    entries = (
        Entry(source=e.source, column=None, derived=e.derived) if e.column == column else e for e in mapping.entries
    )
    return Mapping(entries=tuple(entries))


def _with_columns_of(own: Mapping, other: Mapping) -> Mapping:
    """A rollback also forgets answers, but this file's values are still written as they were."""
    theirs = {entry.key: entry for entry in other.entries}

    def moved(entry: Entry) -> Entry:
        new = theirs.get(entry.key, entry)
        return entry.replace(column=new.column) if entry.column and new.column else new

    return Mapping(entries=tuple(map(moved, own.entries)))
