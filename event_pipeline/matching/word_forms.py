"""Which words are forms of one another: abbreviations, other endings, and words run together."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from event_pipeline.matching.lexicon import Lexicon

FORM = 0.7  # what an abbreviation, initials or another ending is worth, where the word itself is worth 1
LIKENESS = 0.4  # and a word that only looks like it
STEM = 5  # letters
VOWELS = frozenset("aeiou")


def is_form_of(word: str, other: str) -> bool:
    """An abbreviation, a word with the same stem, or one of the two that are run together in the other."""
    short, long = (word, other) if len(word) <= len(other) else (other, word)
    if not short.isalpha():
        return False
    return (
        long == f"{short}s"
        or _shortens(short, long)
        or (len(short) > 3 and (short[:STEM] == long[:STEM] or long.endswith(short)))
    )


def forms_among(words: Collection[str], others: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each word with each of the others that it is a form of. Only likely pairs are tried."""
    yield from (pair for pair in _candidates(words, others) if len(pair[0]) <= len(pair[1]) and is_form_of(*pair))
    shorter = _candidates(others, words)
    yield from ((word, other) for other, word in shorter if len(other) < len(word) and is_form_of(word, other))


def worth_of_form(word: str, other: str, lexicon: Lexicon) -> float:
    """Two words that are both in common use are two words, and two that are both unknown may be codes."""
    short, long = (word, other) if len(word) <= len(other) else (other, word)
    common = lexicon.common_words
    if short in common and long == f"{short}s":
        return 1
    return FORM if long in lexicon.by_word and not (short in common and long in common) else LIKENESS


def _candidates(shorts: Collection[str], longs: Collection[str]) -> Iterator[tuple[str, str]]:
    """A short word starts as a long one does, ends as it does, or has some of its letters."""
    by_start, by_end, clipped = (defaultdict[str, list[str]](list) for _ in range(3))
    for short in filter(str.isalpha, shorts):
        by_start[short[:STEM]].append(short)
        by_end[short[-4:]].append(short)
        if short[1:] and _is_clipped(short):
            clipped[short[:2]].append(short)
    for long in longs:
        found = {short for size in range(1, STEM + 1) for short in by_start.get(long[:size], ())}
        found.update(filter(long.endswith, by_end.get(long[-4:], ())))
        found.update(short for letter in long[1:] for short in clipped.get(long[0] + letter, ()))
        yield from ((short, long) for short in sorted(found))


def _shortens(short: str, long: str) -> bool:
    if not 2 <= len(short) <= len(long) - 2 or short[0] != long[0]:
        return False
    letters = iter(long)
    return long.startswith(short) or (_is_clipped(short) and all(letter in letters for letter in short))


def _is_clipped(word: str) -> bool:
    return len(word) <= 3 or VOWELS.isdisjoint(word[1:])
