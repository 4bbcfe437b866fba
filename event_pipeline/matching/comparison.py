"""One file's headers set against one table's columns by the fitted model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from event_pipeline.matching.context import Context
from event_pipeline.matching.embedding import Embedder, Matrix
from event_pipeline.matching.features import Features, Side, measure, subject_likeness
from event_pipeline.matching.scorer import BARRED, Choice, Stages, assign, probability
from event_pipeline.matching.verdicts import Appraisal, Verdict, appraise, judge_chosen

SUGGEST_FROM = 0.33
MIN_MEAN_SCORE = -1.4  # log odds; look-alikes are chosen for want of rivals, not for their own merit
SAME_SUBJECT = 0.62
SAME_SUBJECT_BY_NAMES = 0.55  # with no values on one side, the cosines are lower
SAME_SUBJECT_IN_TEXT = 0.25
UNRELATED_NAMES = 0.2  # a cosine
MAX_LOOK_ALIKES = 8


@dataclass(frozen=True)
class Candidates:
    """The pairs chosen one to one, and what their confidence is worked out from."""

    choices: list[Choice]
    appraisals: list[Appraisal]
    features: Features


class Comparison:
    def __init__(self, headers: Sequence[Side], columns: Sequence[Side], embedder: Embedder | None) -> None:
        self._headers, self._columns, self.embedder = headers, columns, embedder
        self.features = measure(headers, columns, embedder)
        self.have_values = np.outer([h.traits.count > 0 for h in headers], [c.traits.count > 0 for c in columns])
        self._context = Context(headers, columns, embedder)

    def suggestions(self, stages: Stages, allowed: Matrix) -> Iterator[tuple[Choice, float, Verdict]]:
        """Each pair worth suggesting, with the chance that it is right."""
        found = self.candidates(stages, allowed)
        ceilings = np.where(found.features["names_conflict"], stages.most_in_conflict, 1)
        confidences = np.minimum(ceilings, probability(stages.choice.log_odds(found.features))).tolist()
        for choice, appraisal, confidence in zip(found.choices, found.appraisals, confidences, strict=True):
            if confidence >= SUGGEST_FROM:
                yield choice, confidence, judge_chosen(appraisal, choice, confidence)

    def candidates(self, stages: Stages, allowed: Matrix) -> Candidates:
        scores = self._scores(stages)
        choices = assign(np.where(allowed, scores, BARRED))
        places = [choice.row for choice in choices], [choice.column for choice in choices]
        meanings = self.features["meaning"][places].tolist() if self.embedder else [0.0] * len(choices)
        appraisals = [
            appraise(self._headers[choice.row], self._columns[choice.column], meaning, self._context)
            for choice, meaning in zip(choices, meanings, strict=True)
        ]
        agree = np.array([appraisal.names_agree for appraisal in appraisals], dtype=float)
        # Where many columns hold much the same values, as prices or scores do, values say little.
        alike = self.features["numbers_alike"] > 0.5
        look_alikes = alike.sum(axis=1)[places[0]] + alike.sum(axis=0)[places[1]] - 2 * alike[places]
        crowding = np.log1p(np.minimum(look_alikes, MAX_LOOK_ALIKES))
        conflict = np.array([appraisal.names_conflict for appraisal in appraisals], dtype=float)
        # Two columns of text with no word, meaning or value in common share only their looks.
        support = sum(self.features[name][places] for name in ("words_contained", "values_shared", "both_name_rows"))
        is_text = np.array([self._headers[row].traits.family == "text" for row in places[0]], dtype=bool)
        looks_only = is_text & (support == 0) & (np.array(meanings) < UNRELATED_NAMES)
        features = {
            "score": scores[places],
            "margin": np.array([min(choice.row_margin, choice.column_margin) for choice in choices]),
            "names_agree": agree,
            "names_conflict": (1 - agree) * conflict,
            "text_by_looks_only": (1 - agree) * looks_only,
            "look_alikes": (1 - agree) * crowding,
            "look_alikes_in_conflict": (1 - agree) * conflict * crowding,
        }
        return Candidates(choices, appraisals, features)

    def same_subject(self, stages: Stages, pairs: Sequence[tuple[int, int]]) -> bool:
        """Whether these matched pairs are more than columns that happen to look alike."""
        scores = self._scores(stages)
        on_merit = bool(np.mean([scores[pair] for pair in pairs]) >= MIN_MEAN_SCORE)
        if self.embedder is None:
            return on_merit
        likeness = subject_likeness(self._headers, self._columns, self.embedder)
        if not self.have_values.any():
            return likeness >= SAME_SUBJECT_BY_NAMES
        # Dates and coordinates look alike whatever the subject, so the text must have something in common too.
        mine, theirs = ([s for s in sides if s.traits.family == "text"] for sides in (self._headers, self._columns))
        text_agrees = not (mine and theirs) or subject_likeness(mine, theirs, self.embedder) >= SAME_SUBJECT_IN_TEXT
        return on_merit and likeness >= SAME_SUBJECT and text_agrees

    def _scores(self, stages: Stages) -> Matrix:
        with_values, by_names = stages.pair.log_odds(self.features), stages.names_only.log_odds(self.features)
        return np.where(self.have_values, with_values, by_names)
