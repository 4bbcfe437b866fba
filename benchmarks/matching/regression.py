"""Logistic regression in which evidence for a match can never count against it, nor the other way round."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from event_pipeline.matching.embedding import Matrix
from event_pipeline.matching.scorer import Linear

PENALTY = 1.0  # on the square of each weight
# The features that only say what sort of pair it is, and the endings of those against a match. The rest are for it.
EITHER_WAY = re.compile("both_(numbers|text|dates)|ha(s|ve)_values|is_.*|.*_known|other_names|headers.*|columns")
AGAINST = re.compile(
    ".*(gap|unexplained|opposed|narrowed|one_sided|marked|differ|reordered|excluded|empty|misfit"
    "|date_for_text|passed_over|apart|siblings|unexpected|second_best|look_alikes)"
)


@dataclass(frozen=True)
class Observed:
    features: Mapping[str, Matrix]
    right: NDArray[np.bool_]
    scored: NDArray[np.bool_]
    say: float


def logistic(observed: Sequence[Observed]) -> Linear:
    names = list(observed[0].features)
    inputs = np.concatenate([np.stack([o.features[n][o.scored] for n in names], 1, dtype=np.float32) for o in observed])
    labels = np.concatenate([o.right[o.scored] for o in observed])
    say = np.concatenate([np.full(o.scored.sum(), o.say) for o in observed])
    # On a common scale, the search ends in far fewer steps.
    centre, spread = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 0.02)
    inputs = (inputs - centre) / spread

    def loss(scaled: Matrix) -> tuple[float, Matrix]:
        weights, log_odds = scaled[1:] / spread, inputs @ scaled[1:].astype(np.float32) + scaled[0]
        errors = say * (expit(log_odds) - labels)
        total = say @ (np.logaddexp(0, log_odds) - labels * log_odds) + PENALTY * weights @ weights / 2
        return total, np.append(errors.sum(), errors.astype(np.float32) @ inputs + PENALTY * weights / spread)

    bounds = [_bounds(name) for name in names]
    best = minimize(loss, np.zeros(len(names) + 1), jac=True, method="L-BFGS-B", bounds=[(None, None), *bounds]).x
    found = best[1:] / spread
    kept = {name: weight for name, weight in zip(names, found.round(3).tolist(), strict=True) if weight}
    return Linear(bias=round(float(best[0] - found @ centre), 3), weights=kept)


def _bounds(feature: str) -> tuple[float | None, float | None]:
    return (None, None) if EITHER_WAY.fullmatch(feature) else (None, 0) if AGAINST.fullmatch(feature) else (0, None)
