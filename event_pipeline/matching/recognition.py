"""What is known without a model: settled headers, names and aliases, and the pairs that are ruled out."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from event_pipeline.matching.columns import SourceColumn, TargetColumn
from event_pipeline.matching.evidence import difference
from event_pipeline.matching.names import spelling
from event_pipeline.matching.sides import Side
from event_pipeline.schema.names import column_name

HARDLY_FITS = 0.5  # a share of the values

Pair = tuple[int, int]  # the places of a header and a column


@dataclass(frozen=True)
class Claim:
    """A header is spelled as one of a column's names."""

    name: str
    is_own_name: bool
    is_disputed: bool  # a reviewer has refused the header a column that it has filled
    rivals: tuple[Pair, ...]  # the header's other claims, and other headers' equal claims to the column
    values_agree: bool

    @property
    def is_clear(self) -> bool:
        return self.values_agree and not self.is_disputed and not self.rivals


@dataclass(frozen=True)
class Recognised:
    settled: list[Pair]
    claims: dict[Pair, Claim]  # own names first
    allowed: NDArray[np.bool_]  # the pairs that are still open

    @property
    def is_complete(self) -> bool:
        """Whether every header is settled or has a clear claim, or no column is left."""
        # Two clear claims to one column are a name and an alias, and the alias then has no place yet.
        claimants = {column: row for (row, column), claim in self.claims.items() if claim.is_clear}
        is_placed = len(self.settled) + len(set(claimants.values())) == len(self.allowed)
        return is_placed or len(self.settled) == self.allowed.shape[1]


def recognise(
    sources: Sequence[SourceColumn],
    targets: Sequence[TargetColumn],
    headers: Sequence[Side],
    columns: Sequence[Side],
    settled: Mapping[str, str],
) -> Recognised:
    free = {target.name: column for column, target in enumerate(targets)}
    pairs = [(row, free.pop(name)) for row, s in enumerate(sources) if (name := settled.get(s.header)) in free and name]
    allowed = allowed_pairs(sources, targets)
    close(allowed, pairs)
    agreeing = cache(lambda pair: _values_agree(sources[pair[0]], targets[pair[1]], headers[pair[0]], columns[pair[1]]))
    allowed &= ~_passed_over_before(sources, targets, lambda pair: bool(allowed[pair] and agreeing(pair)))
    return Recognised(pairs, _claims(sources, targets, allowed, agreeing), allowed)


def close(allowed: NDArray[np.bool_], pairs: Sequence[Pair]) -> None:
    allowed[[row for row, _ in pairs]] = False
    allowed[:, [column for _, column in pairs]] = False


def allowed_pairs(sources: Sequence[SourceColumn], targets: Sequence[TargetColumn]) -> NDArray[np.bool_]:
    """By header, then column: those that no reviewer, no intent and no shape of the values rules out."""
    allowed = np.ones((len(sources), len(targets)), dtype=bool)
    places = {target.name: column for column, target in enumerate(targets)}
    refusing = defaultdict(list)
    for column, target in enumerate(targets):
        # A header that still fills the column for some partner is in dispute, and not refused.
        refused = set(map(spelling, target.refused)) - set(map(spelling, target.aliases))
        for key in refused.union(map(spelling, target.is_not)):
            refusing[key].append(column)
    for row, source in enumerate(sources):
        allowed[row, refusing[spelling(source.header)] + [places[name] for name in source.barred & places.keys()]] = 0
    return allowed


def _values_agree(source: SourceColumn, target: TargetColumn, header: Side, column: Side) -> bool:
    """Stray values are no reason to doubt a name: the plan asks what to do with them."""
    return source.misfits.get(target.name, 0) < HARDLY_FITS and not difference(header, column)


def _passed_over_before(
    sources: Sequence[SourceColumn], targets: Sequence[TargetColumn], could_fill: Callable[[Pair], bool]
) -> NDArray[np.bool_]:
    """A header that an approved layout has passed over for another is no rival of that one here either."""
    rows = {spelling(source.header): row for row, source in enumerate(sources)}
    passed_over = np.zeros((len(sources), len(targets)), dtype=bool)

    @lru_cache(maxsize=64)  # the columns of one layout have the same headers beside them
    def among(headers: frozenset[str]) -> NDArray[np.bool_]:
        found = np.zeros(len(sources), dtype=bool)
        found[[rows[each] for each in rows.keys() & headers]] = True
        return found

    for column, target in enumerate(targets):
        winners = target.preferred.keys() & rows.keys()
        for winner in (each for each in winners if could_fill((rows[each], column))):
            losers = among(target.preferred[winner]).copy()
            losers[[rows[each] for each in winners if winner in target.preferred[each]]] = False
            passed_over[:, column] |= losers
    return passed_over


def _claims(
    sources: Sequence[SourceColumn],
    targets: Sequence[TargetColumn],
    allowed: NDArray[np.bool_],
    agreeing: Callable[[Pair], bool],
) -> dict[Pair, Claim]:
    bearers: dict[str, dict[int, str]] = defaultdict(dict)
    for column, target in enumerate(targets):
        for key, name in target.names.items():
            bearers[key][column] = name
    # A column may also have the name which the header would be given.
    named = {target.name: {column: target.name} for column, target in enumerate(targets)}
    found = sorted(
        (name != targets[column].name, row, column, name)
        for row, source in enumerate(sources)
        for column, name in (bearers[spelling(source.header)] or named.get(column_name(source.header), {})).items()
        if allowed[row, column]
    )
    by_row, by_column = defaultdict(set), defaultdict(set)
    for is_alias, row, column, _ in (each for each in found if agreeing(each[1:3])):
        by_row[row].add((row, column))
        by_column[is_alias, column].add((row, column))
    claims = {}
    for is_alias, row, column, name in found:
        # One partner's refusal does not undo what the header means for another.
        header = sources[row].header
        disputed = any(targets[each].was_refused(header) for each in bearers[spelling(header)] if agreeing((row, each)))
        claims[row, column] = Claim(
            name=name,
            is_own_name=not is_alias,
            is_disputed=disputed,
            rivals=tuple((by_row[row] | by_column[is_alias, column]) - {(row, column)}),
            values_agree=agreeing((row, column)),
        )
    return claims
