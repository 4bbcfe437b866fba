"""Chooses pairs by their scores, and works out the chances that the answers rest on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from event_pipeline.matching.comparison import Comparison
from event_pipeline.matching.embedding import Matrix
from event_pipeline.matching.evidence import difference
from event_pipeline.matching.matrices import Features, probability
from event_pipeline.matching.names import spelling
from event_pipeline.matching.recognition import Pair, Recognised, close
from event_pipeline.matching.scorer import BARRED, WIDEST_MARGIN, Choice, Stages, assign

SUGGEST_FROM, POSSIBLE_FROM = 0.3, 0.05
SUPPORT = ("header_contained", "like_one_name", "described_as_one_field")
SOME_SUPPORT, LIKELY_ANYWAY = 0.25, 0.8
LEAST_IF_CLAIMED = 1.0  # log odds
MAX_LOOK_ALIKES = 8
UNEXPLAINED = 0.35  # words; less than one that merely looks like another
LIKELY_SUBJECT = 0.8  # where the likeliest has 1
LISTED = 0.6  # as one field in the subject at hand, or in several others


@dataclass(frozen=True)
class Suggested:
    choice: Choice
    confidence: float


class Judgement:
    def __init__(self, comparison: Comparison, recognised: Recognised, stages: Stages) -> None:
        self.comparison, self.recognised, self._stages = comparison, recognised, stages
        self.scores = np.empty(recognised.allowed.shape)
        self._numbers_alike = np.empty(self.scores.shape, dtype=bool)
        for rows in comparison.blocks:
            self.scores[rows] = stages.pair.log_odds(comparison.features(rows))
            self._numbers_alike[rows] = comparison.features(rows)["numbers_alike"] > 0.5
        # Somebody has said that such a name means the column, however little else speaks for it.
        for pair in (pair for pair, claim in recognised.claims.items() if claim.is_clear):
            self.scores[pair] = max(self.scores[pair], LEAST_IF_CLAIMED)

    @cached_property
    def pinned(self) -> list[Pair]:
        """A header that is a column's own name stays with it, unless a header that names none is clearly meant."""
        named = [pair for pair, claim in self.recognised.claims.items() if claim.is_own_name]
        others = self.recognised.allowed.copy()
        others[[row for row, _ in named]] = False
        rivals = self.scores.max(axis=0, where=others, initial=BARRED)
        pairs, taken = dict[int, int](), set[int]()
        for row, column in sorted(named, key=lambda pair: -self.scores[pair]):
            if rivals[column] <= max(0, self.scores[row, column]) and row not in pairs and column not in taken:
                pairs[row] = column
                taken.add(column)
        return list(pairs.items())

    @cached_property
    def choices(self) -> list[Choice]:
        allowed = self.recognised.allowed.copy()
        close(allowed, self.pinned)
        return assign(self.scores, allowed)

    @property
    def places(self) -> tuple[list[int], list[int]]:
        """Of the choices in a matrix."""
        return [choice.row for choice in self.choices], [choice.column for choice in self.choices]

    @cached_property
    def choice_features(self) -> Features:
        """Of each choice."""
        comparison, choices, places = self.comparison, self.choices, self.places
        # Where many columns hold much the same values, as prices or scores do, values say little.
        alike = self._numbers_alike
        look_alikes = alike.sum(axis=1)[places[0]] + alike.sum(axis=0)[places[1]] - 2 * alike[places]
        # A rival that a better pair has taken still shows that the choice was open.
        best = np.maximum(self.scores.max(axis=1)[places[0]], self.scores.max(axis=0)[places[1]])
        found = probability(self.scores[places] + 1)
        return comparison.features_at(*places) | {
            "row_margin": np.array([choice.row_margin for choice in choices]),
            "column_margin": np.array([choice.column_margin for choice in choices]),
            "second_best": np.minimum(best - self.scores[places], WIDEST_MARGIN) / WIDEST_MARGIN,
            "look_alikes": np.log1p(np.minimum(look_alikes, MAX_LOOK_ALIKES)),
            "headers": np.full(len(choices), np.log(len(comparison.headers))),
            "columns": np.full(len(choices), np.log(len(comparison.columns))),
            "others_found": (found.sum() - found + len(self.recognised.settled + self.pinned)) / min(self.scores.shape),
            "same_subjects": np.full(len(choices), comparison.subjects.agreement),
            "values_differ": np.array(
                [float(bool(difference(comparison.headers[c.row], comparison.columns[c.column]))) for c in choices]
            ),
        }

    @cached_property
    def in_conflict(self) -> Matrix:
        """The lexicon may know better than a list that a word changes nothing."""
        found = self.choice_features
        by_words = np.maximum(found["narrowed"], found["codes_differ"]) * ~is_listed(found)
        told_apart = (found["told_apart"] > LIKELY_SUBJECT) & ~self._name_the_rows
        by_lexicon = ((found["known_as_siblings"] > LISTED) | told_apart) * (1 - found["same_words"])
        return np.max([found["opposed"], found["reordered"], found["marked"], by_words, by_lexicon], axis=0)

    @cached_property
    def _confidences(self) -> list[float]:
        if not self.choices:
            return []
        ceilings = np.where(self.in_conflict, self._stages.most_in_conflict, 1)
        found = self.choice_features
        chances = np.minimum(ceilings, probability(self._stages.choice.log_odds(found)))
        # Being the last one free is no reason, and with no values to compare it may be the only one.
        by_names = np.max([1 - found["unexplained"], *(found[name] for name in SUPPORT)], axis=0)
        is_baseless = (found["have_values"] == 0) & (by_names < SOME_SUPPORT) & (chances < LIKELY_ANYWAY)
        return list(map(float, np.where(is_baseless, 0, chances)))

    @property
    def suggestions(self) -> list[Suggested]:
        return [each for each in map(Suggested, self.choices, self._confidences) if each.confidence >= SUGGEST_FROM]

    @property
    def doubtful_pairs(self) -> int:
        """Those that are not suggested, though their values would fit."""
        fitting = compress(self._confidences, self.choice_features["misfit"] == 0)
        return sum(POSSIBLE_FROM <= confidence < SUGGEST_FROM for confidence in fitting)

    @cached_property
    def words_agree(self) -> set[Pair]:
        """The choices where every word of each name is accounted for. Look-alikes, the confident errors, fail this."""
        found = self.choice_features
        agree = (found["unexplained"] <= UNEXPLAINED) | is_listed(found) | self._name_the_rows
        return set(compress(zip(*self.places, strict=True), agree))

    @cached_property
    def _name_the_rows(self) -> NDArray[np.bool_]:
        """Of each choice. Beside a bare `name` for the rows, the other's words only say what the rows are."""
        headers, columns = self.comparison.headers, self.comparison.columns
        is_bare = [("name",) in (headers[c.row].naming.own, columns[c.column].naming.own) for c in self.choices]
        return np.logical_and(is_bare, self.choice_features["both_name_rows"] > 0)

    def presence_features(self, filled: Sequence[Pair]) -> Features:
        """Of each column, from the headers that fill nothing."""
        # What a reviewer decided for another partner's header does not show that this file lacks the column.
        left = np.ones_like(self.recognised.allowed)
        left[[row for row, _ in filled]] = False
        rows = defaultdict[str, list[int]](list)
        for row, source in enumerate(self.comparison.sources):
            rows[spelling(source.header)].append(row)
        for column, target in enumerate(self.comparison.targets):
            for name in target.is_not:
                left[rows[spelling(name)], column] = False
        parts = (np.where(left[rows], self.scores[rows], BARRED) for rows in self.comparison.blocks)
        any_left = np.logaddexp.reduce([np.logaddexp.reduce(part, axis=0) for part in parts], axis=0)
        targets, doubts = self.comparison.targets, [float(probability(-self.scores[pair])) for pair in filled]
        return {
            "best_left": np.clip(any_left, -12, 2),
            "headers_left": np.log1p(left.sum(axis=0)),
            # A file whose other headers were hard to place may well hide this one too.
            "others_unclear": np.full(len(targets), sum(doubts) / len(doubts) if doubts else 1),
            "required": np.array([float(target.required) for target in targets]),
            "has_values": np.array([float(side.traits.count > 0) for side in self.comparison.columns]),
        }

    def chances_of_presence(self, filled: Sequence[Pair]) -> Matrix:
        return probability(self._stages.presence.log_odds(self.presence_features(filled)))

    def belonging_features(self, confidences: Mapping[Pair, float]) -> dict[str, float]:
        comparison = self.comparison
        fewer = min(len(comparison.headers), len(comparison.columns))
        return comparison.likenesses | {
            "share": sum(confidences.values()) / fewer,
            "matches": float(np.log1p(sum(confidences.values()))),
            "mean_score": float(np.mean([np.clip(self.scores[pair], -5, 5) for pair in confidences] or [-5])),
        }

    def chance_of_belonging(self, confidences: Mapping[Pair, float]) -> float:
        return float(probability(self._stages.belonging.log_odds(self.belonging_features(confidences))))


def is_listed(features: Features) -> NDArray[np.bool_]:
    """Where the lexicon has both as spellings of one field, and never of two."""
    return (features["listed_as_one"] > LISTED) & (features["listed_apart"] == 0)
