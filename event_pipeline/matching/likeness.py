"""How alike names are in their words and letters."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from event_pipeline.matching.embedding import Matrix
from event_pipeline.matching.lexicon import Lexicon
from event_pipeline.matching.matrices import overlap
from event_pipeline.matching.usage import Usage
from event_pipeline.matching.words import Words

FORM = 0.7  # what an abbreviation, initials or another ending is worth, where the word itself is worth 1
LIKENESS = 0.4  # and a word that only looks like it
HARMLESS = 0.8
SWAP = 0.9  # and a word that the lexicon always takes for it


class Finds:
    """How well each word of my names is found in each of theirs."""

    def __init__(self, mine: Sequence[Words], theirs: Sequence[Words], usage: Usage, swaps: bool = True) -> None:
        self._usage = usage
        holders = _holders(theirs)
        by_edge: dict[str, list[str]] = defaultdict(list)  # a form of a word starts or ends as it does
        for word in holders:
            by_edge[word[:1]].append(word)
            by_edge[word[-4:]].append(word)
        abridged = _holders([(_initials(words),) for words in theirs])
        self._users = _holders(mine)
        self._lacking = np.ones((len(self._users), len(theirs)), dtype=np.float32)
        for row, word in zip(self._lacking, self._users, strict=True):
            forms = (other for other in by_edge[word[:1]] + by_edge[word[-4:]] if is_form_of(word, other))
            alike = {other: _worth_of_form(word, other, usage.lexicon) for other in forms}
            for other in usage.swaps(word).keys() & holders.keys() if swaps else ():
                alike[other] = max(alike.get(other, 0), SWAP * usage.swaps(word)[other])
            found = [(score, holders[other]) for other, score in alike.items()]
            for score, places in sorted([*found, (FORM, abridged.get(word, [])), (1, holders.get(word, []))]):
                if places:
                    row[places] = 1 - score
        self._as_initials = [holders.get(_initials(words)) for words in mine]

    def share_found(self) -> Matrix:
        """A rare word counts for more."""
        weights = self._weights(self._usage.lexicon.rarity)
        return 1 - self._missing(weights) / weights.sum(axis=1, keepdims=True)

    def words_missing(self) -> Matrix:
        """The words that are not found, but for those that hardly ever change what a name means."""
        return self._missing(self._weights(lambda word: self._usage.harmlessness(word) < HARMLESS))

    def _weights(self, weight: Callable[[str], float]) -> Matrix:
        weights = np.zeros((len(self._as_initials), len(self._users)), dtype=np.float32)
        for place, (word, users) in enumerate(self._users.items()):
            weights[users, place] = weight(word)
        return weights

    def _missing(self, weights: Matrix) -> Matrix:
        missing = weights @ self._lacking
        for row, places in zip(missing, self._as_initials, strict=True):
            if places:
                row[places] *= 1 - FORM
        return missing


def letters_shared(mine: Sequence[Words], theirs: Sequence[Words]) -> Matrix:
    return overlap(list(map(_trigrams, mine)), list(map(_trigrams, theirs)))


@lru_cache(maxsize=2**16)
def is_form_of(word: str, other: str) -> bool:
    """An abbreviation, a word with the same stem, or one of the two that are run together in the other."""
    short, long = (word, other) if len(word) <= len(other) else (other, word)
    if not short.isalpha():
        return False
    return (
        long == f"{short}s"
        or _shortens(short, long)
        or (len(short) > 3 and (short[:5] == long[:5] or long.endswith(short)))
    )


def _worth_of_form(word: str, other: str, lexicon: Lexicon) -> float:
    """Two words that are both in common use are two words, and two that are both unknown may be codes."""
    short, long = sorted((word, other), key=len)
    if long == f"{short}s" and short in lexicon.common_words:
        return 1
    return FORM if long in lexicon.by_word and not lexicon.common_words >= {short, long} else LIKENESS


def _shortens(short: str, long: str) -> bool:
    if not 2 <= len(short) <= len(long) - 2 or short[0] != long[0]:
        return False
    letters = iter(long)
    clipped = len(short) <= 3 or not set(short[1:]) & set("aeiou")
    return long.startswith(short) or (clipped and all(letter in letters for letter in short))


def _holders(names: Sequence[Words]) -> dict[str, list[int]]:
    holders: dict[str, list[int]] = {}
    for position, words in enumerate(names):
        for word in words:
            holders.setdefault(word, []).append(position)
    return holders


def _initials(words: Words) -> str:
    return "".join(word[:1] for word in words) if len(words) > 1 else " "


@lru_cache(maxsize=2**13)
def _trigrams(words: Words) -> dict[str, float]:
    return {f" {word} "[at : at + 3]: 1.0 for word in words for at in range(len(word))}
