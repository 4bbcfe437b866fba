"""A snapshot replaces the last one only as a whole, and asks first if it is much smaller."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

import sqlalchemy as sa

from event_pipeline.ledger import files
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.plans import file_questions
from event_pipeline.plans.plan import Question

_USUAL_SHARE, _FEWEST_LOST_ROWS = 0.5, 5
_IN = (State.LOADED, State.REPLACED, State.DUPLICATE)
_WHY = {State.FAILED: "failed", State.REJECTED: "was rejected", State.UNLOADED: "was unloaded"}


def ready_together(db: sa.Connection, group: Sequence[FileRecord]) -> list[FileRecord]:
    """Of several snapshots only the last is written. One that may be held must not pass over those before it."""
    deliveries: dict[str, dict[int, list[FileRecord]]] = defaultdict(lambda: defaultdict(list))
    for file in sorted(group, key=lambda file: file.arrival):
        deliveries[file.partner][file.arrival].append(file)
    ready: list[FileRecord] = []
    for own in deliveries.values():
        size_before = None
        for members in own.values():
            size = sum(file.size for file in members)
            is_doubtful = size_before is not None and (size < 0.9 * size_before or _missing(db, members, members, ()))
            if is_doubtful:
                break
            ready, size_before = ready + members, size
    return sorted(ready, key=lambda file: file.id)


def objection(
    db: sa.Connection,
    members: Sequence[FileRecord],
    set_aside: Sequence[FileRecord],
    standing: Sequence[FileRecord],
    rows_after: int,
) -> Question | None:
    """`members` are those of the delivery that this commit has found in order, and `standing` what they replace."""
    first, rows_before = members[0], sum(file.rows_loaded for file in standing)
    answered = {asked for file in members if file.read_spec for asked, _ in file.read_spec.answers}
    table = first.table_name or ""
    if "incomplete" in answered or not rows_before:
        return None
    if missing := _missing(db, members, set_aside, standing):
        return file_questions.about_incomplete(first.arrival, missing, rows_before, table)
    has_shrunk = rows_after < _USUAL_SHARE * rows_before and rows_before - rows_after >= _FEWEST_LOST_ROWS
    gone = _vanished(db, first, standing) if rows_before - rows_after >= _FEWEST_LOST_ROWS else []
    if (has_shrunk or gone or not rows_after) and answered.isdisjoint(("shrink", "empty")):
        return file_questions.about_shrinking(first.arrival, rows_after, rows_before, table, gone)
    return None


def _vanished(db: sa.Connection, member: FileRecord, standing: Sequence[FileRecord]) -> list[str]:
    """The last snapshot's members that this one lacks, as it does a blank sheet. Changing names tell nothing."""
    siblings = files.find(db, origin=member.origin, parent_id=member.parent_id) if member.parent_id else [member]
    now, before = set(map(_name, siblings)), {_name(file): file.rows_loaded for file in standing}
    return sorted(name for name in before.keys() - now if before[name]) if now <= before.keys() else []


def _missing(
    db: sa.Connection, members: Sequence[FileRecord], changed: Iterable[FileRecord], standing: Sequence[FileRecord]
) -> list[str]:
    """A member that was no part of the last snapshot either, such as a note that never loads, is not missed."""
    first, in_hand, latest = members[0], {file.id for file in members}, {file.id: file for file in changed}
    if first.parent_id is None:
        return []
    before = {(file.origin, file.parent_id) for file in standing if file.parent_id}
    siblings_before = [each for origin, parent in before for each in files.find(db, origin=origin, parent_id=parent)]
    never_loaded = {
        _name(file) for file in siblings_before if file.state not in _IN or file.table_name != first.table_name
    }
    never_loaded -= set(map(_name, standing))
    siblings = (latest.get(file.id, file) for file in files.find(db, origin=first.origin, parent_id=first.parent_id))
    return [
        f"{_name(file)} {_WHY.get(file.state, 'waits')}"
        for file in siblings
        if file.id not in in_hand and file.state not in _IN and _name(file) not in never_loaded
        if file.table_name in (None, first.table_name) or not file.version
    ]


def _name(file: FileRecord) -> str:
    return "#".join(filter(None, (file.member and PurePosixPath(file.member).name, file.sheet)))
