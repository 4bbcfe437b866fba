"""What each answer to an overlap leaves out, of the new file and of the earlier ones."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from event_pipeline.convert.compare.hashed_rows import DAY, HashedRows, Mask, Numbers
from event_pipeline.convert.compare.repeats import Repeats
from event_pipeline.core.read.hashed_files import Basis
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.omissions import Omission, Period
from event_pipeline.plans.overlaps import Replacement
from event_pipeline.schema.types import ColumnType

RecordOf = Callable[[int], FileRecord]


@dataclass(frozen=True)
class Match:
    """Earlier files that the new one overlaps, all compared on one basis."""

    basis: Basis
    old: HashedRows
    new: HashedRows
    repeats: Repeats


@dataclass(frozen=True)
class Effect:
    """The file with its new read spec, and the earlier files that give up rows with theirs."""

    file: FileRecord
    cut: Sequence[FileRecord] = ()


def adding_new(file: FileRecord, matches: Sequence[Match], record_of: RecordOf) -> Effect:
    changes = _Changes(file, record_of)
    for match in matches:
        changes.add(match, _mended_here(match))
    return changes.effect()


def replacing_period(
    file: FileRecord, matches: Sequence[Match], column: str, kind: ColumnType, record_of: RecordOf
) -> tuple[Effect, Replacement]:
    """An earlier arrival never replaces a later one, so against those it is this file's rows that stay out."""
    span = matches[0].new.span(column)
    assert file.read_spec and span
    changes, rows, lost, yielded, is_doubtful = _Changes(file, record_of), 0, 0, 0, False
    repeated_lines = np.concatenate([match.new.lines[match.repeats.new] for match in matches])
    for match in matches:
        old, new = match.old, match.new
        is_paired, is_fresh = _marked(old, match.repeats.old), ~np.isin(new.lines, repeated_lines)
        goes = old.within(column, span)
        # A row that was put right there is not given up for the same row, still bad.
        goes[match.repeats.old[~new.is_good[match.repeats.new]]] = False
        later = [file_id for file_id in np.unique(old.file_ids).tolist() if record_of(file_id).arrival > file.arrival]
        for file_id in later:
            goes &= old.file_ids != file_id
            covered = is_fresh & new.within(column, old.where(old.file_ids == file_id).span(column))
            changes.omit(file_id, new.lines[covered], is_changed=True)
            is_fresh, yielded = is_fresh & ~covered, yielded + int(covered.sum())
        for edge in set(span):
            # A window of so many rows starts in the middle of a day, and says nothing of that day's earlier rows.
            outside = goes & (old.times[column] == edge) & ~_between_pairs(old, is_paired)
            if not (is_fresh & (new.times[column] == edge)).any():
                goes &= ~outside
            elif outside.any() and (is_paired & (old.times[column] == edge)).any():
                is_doubtful |= outside.sum() > (is_fresh & (new.times[column] == edge)).sum()
        is_lost = goes & ~is_paired
        is_doubtful |= not np.isin(old.times[column][is_lost] // DAY, new.times[column] // DAY).all()
        changes.add(match, goes | _mended_here(match))
        rows, lost = rows + int(goes.sum()), lost + int(is_lost.sum())
    key = next(entry.key for entry in file.read_spec.mapping.entries if entry.column == column)
    first, last = (_spelled(when, kind) for when in span)
    replacement = Replacement(column, first, last, rows, lost, yielded, bool(is_doubtful))
    return changes.effect(covers=Period(key=key, first=span[0], last=span[1])), replacement


class _Changes:
    def __init__(self, file: FileRecord, record_of: RecordOf) -> None:
        self._file, self._record_of = file, record_of
        self._own: list[Omission] = []
        self._theirs: dict[int, list[Omission]] = defaultdict(list)

    def add(self, match: Match, goes: Mask) -> None:
        """These old rows go. Of each pair whose old row stays, the new one is left out."""
        old, is_lost = match.old, goes & ~_marked(match.old, match.repeats.old)
        for file_id in np.unique(old.file_ids[goes]).tolist():
            is_its = old.file_ids == file_id
            omission = Omission.of(self._file.id, old.lines[goes & is_its], bool((is_lost & is_its).any()))
            self._theirs[file_id].append(omission)
        stays = ~goes[match.repeats.old]
        owners, lines = old.file_ids[match.repeats.old[stays]], match.new.lines[match.repeats.new[stays]]
        for file_id in np.unique(owners).tolist():
            self.omit(file_id, lines[owners == file_id])

    def omit(self, by: int, lines: Numbers, is_changed: bool = False) -> None:
        if len(lines):
            self._own.append(Omission.of(by, lines, is_changed))

    def effect(self, covers: Period | None = None) -> Effect:
        file = _omitting(self._file, self._own)
        cut = [_omitting(self._record_of(file_id), omissions) for file_id, omissions in self._theirs.items()]
        return Effect(file.replace(read_spec=file.read_spec and file.read_spec.replace(covers=covers)), cut)


def _omitting(file: FileRecord, omissions: Sequence[Omission]) -> FileRecord:
    assert file.read_spec
    return file.replace(read_spec=file.read_spec.replace(omissions=(*file.read_spec.omissions, *omissions)))


def _mended_here(match: Match) -> Mask:
    """The old bad rows that the new file has with a fix, as one that is restored may."""
    return _marked(match.old, match.repeats.old[match.new.is_good[match.repeats.new]]) & ~match.old.is_good


def _between_pairs(old: HashedRows, is_paired: Mask) -> Mask:
    """The rows from the first to the last that each file has in common with the new one."""
    between = np.zeros(len(old), bool)
    for file_id in np.unique(old.file_ids[is_paired]):
        places = np.flatnonzero(is_paired & (old.file_ids == file_id))
        between[places[0] : places[-1] + 1] = True
    return between


def _marked(rows: HashedRows, places: Numbers) -> Mask:
    marks = np.zeros(len(rows), bool)
    marks[places] = True
    return marks


def _spelled(microseconds: int, kind: ColumnType) -> str:
    when = datetime(1970, 1, 1) + timedelta(microseconds=microseconds)
    return str(when.date()) if kind.kind == "date" else f"{when}{' UTC' * (kind.kind == 'timestamptz')}"
