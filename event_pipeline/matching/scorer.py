"""The fitted models, and the choice of pairs by their scores."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from event_pipeline.frozen import Frozen
from event_pipeline.matching.embedding import Embedder, Matrix
from event_pipeline.matching.word_lists import DATA

WEIGHTS_FILE = DATA / "weights.json"
BARRED = -30.0  # the score of a pair that may not be chosen
WEAKEST = -5.0  # a rival this poor is as good as none
WIDEST_MARGIN = 8.0
SIFTED_AT_ONCE = 512


class Linear(Frozen):
    bias: float
    weights: dict[str, float]

    def log_odds(self, features: Mapping[str, Matrix | float]) -> Matrix:
        return np.asarray(sum((weight * features[name] for name, weight in self.weights.items()), self.bias))


class Stages(Frozen):
    pair: Linear  # any header against any column
    choice: Linear  # whether a chosen pair is right, given its rivals
    presence: Linear  # whether the file has a header for a column that is left empty
    belonging: Linear  # whether the file is about what the table is
    most_in_conflict: float  # how often a likely pair is right although its names conflict


class Weights(Frozen):
    with_embeddings: Stages
    without_embeddings: Stages
    claim: float  # how often a column's name or alias means that column
    claim_in_doubt: float  # and how often it does when the values differ or there is a rival

    def of(self, embedder: Embedder | None) -> Stages:
        return self.with_embeddings if embedder else self.without_embeddings


@dataclass(frozen=True)
class Choice:
    row: int
    column: int
    score: float
    row_margin: float  # over the best column that this header could have had instead
    column_margin: float


@cache
def shipped_weights() -> Weights:
    return Weights.model_validate_json(WEIGHTS_FILE.read_bytes())


def assign(scores: Matrix, allowed: NDArray[np.bool_]) -> list[Choice]:
    """One to one, best pair first, so that no good pair is given up to make room for two poor ones."""
    free, choices = allowed & (scores > WEAKEST), []
    for row, column in _best_first(scores, free):
        free[row, column], score = False, float(scores[row, column])
        rivals = (float(scores[line][free[line]].max(initial=WEAKEST)) for line in (np.s_[row, :], np.s_[:, column]))
        choices.append(Choice(row, column, score, *(min(WIDEST_MARGIN, score - rival) for rival in rivals)))
        free[row], free[:, column] = False, False
    return choices


def _best_first(scores: Matrix, free: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    """The pairs that are still free when their turn comes."""
    order = np.flatnonzero(free).astype(np.min_scalar_type(free.size))
    costs = scores[free]
    order = order[np.argsort(np.negative(costs, out=costs), kind="stable")]
    for start in range(0, len(order), SIFTED_AT_ONCE):
        places = order[start : start + SIFTED_AT_ONCE]
        for place in places[free.take(places)].tolist():
            if free[pair := divmod(place, free.shape[1])]:
                yield pair
