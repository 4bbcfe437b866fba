"""Pairs of columns of which each holds what the other used to."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from event_pipeline.drift.sample import Column, Sample, quantile

MIN_VALUES = 8
MIN_ORDERED_ROWS = 10
MIN_UNREPEATED = 30
_APART = 0.7
_CANDIDATES = 4  # tried for each clue, so that wide files cost no more for each column


def swapped_pairs(columns: Sequence[Column]) -> dict[Column, Column]:
    """The second of each pair, by its first."""
    judged = [column for column in columns if column.least_sample >= MIN_VALUES]
    places = {column: place for place, column in enumerate(judged)}
    pairs: dict[Column, Column] = {}
    taken: set[Column] = set()
    for pair in (*_exchanged([column for column in judged if _is_strange(column)]), *_reversed_datetimes(judged)):
        if taken.isdisjoint(pair):
            taken.update(pair)
            first, second = sorted(pair, key=places.__getitem__)
            pairs[first] = second
    return pairs


def _is_strange(column: Column) -> bool:
    now, before = column.now, column.before
    if now.family == before.family != "text":
        return _distance(now, before) >= _APART
    return _share_seen(now.counts, before.counts) <= 0.1


def _exchanged(strange: list[Column]) -> Iterator[tuple[Column, Column]]:
    if len(strange) < 2:
        return
    histories = _Histories(strange)
    for one in strange:
        for other in histories.near(one.now):
            # Labels that are constant in each file can trade values by chance.
            is_varied = len(one.now.counts) > 1 or len(other.now.counts) > 1
            if other is not one and is_varied and _belongs(one, other) and _belongs(other, one):
                yield one, other


class _Histories:
    """Finds the few columns whose earlier values the sample of one of them might continue."""

    def __init__(self, columns: list[Column]) -> None:
        self._by_family: dict[str, list[Column]] = defaultdict(list)
        self._by_clue: dict[str, list[Column]] = defaultdict(list)
        texts = [column.now for column in columns if column.now.family == "text"]
        sought = set[str]().union(*(sample.counts for sample in texts), *(sample.shapes for sample in texts))
        for column in columns:
            if column.before.family == "text":
                for clue in (*sought.intersection(column.before.counts), *sought.intersection(column.before.shapes)):
                    self._by_clue[clue].append(column)
            else:
                self._by_family[column.before.family].append(column)
        for family in self._by_family.values():
            family.sort(key=lambda column: column.before.median)

    def near(self, sample: Sample) -> list[Column]:
        if sample.family == "text":
            clues = (*sample.counts, *sample.shapes)
            votes = Counter(column for clue in clues for column in self._by_clue.get(clue, [])[:_CANDIDATES])
            return [column for column, _ in votes.most_common(_CANDIDATES)]
        family = self._by_family[sample.family]
        place = bisect_left(family, sample.median, key=lambda column: column.before.median)
        around = family[max(0, place - _CANDIDATES // 2) : place + _CANDIDATES // 2]
        return sorted(around, key=lambda column: abs(column.before.median - sample.median))


def _belongs(column: Column, other: Column) -> bool:
    """Whether the column's values, which are strange to its own history, are at home in the other's."""
    now, own, home = column.now, column.before, other.before
    if now.family != home.family:
        return False
    if own.family != now.family:
        return True
    if now.family == "text":
        # A few names, each seen once, may be one pool that both columns draw on in turn.
        is_settled = len(home.counts) <= len(home.values) / 2 or len(home.values) >= MIN_UNREPEATED
        if is_settled and _share_seen(now.counts, home.counts) >= 0.4:
            return True
        return _share_seen(now.shapes, home.shapes) >= 0.8 and _share_seen(now.shapes, own.shapes) <= 0.1
    if _distance(own, home) < _APART:
        return False
    if now.family == "datetime":  # they move on from file to file, so nearness is all that can be asked
        return abs(now.median - home.median) <= abs(own.median - home.median) / 3
    if own.last_place < 0 <= min(now.last_place, home.last_place) and now.is_running and now.median > home.median:
        return len(now.counts) == len(now.values)  # the next ids, where there were fractions
    # Small samples of one distribution differ by chance.
    return _distance(now, home) <= min(0.5, 0.2 + column.least_sample**-0.5)


def _reversed_datetimes(columns: list[Column]) -> Iterator[tuple[Column, Column]]:
    """A start and an end cover the same days, so only their order within each row tells them apart."""
    date_times = [column for column in columns if column.now.family == column.before.family == "datetime"]
    for one, other in pairwise(date_times):
        if (order := _row_order(one.before, other.before)) and _row_order(one.now, other.now) == -order:
            yield one, other


def _row_order(one: Sample, other: Sample) -> int:
    """1 if the first comes earlier in nearly every row, -1 if later, else 0. Only full columns sample the same rows."""
    is_full = one.sketch.filled == one.sketch.rows == other.sketch.filled == other.sketch.rows
    if not is_full or one.sketch.kind != other.sketch.kind or len(one.points) != len(other.points):
        return 0
    signs = Counter((a < b) - (a > b) for a, b in zip(one.points, other.points, strict=True))
    if min(len(one.counts), len(other.counts)) > 1:
        for sign in (1, -1):
            if signs[sign] >= MIN_ORDERED_ROWS and signs[-sign] <= 0.02 * signs[sign]:
                return sign
    return 0


def _distance(one: Sample, other: Sample) -> float:
    """The Kolmogorov-Smirnov distance, taken at a few points: 0 for one distribution, 1 for two that never meet."""
    a, b = one.ordered, other.ordered
    points = [quantile(side, share) for side in (a, b) for share in (0.05, 0.25, 0.5, 0.75, 0.95)]
    return max(abs(bisect_right(a, point) / len(a) - bisect_right(b, point) / len(b)) for point in points)


def _share_seen(counts: Counter[str], known: Counter[str]) -> float:
    return sum(counts[value] for value in counts.keys() & known.keys()) / counts.total()
