"""Finds the rows that a staged file repeats, and works out what each answer would leave out."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from collections.abc import Mapping as Lookup
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np

from event_pipeline.ledger import files, registry, row_samples
from event_pipeline.ledger.files import FileRecord, State
from event_pipeline.loading.hashed_rows import HashedRows, Numbers, joined, paired
from event_pipeline.loading.repeats import Repeats, find_repeats
from event_pipeline.loading.row_sampling import Probe, RowSampler
from event_pipeline.planning import overlaps
from event_pipeline.planning.omissions import Omission, Period
from event_pipeline.planning.overlaps import ADD_ALL, ADD_NEW, OverlapCounts, Replacement
from event_pipeline.planning.plan import Question
from event_pipeline.schema.types import ColumnType
from event_pipeline.workflow.opening import convert
from event_pipeline.workflow.other_engines import rows_taken_out
from event_pipeline.workflow.overlap_candidates import MAX_FILES, Candidates
from event_pipeline.workflow.pipeline import Pipeline
from event_pipeline.workflow.row_comparison import Basis, RowComparison

# Until an overlap is certain, no more is read than this, beside twice the new file's rows.
_SPARE_ROWS, _MAX_TRIED_FILES, _MAX_TRIED_ALONE = 50_000, 32, 4
_AFTER_ALL_OTHERS = 2**62


@dataclass(frozen=True)
class Resolution:
    """A question, or else the file on its new terms and the earlier files on theirs."""

    file: FileRecord
    cut: Sequence[FileRecord] = ()
    question: Question | None = None


@dataclass
class _Match:
    """Earlier files that the new one overlaps, all compared on one basis."""

    old: HashedRows
    new: HashedRows  # all its rows
    in_old: Numbers
    in_new: Numbers
    column: str | None


@dataclass
class _Omitted:
    """Lines by the file that stands for them."""

    lines: dict[int, list[Numbers]] = field(default_factory=lambda: defaultdict(list))

    def add(self, by: Numbers, lines: Numbers) -> None:
        for file_id in np.unique(by).tolist():
            self.lines[file_id].append(lines[by == file_id])

    def omissions(self) -> tuple[Omission, ...]:
        return tuple(Omission.of(by, np.concatenate(parts)) for by, parts in sorted(self.lines.items()))


class Overlaps:
    """For one commit, whose own files count as earlier ones once they are added."""

    def __init__(self, pipeline: Pipeline, table: str, types: Lookup[str, ColumnType]) -> None:
        self._pipeline, self._table, self._types = pipeline, table, types
        self._comparison = RowComparison(pipeline, types)
        self._candidates = cache(self._read_candidates)
        self._remembered = cache(self._read_remembered)
        self._records: dict[int, FileRecord] = {}

    def add(self, file: FileRecord, probe: Probe | None = None) -> None:
        """With its terms as this commit leaves them."""
        self._records[file.id] = file
        if probe and self._remembered(file.partner) != ADD_ALL:
            self._candidates(file.partner).add(file.id, probe.sample)

    def resolve(self, file: FileRecord, probe: Probe, leaving: Collection[int]) -> Resolution | None:
        """None where the file loads as it is."""
        assert file.terms
        answered, remembered = dict(file.terms.answers).get("overlap"), self._remembered(file.partner)
        if (answered or remembered or "").startswith(ADD_ALL) or not probe.sample.rows:
            return None
        candidates = self._candidates(file.partner)
        # A person who was shown the file of the same name has said that the two overlap.
        told = [file.terms.namesake] if answered and file.terms.namesake and file.terms.namesake not in leaving else []
        tried = _affordable(candidates.likely(file, probe, leaving), candidates, probe)
        if not told and not self._matches(file, tried, (), is_expected=bool(remembered)):
            return None
        wider = _affordable(candidates.possible(file, probe, leaving), candidates, probe, is_certain=True)
        matches = self._matches(file, [*told, *tried, *wider], told, True) or self._matches(file, tried, told, True)
        if not matches:
            return None
        replaced, cut, replacement = self._replacing_period(file, matches)
        sources = sorted({file_id for match in matches for file_id in match.old.file_ids[match.in_old].tolist()})
        counts = OverlapCounts(
            rows=file.rows_read,
            repeated=sum(len(match.in_new) for match in matches),
            files=tuple(self._record(file_id).uri for file_id in sources),
            replacement=replacement,
            is_thinned=bool(
                rows_taken_out(self._pipeline, [f for f in map(self._record, sources) if f.state is State.LOADED])
            ),
        )
        choice = overlaps.settle(counts, answered, remembered)
        if choice is None:
            return Resolution(file, question=overlaps.about_overlap(counts, self._table))
        return Resolution(_adding_new(file, matches)) if choice == ADD_NEW else Resolution(replaced, cut)

    def _matches(
        self, file: FileRecord, others: Iterable[int], told: Collection[int], is_expected: bool
    ) -> list[_Match]:
        alike: dict[Basis, list[FileRecord]] = defaultdict(list)
        for other in map(self._record, dict.fromkeys(others)):
            if basis := self._comparison.basis(other, file):
                alike[basis].append(other)
        matches, taken = [], np.empty(0, np.int64)
        for basis, group in alike.items():
            mended = {then: now for other in group for then, now in self._comparison.mended(other, basis).items()}
            new = self._comparison.rows(file, basis).mended_like(mended)
            own_fixes = self._comparison.mended(file, basis)
            olds = {other.id: self._comparison.rows(other, basis).mended_like(own_fixes) for other in group}
            if not (found := _overlapped(olds, new, told, is_expected)):
                continue
            old, repeats = found
            in_old, in_new = repeats.old, repeats.new
            if len(taken):
                free = np.flatnonzero(~np.isin(np.arange(len(new)), taken))
                in_old, among_free = paired(old, new.where(free))
                in_new = free[among_free]
            matches.append(_Match(old, new, in_old, in_new, repeats.column))
            taken = np.concatenate([taken, in_new])
        return matches if len(taken) else []

    def _replacing_period(
        self, file: FileRecord, matches: Sequence[_Match]
    ) -> tuple[FileRecord, list[FileRecord], Replacement | None]:
        """An earlier arrival never replaces a later one, so against those it is this file's rows that stay out."""
        assert file.terms
        column = matches[0].column
        span = matches[0].new.span(column) if column else None
        if not (column and span and all(column in match.old.times for match in matches)):
            return file, [], None
        own, cut, rows, lost = _Omitted(), [], 0, 0
        for match in matches:
            old, new = match.old, match.new
            goes = old.within(column, span)
            # A row that was put right here is not given up for the same row, still bad.
            goes[match.in_old[~new.is_good[match.in_new]]] = False
            stays_out = np.zeros(len(new), np.int64)
            for other in map(self._record, np.unique(old.file_ids).tolist()):
                assert other.terms
                is_its = old.file_ids == other.id
                if other.arrival > file.arrival:
                    goes &= ~is_its
                    stays_out[new.within(column, old.where(is_its).span(column))] = other.id
                elif (goes & is_its).any():
                    omissions = (*other.terms.omissions, Omission.of(file.id, old.lines[goes & is_its]))
                    cut.append(other.but(terms=other.terms.but(omissions=omissions)))
            stays = ~goes[match.in_old]
            stays_out[match.in_new[stays]] = old.file_ids[match.in_old[stays]]
            own.add(stays_out[stays_out > 0], new.lines[stays_out > 0])
            rows, lost = rows + int(goes.sum()), lost + int(goes.sum() - (~stays).sum())
        key = next(entry.key for entry in file.terms.mapping.entries if entry.column == column)
        terms = file.terms.but(omissions=own.omissions(), covers=Period(key=key, first=span[0], last=span[1]))
        first, last = (_spelled(moment, self._types[column]) for moment in span)
        return file.but(terms=terms), cut, Replacement(column, first, last, rows, lost)

    def _record(self, file_id: int) -> FileRecord:
        if file_id not in self._records:
            with self._pipeline.ledger.read() as db:
                [self._records[file_id]] = files.find(db, id=file_id)
        return self._records[file_id]

    def _read_candidates(self, partner: str) -> Candidates:
        with self._pipeline.ledger.read() as db:
            return Candidates(row_samples.latest(db, self._table, partner, MAX_FILES), self._record)

    def _read_remembered(self, partner: str) -> str | None:
        with self._pipeline.ledger.read() as db:
            return registry.answers_of(db, partner).get(overlaps.answer_key(self._table))


def foreseen(pipeline: Pipeline, file: FileRecord) -> Question | None:
    """What the load would ask of a released file that is not in the ledger."""
    assert file.terms
    table = pipeline.table_state(file.table_name or "")
    if pipeline.settings.table(table.name).mode != "auto" or not file.terms.mapping.columns <= table.types.keys():
        return None
    conversion, sampler = convert(pipeline, file, table.types), RowSampler(file.terms.mapping, table.types)
    for rows in conversion:
        sampler.add(rows)
    latest = file.but(id=_AFTER_ALL_OTHERS, parent_id=None, rows_read=conversion.read)
    leaving = [file.terms.namesake] if file.terms.corrects_namesake and file.terms.namesake else []
    found = Overlaps(pipeline, table.name, table.types).resolve(latest, sampler.finish(), leaving)
    return found.question if found else None


def _affordable(ids: Sequence[int], candidates: Candidates, probe: Probe, is_certain: bool = False) -> list[int]:
    """The first of them, whatever its size, and then as many as the new file's own size pays for."""
    chosen, rows = list[int](), 0
    budget = (8 if is_certain else 2) * (probe.sample.rows + _SPARE_ROWS)
    for file_id in ids if is_certain else ids[:_MAX_TRIED_FILES]:
        if not chosen or rows + candidates.rows_of(file_id) <= budget:
            chosen.append(file_id)
            rows += candidates.rows_of(file_id)
    return chosen


def _overlapped(
    olds: dict[int, HashedRows], new: HashedRows, told: Collection[int], is_expected: bool
) -> tuple[HashedRows, Repeats] | None:
    """The files that it overlaps, as one. Rows that equal another file's by chance are not among its repeats."""
    shared = {file_id: paired(old, new)[0] for file_id, old in olds.items()}
    if not (ids := sorted(file_id for file_id in olds if len(shared[file_id]))):
        return None
    # An export may put its newest rows last or first.
    for order in (ids, ids[::-1]) if len(ids) > 1 else (ids,):
        pool = joined([olds[file_id] for file_id in order])
        if (together := find_repeats(pool, new, is_expected)).is_aligned:
            return _only_those_in(pool, together)

    def is_mostly_repeated(file_id: int) -> bool:
        old, column = olds[file_id], together.column
        return 2 * len(shared[file_id]) >= (old.within(column, new.span(column)).sum() if column else len(old))

    members = {file_id for file_id in ids if file_id in told or (together.is_overlap and is_mostly_repeated(file_id))}
    rest = sorted(set(ids) - members, key=lambda file_id: (len(shared[file_id]), file_id), reverse=True)
    for file_id in rest if members else rest[:_MAX_TRIED_ALONE]:
        if (together if len(ids) == 1 else find_repeats(olds[file_id], new, is_expected or bool(members))).is_overlap:
            members.add(file_id)
    if not members:
        return (pool, together) if together.is_overlap else None
    pool = joined([olds[file_id] for file_id in sorted(members)])
    return pool, together if len(ids) == 1 else find_repeats(pool, new)


def _only_those_in(pool: HashedRows, run: Repeats) -> tuple[HashedRows, Repeats]:
    is_reached = np.isin(pool.file_ids, pool.file_ids[run.old])
    return pool.where(is_reached), replace(run, old=np.cumsum(is_reached)[run.old] - 1)


def _adding_new(file: FileRecord, matches: Sequence[_Match]) -> FileRecord:
    assert file.terms
    repeated = _Omitted()
    for match in matches:
        repeated.add(match.old.file_ids[match.in_old], match.new.lines[match.in_new])
    return file.but(terms=file.terms.but(omissions=repeated.omissions()))


def _spelled(microseconds: int, kind: ColumnType) -> str:
    moment = datetime(1970, 1, 1) + timedelta(microseconds=microseconds)
    return str(moment.date()) if kind.kind == "date" else f"{moment}{' UTC' * (kind.kind == 'timestamptz')}"
