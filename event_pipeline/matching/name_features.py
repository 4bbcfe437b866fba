"""What the words of the names and descriptions say of each pair of a header and a column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from event_pipeline.matching import conflicts
from event_pipeline.matching.bags import Bag, Bags, bag_of
from event_pipeline.matching.embedding import Matrix
from event_pipeline.matching.likeness import Finds, containment
from event_pipeline.matching.matrices import Features, Measure, by_group
from event_pipeline.matching.names import Naming
from event_pipeline.matching.usage import Usage
from event_pipeline.matching.words import Words

NOTHING: Words = ("\0",)  # stands in an empty group, and is like no name
LONGEST_QUOTE = 5  # words
HARMLESS = 0.8


@dataclass(frozen=True)
class Context:
    """Words that narrow no name here."""

    topic: Words  # for what the rows are
    of_headers: Sequence[Words]  # those in the spellings of the field that each seems to be
    of_columns: Sequence[Words]


class NameFeatures:
    """A column is as like a header as the likest of its names is."""

    def __init__(self, headers: Sequence[Naming], columns: Sequence[Naming], context: Context, usage: Usage) -> None:
        mine, self._wordings = [naming.own for naming in headers], [naming.wordings for naming in columns]
        theirs = [words for group in self._wordings for words in group]
        self._found, self._contained = containment(mine, theirs, usage)
        self._same_words = Bags(map(_as_one, mine), map(_as_one, theirs)).shared
        self._quoted = _quoted(mine, columns)
        self._unexplained = _unexplained(mine, columns, context, usage)
        self._reordered = conflicts.reordered(mine, theirs)
        self._like_excluded = _like_excluded(mine, columns, usage)
        self._opposed = conflicts.opposed(mine, [naming.own for naming in columns])
        self._written = [naming.wordings[: len(naming.written)] for naming in columns]
        written = [words for group in self._written for words in group]
        self._conflicts = {
            "narrowed": conflicts.narrowed(mine, written),
            "one_sided": conflicts.one_sided(mine, written),
            "marked": conflicts.marked(mine, written),
            "codes_differ": conflicts.codes_differ(mine, written),
        }

    def of(self, rows: slice) -> Features:
        found, contained = self._found(rows), self._contained(rows)
        features = {
            "same_words": self._best(np.minimum(1, self._same_words(rows))),
            "words_shared": self._best(np.minimum(found, contained)),
            "header_contained": self._best(found),
            "column_contained": self._best(contained),
            "quoted": self._quoted(rows),
            "unexplained": self._unexplained(rows),
            "reordered": self._best(self._reordered(rows)),
        }
        features["like_excluded"] = np.maximum(0, self._like_excluded(rows) - features["words_shared"])
        # A description excuses a conflict only by giving the header's very words.
        unlike = 1 - features["same_words"]
        features["opposed"] = unlike * self._opposed(rows)
        for name, conflict in self._conflicts.items():
            features[name] = unlike * by_group(np.minimum, conflict(rows), self._written)
        return features

    def _best(self, matrix: Matrix) -> Matrix:
        return by_group(np.maximum, matrix, self._wordings)


def _unexplained(mine: Sequence[Words], columns: Sequence[Naming], context: Context, usage: Usage) -> Measure:
    """How many words of either name are accounted for by nothing that is known of the other."""
    groups = [naming.wordings for naming in columns]
    topic = context.topic + _everywhere(mine) + _everywhere([naming.own for naming in columns])
    here = [words + usual + topic for words, usual in zip(mine, context.of_headers, strict=True)]
    there = [
        sum(naming.wordings, naming.described) + usual + topic
        for naming, usual in zip(columns, context.of_columns, strict=True)
    ]

    def may_change_meaning(word: str) -> float:
        return usage.harmlessness(word) < HARMLESS

    of_headers = Finds(mine, there, usage, may_change_meaning)
    of_columns = Finds([words for group in groups for words in group], here, usage, may_change_meaning, turned=True)
    return lambda rows: np.minimum(2, of_headers.missing(rows) + by_group(np.minimum, of_columns.missing(rows), groups))


def _everywhere(names: Sequence[Words]) -> Words:
    """The words that so many of a table's names have that they tell none apart."""
    uses = Counter(word for words in names for word in set(words))
    return tuple(sorted(word for word, count in uses.items() if count >= max(3, len(names) / 3)))


def _as_one(name: Words) -> Bag:
    """Whatever their order or spacing. A thing's number is its id."""
    words = (*name[:-1], "id") if name[1:] and name[-1] == "number" else name
    return bag_of(["".join(words), " ".join(sorted(words))])


def _quoted(mine: Sequence[Words], columns: Sequence[Naming]) -> Measure:
    """1 where the description has a header of several words, word for word."""
    phrases = (
        bag_of(" ".join(words[at : at + size]) for at in range(len(words)) for size in range(2, LONGEST_QUOTE + 1))
        for words in (naming.described for naming in columns)
    )
    return Bags(({" ".join(words): 1.0} if words[1:] else {} for words in mine), phrases).shared


def _like_excluded(mine: Sequence[Words], columns: Sequence[Naming], usage: Usage) -> Measure:
    """Many columns exclude the same names, so each name and each group of them is compared once."""
    groups: dict[Sequence[Words], int] = {}
    group_of_column = [groups.setdefault(naming.excluded or (NOTHING,), len(groups)) for naming in columns]
    names: dict[Words, int] = {}
    members = [[names.setdefault(words, len(names)) for words in group] for group in groups]
    found, contained = containment(mine, list(names), usage)

    def measure(rows: slice) -> Matrix:
        alike = np.minimum(found(rows), contained(rows))
        return np.stack([alike[:, group].max(axis=1) for group in members], axis=1)[:, group_of_column]

    return measure
