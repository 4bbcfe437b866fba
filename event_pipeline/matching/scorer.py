"""The fitted model: logistic weights that score each pair, then judge the chosen pairs against their rivals."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from event_pipeline.frozen import Frozen
from event_pipeline.matching.embedding import Embedder, Matrix
from event_pipeline.matching.features import Features
from event_pipeline.matching.lexicon import DATA

WEIGHTS_FILE = DATA / "weights.json"
BARRED = -30.0  # the score of a pair that may not be chosen
WEAKEST = -5.0  # a rival this poor is as good as none
WIDEST_MARGIN = 6.0


class Linear(Frozen):
    bias: float
    weights: dict[str, float]

    def log_odds(self, features: Features) -> Matrix:
        return np.sum([weight * features[name] for name, weight in self.weights.items()], axis=0) + self.bias


class Stages(Frozen):
    pair: Linear
    names_only: Linear  # for a pair where either side has no values
    choice: Linear
    most_in_conflict: float  # how often a likely pair is right although its names conflict


class Weights(Frozen):
    with_embeddings: Stages
    without_embeddings: Stages
    identical: float  # how often a column's own name means that column
    identical_in_doubt: float  # and how often it does when the values differ or there is a rival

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


def assign(scores: Matrix) -> list[Choice]:
    """One to one, best pair first, so that no good pair is given up to make room for two poor ones."""
    free = scores.copy()
    choices = []
    candidates = np.argwhere(scores > WEAKEST)
    for row, column in candidates[np.argsort(-scores[scores > WEAKEST], kind="stable")].tolist():
        if (score := float(free[row, column])) == BARRED:
            continue
        free[row, column] = BARRED
        rivals = (max(WEAKEST, float(line.max())) for line in (free[row], free[:, column]))
        choices.append(Choice(row, column, score, *(min(WIDEST_MARGIN, score - rival) for rival in rivals)))
        free[row], free[:, column] = BARRED, BARRED
    return choices


def probability(log_odds: Matrix) -> Matrix:
    return 1 / (1 + np.exp(-log_odds))
