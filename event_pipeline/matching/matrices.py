"""Arithmetic on matrices of headers by columns."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized

import numpy as np

from event_pipeline.matching.embedding import Matrix

Features = dict[str, Matrix]


def by_group(reduction: np.ufunc, matrix: Matrix, groups: Sequence[Sized]) -> Matrix:
    """One column for each group of neighbouring columns. No group may be empty."""
    return np.asarray(reduction.reduceat(matrix, np.cumsum([0, *map(len, groups[:-1])]), axis=1))


def overlap(mine: Sequence[Mapping[str, float]], theirs: Sequence[Mapping[str, float]]) -> Matrix:
    sizes = np.add.outer([len(bag) for bag in mine], [len(bag) for bag in theirs])
    return 2 * shared(mine, theirs) / np.maximum(sizes, 1)


def shared(mine: Sequence[Mapping[str, float]], theirs: Sequence[Mapping[str, float]]) -> Matrix:
    """For each pair of bags, the sum over their common keys of the smaller weight."""
    common = np.zeros((len(mine), len(theirs)), dtype=np.float32)
    rows, columns = _by_key(mine), _by_key(theirs)
    for key in filter(columns.__contains__, rows):
        row, column = rows[key], columns[key]
        common[np.array(list(row))[:, None], list(column)] += np.minimum.outer(
            list(row.values()), list(column.values())
        )
    return common


def probability(log_odds: Matrix) -> Matrix:
    return 1 / (1 + np.exp(-log_odds))


def _by_key(bags: Iterable[Mapping[str, float]]) -> dict[Hashable, dict[int, float]]:
    holders: dict[Hashable, dict[int, float]] = defaultdict(dict)
    for position, bag in enumerate(bags):
        for key, weight in bag.items():
            holders[key][position] = weight
    return holders
