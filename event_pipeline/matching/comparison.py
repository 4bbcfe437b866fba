"""One file's headers set against one table's columns by the fitted model."""

from collections.abc import Iterator, Sequence

import numpy as np

from event_pipeline.matching.context import Context
from event_pipeline.matching.embedding import Embedder, Matrix
from event_pipeline.matching.features import Side, measure, subject_likeness
from event_pipeline.matching.scoring import BARRED, Choice, Weights, assign, choice_features, probability
from event_pipeline.matching.verdicts import Verdict, judge_chosen

SUGGEST_FROM = 0.3
LEAST_MEAN_SCORE = -1.2  # log odds; look-alikes are chosen for want of rivals, not for their own merit
SAME_SUBJECT = 0.62
SAME_SUBJECT_BY_NAMES = 0.55  # with no values on one side, the cosines are lower


class Comparison:
    def __init__(
        self, headers: Sequence[Side], columns: Sequence[Side], weights: Weights, embedder: Embedder | None
    ) -> None:
        self._headers, self._columns, self._embedder = headers, columns, embedder
        self._stages = weights.with_embeddings if embedder else weights.without_embeddings
        self._features = measure(headers, columns, embedder)
        self._have_values = np.outer([h.traits.count > 0 for h in headers], [c.traits.count > 0 for c in columns])
        self._scores = np.where(
            self._have_values,
            self._stages.pair.log_odds(self._features),
            self._stages.names_only.log_odds(self._features),
        )

    def suggestions(self, allowed: Matrix) -> Iterator[tuple[Choice, float, Verdict]]:
        """Each pair worth suggesting, with its confidence."""
        choices = assign(np.where(allowed, self._scores, BARRED))
        confidences = probability(self._stages.choice.log_odds(choice_features(choices, self._scores)))
        context = Context(self._headers, self._columns, self._embedder)
        for choice, confidence in zip(choices, confidences.tolist(), strict=True):
            if confidence >= SUGGEST_FROM:
                header, column = self._headers[choice.row], self._columns[choice.column]
                meaning = float(self._features["meaning"][choice.row, choice.column]) if self._embedder else 0.0
                yield choice, confidence, judge_chosen(header, column, meaning, choice, confidence, context)

    def same_subject(self, pairs: Sequence[tuple[int, int]]) -> bool:
        """Whether these matched pairs are more than columns that happen to look alike."""
        on_merit = bool(np.mean([self._scores[pair] for pair in pairs]) >= LEAST_MEAN_SCORE)
        if self._embedder is None:
            return on_merit
        likeness = subject_likeness(self._headers, self._columns, self._embedder)
        return on_merit and likeness >= SAME_SUBJECT if self._have_values.any() else likeness >= SAME_SUBJECT_BY_NAMES
