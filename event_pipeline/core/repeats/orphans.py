"""When a file's rows leave the table, other files that counted on them must not be left with their rows nowhere."""

from collections.abc import Iterator, Sequence
from collections.abc import Mapping as Lookup
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from event_pipeline.convert.compare.hashed_rows import paired
from event_pipeline.core.modes import mode_of
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.earlier_specs import on_its_own
from event_pipeline.core.read.hashed_files import RowComparison
from event_pipeline.ledger import files, tables, transitions
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import Earlier, FileRecord, ReplanReason, State
from event_pipeline.plans.file_questions import about_lost_original
from event_pipeline.plans.mapping import Mapping
from event_pipeline.plans.omissions import Lines, Omission, lines_of
from event_pipeline.schema.types import TableTypes
from event_pipeline.settings import Settings


@dataclass(frozen=True)
class Leaver:
    file: FileRecord
    successor: FileRecord | None = None  # None: it is being unloaded

    @property
    def is_carried_on(self) -> bool:
        """A correction has each of its rows, as it was or put right."""
        return bool(self.successor and self.successor.read_spec and self.successor.read_spec.keeps_previous_rows)


def duplicates_of(db: sa.Connection, originals: Sequence[FileRecord]) -> list[tuple[FileRecord, FileRecord]]:
    """Each original with the latest copy of it under every other name."""
    by_id = {file.id: file for file in originals}
    copies = files.among(db, "covered_by", by_id, state=State.DUPLICATE)
    latest = {(copy.covered_by, copy.full_name): (by_id[copy.covered_by or 0], copy) for copy in copies}
    return [(original, copy) for original, copy in latest.values() if copy.full_name != original.full_name]


def reopening(copy: FileRecord, original: FileRecord, fate: str) -> dict[str, Any]:
    """What a duplicate whose original has gone is reopened with. A person says whether it loads."""
    question = about_lost_original(original.uri if original.partner == copy.partner else "another partner's file", fate)
    answers = {
        asked: answer for asked, answer in (copy.edits.answers if copy.edits else {}).items() if asked != "duplicate"
    }
    earlier = None
    read_on = original.earlier.read_spec if original.earlier else original.read_spec
    if read_on and original.partner == copy.partner:
        read_spec = on_its_own(read_on)
        is_alike = original.layout == copy.layout
        read_spec = read_spec if is_alike else read_spec.replace(mapping=Mapping(entries=()))
        is_exact = is_alike and original.content == copy.content and original.state is State.LOADED
        earlier = Earlier(read_spec=read_spec, is_exact=is_exact, plan_id=original.plan_id)
    return {
        "replan": ReplanReason(
            reason=f"the file that it repeated was {fate}", needs_person=True, questions=(question,)
        ),
        "earlier": earlier,
        "edits": copy.edits and copy.edits.replace(answers=answers),
    }


def duplicates_left(
    ledger: Ledger, settings: Settings, leavers: Sequence[Leaver]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """The changes to the records of their duplicates."""
    by_id = {leaver.file.id: leaver for leaver in leavers}
    with ledger.read() as db:
        pairs = duplicates_of(db, [leaver.file for leaver in leavers])
    for original, copy in pairs:
        successor = by_id[original.id].successor
        if successor is None:
            yield copy.id, transitions.REOPEN.changes(copy, **reopening(copy, original, "unloaded"))
        elif by_id[original.id].is_carried_on:
            yield copy.id, {"covered_by": successor.id}
        elif not _is_superseded(ledger, settings, copy, successor):
            yield copy.id, transitions.REOPEN.changes(copy, **reopening(copy, original, "replaced"))


def _is_superseded(ledger: Ledger, settings: Settings, copy: FileRecord, successor: FileRecord) -> bool:
    table = copy.table_name or ""
    return mode_of(settings, table)(ledger, table).supersedes(successor, copy)


def reinstated(
    pipeline: Pipeline, types: TableTypes, leavers: Sequence[Leaver], changed: Lookup[int, FileRecord]
) -> list[FileRecord]:
    """The files that left rows out for the leavers' sake, read so as to bring back those which no other file has.

    `changed` are loaded files to which the same commit gives new read specs.
    """
    gone = {leaver.file.id: leaver for leaver in leavers}
    if not gone:
        return []
    with pipeline.ledger.read() as db:
        table, partners = leavers[0].file.table_name, {leaver.file.partner for leaver in leavers}
        partial = files.find(
            db, tables.files.c.rows_omitted > 0, table_name=table, state=State.LOADED, partner=partners
        )
        known = {file.id: file for file in partial} | dict(changed)
        dependents = [f for f in known.values() if f.id not in gone and any(o.by in gone for o in _omissions(f))]
        beside = {
            omission.by for file in (*dependents, *(each.file for each in leavers)) for omission in _omissions(file)
        }
        around = {file.id: known.get(file.id, file) for file in files.among(db, "id", beside, state=State.LOADED)}
    around |= {file.id: file for file in (*dependents, *(each.successor for each in leavers if each.successor))}
    around = {file_id: known.get(file_id, file) for file_id, file in around.items() if file_id not in gone}
    comparison = RowComparison(pipeline, types)
    for file in sorted(dependents, key=lambda file: file.arrival):
        others = [other for other in around.values() if other.id != file.id and other.partner == file.partner]
        around[file.id] = _with_rows_back(comparison, file, gone, others)
    return [around[file.id] for file in dependents]


def _with_rows_back(
    comparison: RowComparison, file: FileRecord, gone: Lookup[int, Leaver], others: Sequence[FileRecord]
) -> FileRecord:
    assert file.read_spec
    kept, freed = list[Omission](), list[Omission]()
    for omission in file.read_spec.omissions:
        leaver = gone.get(omission.by)
        if leaver and leaver.successor and leaver.is_carried_on:
            kept.append(omission.replace(by=leaver.successor.id))
        else:
            (freed if leaver else kept).append(omission)
    file = file.replace(read_spec=file.read_spec.replace(omissions=tuple(kept)))
    return leaving_out(comparison, file, lines_of(tuple(freed)), others)


def leaving_out(comparison: RowComparison, file: FileRecord, lines: Lines, others: Sequence[FileRecord]) -> FileRecord:
    """The file, read so as to omit those of these lines for which one of the others stands."""
    assert file.read_spec
    kept, whole = list(file.read_spec.omissions), file.replace(read_spec=file.read_spec.replace(omissions=()))
    for other in others:
        matched_before = lines_of(tuple(omission for omission in kept if omission.by == other.id))
        if len(lines) and len(still := _stood_for(comparison, whole, other, lines, matched_before)):
            kept.append(Omission.of(other.id, still))
            lines = np.setdiff1d(lines, still)
    return file.replace(read_spec=file.read_spec.replace(omissions=tuple(kept)))


def _stood_for(
    comparison: RowComparison, file: FileRecord, other: FileRecord, lines: Lines, matched_before: Lines
) -> Lines:
    """Those of these lines that the other file has too, or whose period it has replaced."""
    assert other.read_spec
    if not (basis := comparison.basis(other, file)):
        return lines[:0]
    theirs = comparison.rows(other, basis).mended_like(comparison.mended(file, basis))
    own = comparison.rows(file, basis).mended_like(comparison.mended(other, basis))
    spoken_for = paired(theirs, own.where(np.isin(own.lines, matched_before)))[0]
    own = own.where(np.isin(own.lines, lines))
    is_stood_for = np.zeros(len(own), bool)
    is_stood_for[paired(theirs.where(np.setdiff1d(np.arange(len(theirs)), spoken_for)), own)[1]] = True
    if (period := other.read_spec.covers) and other.arrival > file.arrival:
        column = next((entry.column for entry in other.read_spec.mapping.entries if entry.key == period.key), None)
        if column in own.times:
            is_stood_for |= own.within(column, (period.first, period.last))
    return own.lines[is_stood_for]


def _omissions(file: FileRecord) -> tuple[Omission, ...]:
    return file.read_spec.omissions if file.read_spec else ()
