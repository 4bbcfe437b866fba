"""Tells rows that a file repeats from rows that only happen to equal earlier ones.

Real files have no key and hold equal rows, so the measure of chance is how often rows repeat within each file.
"""

import math
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from event_pipeline.convert.compare.hashed_rows import DAY, HashedRows, Numbers, paired
from event_pipeline.convert.compare.row_sampler import Hashes

# Evidence is in nats: 11.5 is odds of one in 100,000 under chance, and 7 is one in 1,000.
_CERTAIN, _LIKELY_BY_ORDER, _LIKELY_BY_DAYS = 11.5, 7.0, 3.0
_FEW_CERTAIN, _FEW_LIKELY, _FEW_EXPECTED = 0.002, 0.02, 0.1  # chances
_MOSTLY = 0.7
_FEWEST_ALIGNED, _ANCHOR_ROWS, _MAX_ANCHORS = 3, 8, 64
_MAX_COPIES = 200
_FEWEST_KEYED = 30  # among fewer rows, any column may happen to be unique


class Verdict(IntEnum):
    CHANCE = 0
    LIKELY = 1  # worth a question, and no ground for leaving rows out unasked
    CERTAIN = 2


@dataclass(frozen=True)
class Repeats:
    """The places of equal rows in the old and in the new."""

    old: Numbers
    new: Numbers
    verdict: Verdict
    column: str | None  # the one of dates or times along which the export rolls, if any
    is_aligned: bool = False  # the pairs are one run in the same order, and equal rows outside it are chance


def find_repeats(old: HashedRows, new: HashedRows, is_expected: bool = False) -> Repeats:
    """`is_expected` says that this file, or its partner's exports, are known to overlap others."""
    found = _judged(old, new, is_expected)
    if not len(found.new) or not (aligned := _aligned(old.hashes, new.hashes)):
        return found
    run, verdict = aligned
    # Where rows repeat within a file, one outside the run may equal another across the two.
    if _equal_pairs(old.hashes) or _equal_pairs(new.hashes):
        old, new = (each.where(np.delete(np.arange(len(each)), own)) for each, own in zip((old, new), run, strict=True))
        rest = _judged(old, new, False)
        if len(rest.new) < 2 or not (rest.verdict or _aligned(old.hashes, new.hashes)):
            return Repeats(run[0], run[1], max(verdict, found.verdict), found.column, is_aligned=True)
    return replace(found, verdict=max(verdict, found.verdict))


def _judged(old: HashedRows, new: HashedRows, is_expected: bool) -> Repeats:
    """Whatever the order of the rows."""
    in_old, in_new = paired(old, new)
    if not len(in_new):
        return Repeats(in_old, in_new, Verdict.CHANCE, None)
    column = _period_column(old, new, in_old)
    both = _on_common_days(old, new, column)
    evidence, (chance, at_most) = _evidence_of_counts(*both), _chance_of_so_many(old, new, column, in_new)
    # One delivery may end on the day that the next begins, but hardly shares several days and their rows with it.
    spans_days = column and (is_expected or len(np.unique(_days(both[1], column))) > 1)
    fills_days = spans_days and len(in_new) >= _MOSTLY * max(map(len, both)) and evidence >= _LIKELY_BY_DAYS
    if evidence >= _CERTAIN or at_most < _FEW_CERTAIN:
        return Repeats(in_old, in_new, Verdict.CERTAIN, column)
    is_likely = fills_days or chance < (_FEW_EXPECTED if is_expected else _FEW_LIKELY)
    return Repeats(in_old, in_new, Verdict.LIKELY if is_likely else Verdict.CHANCE, column)


def _period_column(old: HashedRows, new: HashedRows, in_old: Numbers) -> str | None:
    """That in whose span the new file repeats the old rows most fully. A date of birth spans them all."""

    def fullness(column: str) -> float:
        within = old.within(column, new.span(column))
        return float(within[in_old].sum() / max(within.sum(), 1))

    return max(filter(fullness, new.times), key=fullness, default=None)


def _on_common_days(old: HashedRows, new: HashedRows, column: str | None) -> tuple[HashedRows, HashedRows]:
    """Rows of other days could not be equal, so they say nothing about chance."""
    if column is None:
        return old, new
    days = _days(old, column), _days(new, column)
    return old.where(np.isin(days[0], days[1])), new.where(np.isin(days[1], days[0]))


def _days(rows: HashedRows, column: str | None) -> Numbers:
    return rows.times[column] // DAY if column else np.zeros(len(rows), np.int64)


def _evidence_of_counts(old: HashedRows, new: HashedRows) -> float:
    """By chance, the copies of a row fall on either side as coins do. Repeated rows fall evenly, far too often."""
    values, places = np.unique(np.concatenate([old.hashes, new.hashes]), return_inverse=True)
    in_old, in_new = (np.bincount(part, minlength=len(values)) for part in np.split(places, [len(old)]))
    copies, share = in_old + in_new, len(old) / len(places)
    totals, evens = np.bincount(copies), np.bincount(copies, weights=in_old == in_new)
    evidence = 0.0
    for count in (int(count) for count in np.flatnonzero(evens[:_MAX_COPIES])):
        expected = math.comb(count, count // 2) * max(share * (1 - share), 0.1) ** (count // 2)
        seen = evens[count] / totals[count]
        if seen > expected:
            uneven = (1 - seen) * math.log((1 - seen) / (1 - expected)) if seen < 1 else 0
            # Each number of copies is another try, and pays for it.
            evidence += max(totals[count] * (seen * math.log(seen / expected) + uneven) - math.log(count), 0)
    return evidence


def _chance_of_so_many(old: HashedRows, new: HashedRows, column: str | None, in_new: Numbers) -> tuple[float, float]:
    """For rows that are too few for counts to show: as far as can be told, and at most."""
    shared, pairs = len(in_new), len(old) * len(new)
    is_one_stretch = shared > 1 and 2 * shared > in_new.max() - in_new.min()
    is_much = 2 * shared >= min(map(len, _on_common_days(old, new, column)))
    has_key = _follows_a_key(old, new, shared)
    is_scattered = not (is_one_stretch or is_much or has_key)
    # Two rows of one day are as likely to be equal across the files as within them. Chance scatters its rows, so
    # scattered ones get the benefit of a few repeats that these files merely happen to lack.
    days = [_days(each, column).view(np.uint64) for each in (old, new)]
    seen = _equal_pairs(old.hashes) + _equal_pairs(new.hashes)
    reach = _equal_across(*days) / max(sum(map(_equal_pairs, days)), 1)
    by_repeats, at_most = (reach * (seen + math.sqrt(seen) + more) for more in (3 * is_scattered, 4 + math.sqrt(seen)))
    # Small files show no repeats of their own. Then it is as likely as the columns' values make it, each by itself.
    across = [_equal_across(old.cells[name], new.cells[name]) for name in old.cells.keys() & new.cells.keys()]
    by_columns = pairs * math.prod(count / pairs for count in across) if across else 0
    chance = _poisson_tail(shared, max(min(by_columns, at_most), by_repeats))
    return chance, chance if has_key and len(old) + len(new) >= _FEWEST_KEYED else _poisson_tail(shared, at_most)


def _follows_a_key(old: HashedRows, new: HashedRows, shared: int) -> bool:
    """Some column is unique in both, and wherever its values meet the whole rows are equal."""
    columns = (
        (old.cells[name][old.is_good], new.cells[name][new.is_good]) for name in old.cells.keys() & new.cells.keys()
    )
    return any(not _equal_pairs(a) and not _equal_pairs(b) and _equal_across(a, b) == shared for a, b in columns)


def _aligned(old: Hashes, new: Hashes) -> tuple[tuple[Numbers, Numbers], Verdict] | None:
    """A run in the same order that reaches an end of one or the other on both sides, as a window that rolls gives."""
    shifts = [*_places_of_start(new, old), *(-place for place in _places_of_start(old, new))]
    _, places, counts = np.unique(np.concatenate([old, new]), return_inverse=True, return_counts=True)
    surprise = np.log(len(places) / counts[places[len(old) :]])
    for shift in sorted(shifts, key=lambda shift: max(shift, 0) - min(len(new) + shift, len(old))):
        in_new = np.arange(max(-shift, 0), min(len(new), len(old) - shift))
        if len(in_new) >= _FEWEST_ALIGNED and np.array_equal(old[in_new + shift], new[in_new]):
            # In a sorted file a row is followed by its like, so only changes are evidence.
            changes = in_new[1:][new[in_new[1:]] != new[in_new[:-1]]]
            tries = 1 + abs(len(old) - len(new)) * (len(in_new) == min(len(old), len(new)) and shift != 0)
            evidence = surprise[in_new[0]] + surprise[changes].sum() - math.log(tries)
            if len(changes) and evidence >= _LIKELY_BY_ORDER:
                return (in_new + shift, in_new), Verdict.CERTAIN if evidence >= _CERTAIN else Verdict.LIKELY
    return None


def _places_of_start(sought: Hashes, among: Hashes) -> list[int]:
    """Where its first rows are, as far as the other reaches."""
    places = np.flatnonzero(among == sought[0])
    step = 1
    while step < len(sought) and (step < _ANCHOR_ROWS or (len(places) > _MAX_ANCHORS and step < _MAX_ANCHORS)):
        next_rows = among[np.minimum(places + step, len(among) - 1)]
        places = places[(places + step >= len(among)) | (next_rows == sought[step])]
        step += 1
    return places[:_MAX_ANCHORS].tolist()


def _equal_pairs(hashes: Hashes) -> int:
    counts = np.unique(hashes, return_counts=True)[1]
    return int((counts * (counts - 1) // 2).sum())


def _equal_across(one: Hashes, other: Hashes) -> int:
    return _equal_pairs(np.concatenate([one, other])) - _equal_pairs(one) - _equal_pairs(other)


def _poisson_tail(count: int, expected: float) -> float:
    """An upper bound on the chance of at least so many."""
    if count <= 2 * expected:
        return 1.0
    if not expected:
        return 0.0
    at_count = math.exp(count * math.log(expected) - expected - math.lgamma(count + 1))
    return at_count / (1 - expected / (count + 1))
