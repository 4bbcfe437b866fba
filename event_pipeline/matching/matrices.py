"""Arithmetic on matrices of headers by columns. A wide table has millions of pairs, so they come in blocks of rows."""

from collections.abc import Callable, Iterator, Sequence, Sized

import numpy as np

from event_pipeline.matching.embedding import Matrix

Features = dict[str, Matrix]
Measure = Callable[[slice], Matrix]  # gives these rows of a matrix

PAIRS_AT_ONCE = 2**17


def blocks(rows: int, width: int) -> Iterator[slice]:
    step = max(1, PAIRS_AT_ONCE // width)
    return (slice(start, min(rows, start + step)) for start in range(0, rows, step))


def by_group(reduction: np.ufunc, matrix: Matrix, groups: Sequence[Sized]) -> Matrix:
    """One column for each group of neighbouring columns. No group may be empty."""
    if len(groups) == matrix.shape[1]:
        return matrix
    return np.asarray(reduction.reduceat(matrix, np.cumsum([0, *map(len, groups[:-1])]), axis=1))


def probability(log_odds: Matrix) -> Matrix:
    return 1 / (1 + np.exp(-log_odds))
