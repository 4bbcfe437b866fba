"""Words that tell two names apart, however alike the rest is."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

from event_pipeline.matching.bags import Bag, Bags, bag_of
from event_pipeline.matching.embedding import Matrix
from event_pipeline.matching.matrices import Measure
from event_pipeline.matching.word_lists import word_lists
from event_pipeline.matching.words import Words, plain_words, tokens

ORDERING_WORDS = frozenset({"per", "to", "by", "vs", "over", "minus", "gt", "lt", "gte", "lte"})
MARKS = frozenset({"per", "percent", *ascii_lowercase})


def words_conflict(header: str, column: str) -> bool:
    """Whether the names have opposed words or units, or only one has a word that narrows it."""
    known = {*tokens(header), *tokens(column)}
    mine, theirs = (plain_words(name, known - set(tokens(name))) for name in (header, column))
    return bool(opposed_words(mine, theirs) or narrowing_words(mine, theirs) or other_unit(mine, theirs))


def opposed_words(mine: Words, theirs: Words) -> tuple[str, str] | None:
    sides = word_lists().sides
    for word in mine:
        for other in theirs:
            if word in sides and other in sides and word not in theirs and other not in mine:
                (line, side), (other_line, other_side) = sides[word], sides[other]
                if line == other_line and side != other_side:
                    return word, other
    return None


def narrowing_words(mine: Words, theirs: Words) -> list[str]:
    """Those that only one of the names has."""
    return [word for word in (*mine, *theirs) if word in word_lists().narrowing and (word in mine) != (word in theirs)]


def other_unit(mine: Words, theirs: Words) -> tuple[str, str] | None:
    """A unit of mine that they lack, and the one that they have in its place."""
    units = word_lists().units
    known = {units[word]: word for word in theirs if word in units}
    unknown = (word for word in mine if word in units and units[word] not in known)
    return next(((word, other) for word in unknown for at, other in known.items() if at[0] == units[word][0]), None)


def opposed(mine: Sequence[Words], theirs: Sequence[Words]) -> Measure:
    """1 where the names have `opposed_words`."""
    sides = word_lists().sides
    has = defaultdict[str, NDArray[np.bool_]](lambda: np.zeros(len(theirs), dtype=bool))
    for column, words in enumerate(theirs):
        for word in filter(sides.__contains__, words):
            has[word][column] = True
    by_line = defaultdict[int, list[str]](list)
    for word in has:
        by_line[sides[word][0]].append(word)

    def measure(rows: slice) -> Matrix:
        found = np.zeros((len(mine[rows]), len(theirs)), dtype=bool)
        for row, words in zip(found, mine[rows], strict=True):
            for word in filter(sides.__contains__, words):
                for other in by_line[sides[word][0]]:
                    if sides[other] != sides[word] and other not in words:
                        row |= has[other] & ~has[word]
        return found.astype(np.float32)

    return measure


def narrowed(mine: Sequence[Words], theirs: Sequence[Words]) -> Measure:
    return _unshared(mine, theirs, lambda word: word in word_lists().narrowing and word, np.logical_or)


def one_sided(mine: Sequence[Words], theirs: Sequence[Words]) -> Measure:
    """1 where only one name says which of two sides it means, as `start date` does and `date` does not."""
    sides = word_lists().sides
    return _unshared(mine, theirs, lambda word: word in sides and str(sides[word]), np.logical_or)


def marked(mine: Sequence[Words], theirs: Sequence[Words]) -> Measure:
    """1 where only one name has a number, a sign, a lone letter or `per`, any of which makes it another measure."""
    return _unshared(mine, theirs, lambda word: (not word.isalpha() or word in MARKS) and word, np.logical_or)


def codes_differ(mine: Sequence[Words], theirs: Sequence[Words]) -> Measure:
    """1 where each name has a code or a number that the other lacks."""
    return _unshared(mine, theirs, lambda word: is_code(word) and word, np.logical_and)


def reordered(mine: Sequence[Words], theirs: Sequence[Words]) -> Measure:
    """1 for the same words in another order, where order matters: `a per b`, or two codes."""

    def bags(names: Sequence[Words], arranged: Callable[[Words], Sequence[str]]) -> Iterator[Bag]:
        matters = (ORDERING_WORDS.intersection(words) or sum(map(is_code, words)) > 1 for words in names)
        return ({" ".join(arranged(w)): 1.0} if m else {} for w, m in zip(names, matters, strict=True))

    any_order, same_order = Bags(bags(mine, sorted), bags(theirs, sorted)), Bags(bags(mine, list), bags(theirs, list))
    return lambda rows: any_order.shared(rows) - same_order.shared(rows)


def is_code(word: str) -> bool:
    """A number, a symbol or a few letters, whose meaning no list or model can tell."""
    return not word.isalpha() or (word.isascii() and len(word) <= 3 and word not in word_lists().whole_words)


def _unshared(
    mine: Sequence[Words], theirs: Sequence[Words], mark: Callable[[str], str | bool], join: np.ufunc
) -> Measure:
    """Joins where I have a marked word that they lack, and where they have one that I lack."""
    here, there = ([bag_of(str(m) for m in map(mark, words) if m) for words in names] for names in (mine, theirs))
    bags = Bags(here, there)

    def measure(rows: slice) -> Matrix:
        common = bags.shared(rows)
        return np.asarray(join(common < bags.my_sizes[rows, None], common < bags.their_sizes), dtype=np.float32)

    return measure
