"""Finds the rows that a staged file repeats, and asks or does what was answered."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from event_pipeline.convert.compare.hashed_rows import DAY, HashedRows, joined, paired
from event_pipeline.convert.compare.repeats import Repeats, Verdict, find_repeats
from event_pipeline.convert.compare.row_sampler import Probe, RowSampler
from event_pipeline.core.commit.other_engines import rows_taken_out
from event_pipeline.core.modes import mode_of
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.core.read.hashed_files import Basis, RowComparison
from event_pipeline.core.repeats.overlaps.candidates import MAX_FILES, Candidates
from event_pipeline.core.repeats.overlaps.effects import Effect, Match, adding_new, replacing_period
from event_pipeline.ledger import files, registry, row_samples
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.plans import overlaps
from event_pipeline.plans.overlaps import ADD_ALL, ADD_NEW, ADD_TO_EARLIER, OverlapCounts, Replacement
from event_pipeline.plans.plan import Question
from event_pipeline.schema.types import TableTypes

# Until an overlap is certain, no more is read than this, beside twice the new file's rows.
_SPARE_ROWS, _MAX_TRIED_FILES, _MAX_TRIED_ALONE = 50_000, 32, 4
_AFTER_ALL_OTHERS = 2**62

BasisOf = Callable[[FileRecord, FileRecord], Basis | None]


class Overlaps:
    """For one commit, whose own files count as earlier ones once they are added."""

    def __init__(self, pipeline: Pipeline, table: str, types: TableTypes) -> None:
        self._pipeline, self._table, self._types = pipeline, table, types
        self._comparison = RowComparison(pipeline, types)
        self._candidates = cache(self._read_candidates)
        self._remembered = cache(self._read_remembered)
        self._records: dict[int, FileRecord] = {}

    def add(self, file: FileRecord, probe: Probe | None = None) -> None:
        """With its read spec as this commit leaves them."""
        self._records[file.id] = file
        if probe and self._remembered(file.partner) != ADD_ALL:
            self._candidates(file.partner).add(file.id, probe.sample)

    def resolve(self, file: FileRecord, probe: Probe, leaving: Collection[int]) -> Effect | Question | None:
        """None where the file loads as it is."""
        assert file.read_spec
        answered, remembered = dict(file.read_spec.answers).get("overlap"), self._remembered(file.partner)
        if answered == ADD_TO_EARLIER:
            answered, leaving = None, {*leaving, *self._candidates(file.partner).before(file.id)}
        if (answered or remembered or "").startswith(ADD_ALL) or not probe.sample.rows:
            return None
        # A person who was shown the file of the same name has said that the two overlap.
        told = (
            [file.read_spec.previous_version]
            if answered and file.read_spec.previous_version and file.read_spec.previous_version not in leaving
            else []
        )
        if not (matches := self._search(file, probe, leaving, told, is_expected=bool(answered or remembered))):
            return None
        replaced, replacement = self._replacing_period(file, probe, matches, leaving)
        counts = self._counts(file, matches, replacement)
        choice = overlaps.settle(counts, answered, remembered)
        if choice is None:
            return overlaps.about_overlap(counts, self._table)
        return adding_new(file, matches, self._record) if choice == ADD_NEW else replaced

    def _search(
        self, file: FileRecord, probe: Probe, leaving: Collection[int], told: Sequence[int], is_expected: bool
    ) -> list[Match]:
        candidates = self._candidates(file.partner)
        tried = [*told, *_affordable(candidates.likely(file, probe, leaving), candidates, probe)]
        for basis_of in (self._comparison.basis, self._comparison.steady_basis):
            if first := self._matches(file, tried, basis_of, told, is_expected):
                wider = _affordable(candidates.possible(file, probe, leaving), candidates, probe, is_certain=True)
                return self._matches(file, [*tried, *wider], basis_of, told, True) or first
        return []

    def _matches(
        self, file: FileRecord, others: Iterable[int], basis_of: BasisOf, told: Collection[int], is_expected: bool
    ) -> list[Match]:
        alike: dict[Basis, list[FileRecord]] = defaultdict(list)
        for other in map(self._record, dict.fromkeys(others)):
            if basis := basis_of(other, file):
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
            if len(taken):
                free = np.flatnonzero(~np.isin(np.arange(len(new)), taken))
                in_old, among_free = paired(old, new.where(free))
                repeats = replace(repeats, old=in_old, new=free[among_free])
            matches.append(Match(basis, old, new, repeats))
            taken = np.concatenate([taken, repeats.new])
        return matches

    def _replacing_period(
        self, file: FileRecord, probe: Probe, matches: Sequence[Match], leaving: Collection[int]
    ) -> tuple[Effect | None, Replacement | None]:
        column = matches[0].repeats.column
        if not (column and all(column in match.old.times for match in matches)):
            return None, None
        restated = self._restated(file, probe, matches, column, leaving)
        first = replace(matches[0], old=joined([matches[0].old, *restated]))
        return replacing_period(file, [first, *matches[1:]], column, self._types[column], self._record)

    def _restated(
        self, file: FileRecord, probe: Probe, matches: Sequence[Match], column: str, leaving: Collection[int]
    ) -> list[HashedRows]:
        """Files of the period in which every row has changed. They are named like the others, and fill gaps in them.

        Those of another stream, such as another shop's, cover the same days again.
        """
        assert file.read_spec
        members = {file_id for match in matches for file_id in np.unique(match.old.file_ids).tolist()}
        names = {_without_digits(self._record(file_id)) for file_id in members}
        covered = np.unique(np.concatenate([match.old.times[column] for match in matches]) // DAY)
        key = next(entry.key for entry in file.read_spec.mapping.entries if entry.column == column)
        found, span = [], matches[0].new.span(column)
        for file_id in set(self._candidates(file.partner).in_span(key, probe)) - members - set(leaving):
            other, basis = self._record(file_id), matches[0].basis
            if (
                _without_digits(other) in names
                and other.read_spec
                and other.read_spec.mapping.columns >= set(basis.columns)
            ):
                rows = self._comparison.rows(other, replace(basis, unmapped=()))
                if len(rows) and not np.isin(rows.times[column][rows.within(column, span)] // DAY, covered).any():
                    found.append(rows)
        return found

    def _counts(self, file: FileRecord, matches: Sequence[Match], replacement: Replacement | None) -> OverlapCounts:
        assert file.read_spec
        first = matches[0]
        owners = (file_id for match in matches for file_id in match.old.file_ids[match.repeats.old].tolist())
        example = int(first.repeats.new.argmin())
        source = int(first.old.file_ids[first.repeats.old[example]])
        sources = [self._record(file_id) for file_id in dict.fromkeys([source, *sorted(set(owners))])]
        strict = self._comparison.basis(sources[0], file) or first.basis
        headers = {entry.key: entry.source for entry in file.read_spec.mapping.entries}
        ignored = [name for name in strict.columns if name not in first.basis.columns]
        ignored += [headers.get(key, key) for key in strict.unmapped if key not in first.basis.unmapped]
        return OverlapCounts(
            rows=file.rows_read - file.rows_omitted - file.rows_filtered,
            repeated=sum(len(match.repeats.new) for match in matches),
            files=tuple(each.uri for each in sources),
            example=(
                self._comparison.line_in_file(file, int(first.new.lines[first.repeats.new[example]])),
                self._comparison.line_in_file(sources[0], int(first.old.lines[first.repeats.old[example]])),
            ),
            changed=_changed_by_key(first, [n for n in first.basis.columns if self._types[n].kind in ("text", "long")]),
            replacement=replacement,
            is_certain=any(match.repeats.verdict is Verdict.CERTAIN for match in matches),
            is_thinned=bool(rows_taken_out(self._pipeline, [each for each in sources if each.state is State.LOADED])),
            ignored=tuple(ignored),
        )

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
    assert file.read_spec
    table = pipeline.table_state(file.table_name or "")
    if not (
        mode_of(pipeline.settings, table.name).compares_rows and file.read_spec.mapping.columns <= table.types.keys()
    ):
        return None
    conversion, sampler = convert(pipeline, file, table.types), RowSampler(file.read_spec.mapping, table.types)
    for rows in conversion:
        sampler.add(rows)
    latest = file.replace(id=_AFTER_ALL_OTHERS, parent_id=None, rows_read=conversion.read)
    leaving = (
        [file.read_spec.previous_version]
        if file.read_spec.corrects_previous and file.read_spec.previous_version
        else []
    )
    found = Overlaps(pipeline, table.name, table.types).resolve(latest, sampler.finish(), leaving)
    return found if isinstance(found, Question) else None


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

    members = {file_id for file_id in ids if file_id in told or (together.verdict and is_mostly_repeated(file_id))}
    rest = sorted(set(ids) - members, key=lambda file_id: (len(shared[file_id]), file_id), reverse=True)
    for file_id in rest if members else rest[:_MAX_TRIED_ALONE]:
        if (together if len(ids) == 1 else find_repeats(olds[file_id], new, is_expected or bool(members))).verdict:
            members.add(file_id)
    if not members:
        return (pool, together) if together.verdict else None
    pool = joined([olds[file_id] for file_id in sorted(members)])
    return pool, together if len(ids) == 1 else find_repeats(pool, new, is_expected)


def _only_those_in(pool: HashedRows, run: Repeats) -> tuple[HashedRows, Repeats]:
    is_reached = np.isin(pool.file_ids, pool.file_ids[run.old])
    return pool.where(is_reached), replace(run, old=np.cumsum(is_reached)[run.old] - 1)


def _changed_by_key(match: Match, columns: Sequence[str]) -> tuple[str, int] | None:
    """The first column that is unique in both, with how many of its values come again in rows that differ."""
    old, new = (each.where(each.is_good) for each in (match.old, match.new))
    for column in (name for name in columns if name in old.cells and name in new.cells):
        if all(len(np.unique(each.cells[column])) == len(each) for each in (old, new)):
            is_changed = np.isin(new.cells[column], old.cells[column]) & ~np.isin(new.hashes, old.hashes)
            count = int(is_changed.sum())
            return (column, count) if count else None
    return None


def _without_digits(file: FileRecord) -> str:
    return re.sub(r"\d+", "", file.uri)
