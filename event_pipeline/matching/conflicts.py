"""Words that tell two names apart, however alike the rest is."""

from collections.abc import Callable, Sequence
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

from event_pipeline.matching.embedding import Matrix
from event_pipeline.matching.matrices import shared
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


def opposed(mine: Sequence[Words], theirs: Sequence[Words]) -> Matrix:
    found = np.zeros((len(mine), len(theirs)))
    sides = word_lists().sides.keys()
    sided = [(column, words) for column, words in enumerate(theirs) if not sides.isdisjoint(words)]
    for row, words in enumerate(mine):
        if not sides.isdisjoint(words):
            found[row, [column for column, other in sided if opposed_words(words, other)]] = 1
    return found


def narrowed(mine: Sequence[Words], theirs: Sequence[Words]) -> Matrix:
    return 1.0 * np.logical_or(*_unshared(mine, theirs, lambda word: word in word_lists().narrowing and word))


def one_sided(mine: Sequence[Words], theirs: Sequence[Words]) -> Matrix:
    """1 where only one name says which of two sides it means, as `start date` does and `date` does not."""
    sides = word_lists().sides
    return 1.0 * np.logical_or(*_unshared(mine, theirs, lambda word: word in sides and str(sides[word])))


def marked(mine: Sequence[Words], theirs: Sequence[Words]) -> Matrix:
    """1 where only one name has a number, a sign, a lone letter or `per`, any of which makes it another measure."""
    marks = _unshared(mine, theirs, lambda word: (not word.isalpha() or word in MARKS) and word)
    return 1.0 * np.logical_or(*marks)


def codes_differ(mine: Sequence[Words], theirs: Sequence[Words]) -> Matrix:
    """1 where each name has a code or a number that the other lacks."""
    return 1.0 * np.logical_and(*_unshared(mine, theirs, lambda word: is_code(word) and word))


def reordered(mine: Sequence[Words], theirs: Sequence[Words]) -> Matrix:
    """1 for the same words in another order, where order matters: `a per b`, or two codes."""

    def bags(names: Sequence[Words], arranged: Callable[[Words], Sequence[str]]) -> list[dict[str, float]]:
        matters = (ORDERING_WORDS.intersection(words) or sum(map(is_code, words)) > 1 for words in names)
        return [{" ".join(arranged(w)): 1.0} if m else {} for w, m in zip(names, matters, strict=True)]

    return shared(bags(mine, sorted), bags(theirs, sorted)) - shared(bags(mine, list), bags(theirs, list))


def is_code(word: str) -> bool:
    """A number, a symbol or a few letters, whose meaning no list or model can tell."""
    return not word.isalpha() or (word.isascii() and len(word) <= 3 and word not in word_lists().whole_words)


def _unshared(
    mine: Sequence[Words], theirs: Sequence[Words], mark: Callable[[str], str | bool]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Where I have a marked word that they lack, and where they have one that I lack."""
    bags = [[{str(m): 1.0 for m in map(mark, words) if m} for words in names] for names in (mine, theirs)]
    common = shared(bags[0], bags[1])
    sizes = [np.array([len(bag) for bag in side]) for side in bags]
    return common < sizes[0][:, None], common < sizes[1][None, :]
