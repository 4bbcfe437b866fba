"""How alike names are in their words and letters."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache

import numpy as np

from event_pipeline.matching.bags import Bag, Bags, bag_of
from event_pipeline.matching.embedding import Matrix
from event_pipeline.matching.matrices import Measure
from event_pipeline.matching.usage import Usage
from event_pipeline.matching.word_forms import FORM, forms_among, worth_of_form
from event_pipeline.matching.words import Words

SWAP = 0.9  # what a word that the lexicon always takes for another is worth, where the word itself is worth 1


class Finds:
    """How well the words of each sought name are found in each other name.

    The rows are the sought names, or the others if it is `turned`.
    """

    def __init__(
        self,
        sought: Sequence[Words],
        others: Sequence[Words],
        usage: Usage,
        weigh: Callable[[str], float],
        turned: bool = False,
        swaps: bool = True,
    ) -> None:
        weights = {word: weight for word in _vocabulary(sought) if (weight := weigh(word))}
        weighed = [{word: weights[word] for word in words if word in weights} for words in sought]
        step = -1 if turned else 1
        mine, theirs = (weighed, _found_in(others, weights, usage, swaps))[::step]
        self._found = Bags(mine, theirs, np.multiply)
        mine, theirs = (({_initials(words): 1.0} for words in sought), map(bag_of, others))[::step]
        self._as_initials = Bags(mine, theirs)
        totals = np.array([sum(bag.values()) for bag in weighed], dtype=float)
        by_sought = np.broadcast_to(totals[:, None], (len(sought), len(others)))
        self._totals = by_sought.T if turned else by_sought

    def missing(self, rows: slice) -> Matrix:
        """The weight of the words that are not found."""
        missing = self._totals[rows] - self._found.shared(rows)
        missing[self._as_initials.shared(rows) > 0] *= 1 - FORM
        return missing

    def share_found(self, rows: slice) -> Matrix:
        return (1 - self.missing(rows) / self._totals[rows]).astype(np.float32)


def containment(
    mine: Sequence[Words], theirs: Sequence[Words], usage: Usage, swaps_theirs: bool = True
) -> tuple[Measure, Measure]:
    """The share of my words that are in their name, and of theirs in mine. A rare word counts for more."""
    rarity = usage.lexicon.rarity
    contained = Finds(theirs, mine, usage, rarity, turned=True, swaps=swaps_theirs)
    return Finds(mine, theirs, usage, rarity).share_found, contained.share_found


def letters_shared(mine: Sequence[Words], theirs: Sequence[Words]) -> Measure:
    return Bags(map(_trigrams, mine), map(_trigrams, theirs)).overlap


def _found_in(names: Sequence[Words], sought: Collection[str], usage: Usage, swaps: bool) -> Iterator[Bag]:
    """For each name, the sought words that it has in some form, and what the best form is worth."""
    held = _vocabulary(names)
    stands_for: dict[str, dict[str, float]] = defaultdict(dict)
    for word, other in forms_among(sought, held):
        stands_for[other][word] = worth_of_form(word, other, usage.lexicon)
    for word in sought:
        for other, how_often in usage.swaps(word).items() if swaps else ():
            if other in held:
                stands_for[other][word] = max(stands_for[other].get(word, 0), SWAP * how_often)
        if word in held:
            stands_for[word][word] = 1
    for words in names:
        found = {initials: FORM} if (initials := _initials(words)) in sought else {}
        for forms in filter(None, map(stands_for.get, words)):
            found |= forms | {word: found[word] for word in found.keys() & forms.keys() if found[word] > forms[word]}
        yield found


def _vocabulary(names: Sequence[Words]) -> Collection[str]:
    return dict.fromkeys(word for words in names for word in words)


def _initials(words: Words) -> str:
    return "".join(word[:1] for word in words) if len(words) > 1 else " "


@lru_cache(maxsize=2**12)
def _trigrams(words: Words) -> Bag:
    return bag_of(f" {word} "[at : at + 3] for word in words for at in range(len(word)))
