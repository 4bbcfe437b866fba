"""What the words of the names and descriptions say of each pair of a header and a column."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from event_pipeline.matching import conflicts
from event_pipeline.matching.embedding import Matrix
from event_pipeline.matching.likeness import Finds
from event_pipeline.matching.matrices import Features, by_group, shared
from event_pipeline.matching.names import Naming
from event_pipeline.matching.usage import Usage
from event_pipeline.matching.words import Words

NOTHING: Words = ("\0",)  # stands in an empty group, and is like no name
LONGEST_QUOTE = 5  # words


@dataclass(frozen=True)
class Context:
    """Words that narrow no name here."""

    topic: Words  # for what the rows are
    of_headers: Sequence[Words]  # those in the spellings of the field that each seems to be
    of_columns: Sequence[Words]


def name_features(headers: Sequence[Naming], columns: Sequence[Naming], context: Context, usage: Usage) -> Features:
    """A column is as like a header as the likest of its names is."""
    mine, groups = [naming.own for naming in headers], [naming.wordings for naming in columns]
    theirs = [words for group in groups for words in group]

    def best(matrix: Matrix) -> Matrix:
        return by_group(np.maximum, matrix, groups)

    found, contained = Finds(mine, theirs, usage).share_found(), Finds(theirs, mine, usage).share_found().T
    features = {
        "same_words": best(np.minimum(1, shared(_as_one(mine), _as_one(theirs)))),
        "words_shared": best(np.minimum(found, contained)),
        "header_contained": best(found),
        "column_contained": best(contained),
        "quoted": _quoted(mine, columns),
        "unexplained": _unexplained(mine, columns, context, usage),
        "reordered": best(conflicts.reordered(mine, theirs)),
    }
    features["like_excluded"] = np.maximum(0, _like_excluded(mine, columns, usage) - features["words_shared"])
    return features | _conflicts(mine, columns, 1 - features["same_words"])


def _conflicts(mine: Sequence[Words], columns: Sequence[Naming], unlike: Matrix) -> Features:
    """A description excuses a conflict only by giving the header's very words."""
    groups = [naming.wordings[: len(naming.written)] for naming in columns]
    theirs = [words for group in groups for words in group]

    def with_every_name(conflict: Callable[[Sequence[Words], Sequence[Words]], Matrix]) -> Matrix:
        return unlike * by_group(np.minimum, conflict(mine, theirs), groups)

    return {
        "opposed": unlike * conflicts.opposed(mine, [naming.own for naming in columns]),
        "narrowed": with_every_name(conflicts.narrowed),
        "one_sided": with_every_name(conflicts.one_sided),
        "marked": with_every_name(conflicts.marked),
        "codes_differ": with_every_name(conflicts.codes_differ),
    }


def _unexplained(mine: Sequence[Words], columns: Sequence[Naming], context: Context, usage: Usage) -> Matrix:
    """How many words of either name are accounted for by nothing that is known of the other."""
    groups = [naming.wordings for naming in columns]
    topic = context.topic + _everywhere(mine) + _everywhere([naming.own for naming in columns])
    here = [words + usual + topic for words, usual in zip(mine, context.of_headers, strict=True)]
    there = [
        sum(naming.wordings, naming.described) + usual + topic
        for naming, usual in zip(columns, context.of_columns, strict=True)
    ]
    of_columns = Finds([words for group in groups for words in group], here, usage).words_missing().T
    return np.minimum(2, Finds(mine, there, usage).words_missing() + by_group(np.minimum, of_columns, groups))


def _everywhere(names: Sequence[Words]) -> Words:
    """The words that so many of a table's names have that they tell none apart."""
    uses = Counter(word for words in names for word in set(words))
    return tuple(sorted(word for word, count in uses.items() if count >= max(3, len(names) / 3)))


def _as_one(names: Sequence[Words]) -> list[dict[str, float]]:
    """Whatever their order or spacing. A thing's number is its id."""
    plain = ((*words[:-1], "id") if words[1:] and words[-1] == "number" else words for words in names)
    return [{"".join(words): 1.0, " ".join(sorted(words)): 1.0} for words in plain]


def _quoted(mine: Sequence[Words], columns: Sequence[Naming]) -> Matrix:
    """1 where the description has a header of several words, word for word."""
    phrases = [
        {" ".join(words[at : at + size]): 1.0 for at in range(len(words)) for size in range(2, LONGEST_QUOTE + 1)}
        for words in (naming.described for naming in columns)
    ]
    return shared([{" ".join(words): 1.0} if words[1:] else {} for words in mine], phrases)


def _like_excluded(mine: Sequence[Words], columns: Sequence[Naming], usage: Usage) -> Matrix:
    groups = [naming.excluded or (NOTHING,) for naming in columns]
    places = {words: place for place, words in enumerate(dict.fromkeys(w for group in groups for w in group))}
    theirs = list(places)
    alike = np.minimum(Finds(mine, theirs, usage).share_found(), Finds(theirs, mine, usage).share_found().T)
    return np.stack([alike[:, [places[words] for words in group]].max(axis=1) for group in groups], axis=1)
