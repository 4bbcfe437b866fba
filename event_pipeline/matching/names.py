"""What a column is called, and whether two names say the same thing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from event_pipeline.matching.lexicon import lexicon
from event_pipeline.matching.traits import Family
from event_pipeline.matching.words import Words, first_sentence, paraphrases, plain_words
from event_pipeline.schema.names import header_key

MAX_ALIASES = 12
NAME_WORDS = frozenset({"name", "title", "label"})
# Words that only repeat what the values show.
TYPE_WORDS: dict[Family, frozenset[str]] = {
    "text": frozenset({"name", "text"}),
    "number": frozenset({"amount", "value"}),
    "datetime": frozenset({"date", "time", "year"}),
    "clock": frozenset({"time"}),
    "flag": frozenset({"flag", "is"}),
}
ORDERING_WORDS = frozenset({"per", "to", "by", "vs", "over", "minus", "gt", "lt", "gte", "lte"})


@dataclass(frozen=True)
class Naming:
    wordings: tuple[Words, ...]  # the name first, then aliases, then what the description offers
    written: tuple[str, ...]  # the name and the aliases, as people wrote them
    described: Words = ()


@dataclass(frozen=True)
class Reading:
    """How a header's words stand to a column's."""

    verdict: Literal["same", "opposed", "narrower", "overlapping", "apart"]
    why: str
    extra: Words = ()  # what only the header says
    missing: Words = ()  # what only the column's name says


def spelling(header: str) -> str:
    """Equal for headers that differ only in case, spacing, _ - and /."""
    return header_key(header.replace("/", " ")) or header


def name_of(name: str, known: Collection[str], aliases: Sequence[str] = (), description: str = "") -> Naming:
    spelled = {plain_words(text, known) or (text,): text for text in reversed([name, *aliases[-MAX_ALIASES:]])}
    own = plain_words(name, known) or (name,)
    wordings = tuple(dict.fromkeys([own, *spelled, *paraphrases(own, description)]))
    written = tuple(spelled[words] for words in wordings if words in spelled)
    return Naming(wordings, written, plain_words(first_sentence(description)))


def read(header: Naming, column: Naming, family: Family | None) -> Reading:
    mine, name = header.wordings[0], column.wordings[0]
    if clash := opposed_words(mine, name):
        return Reading("opposed", f'"{clash[0]}" and "{clash[1]}" are opposed.')
    for position, theirs in enumerate(column.wordings):
        if _say_the_same(mine, theirs, family):
            if position < len(column.written):
                return Reading("same", f'The header says the same as "{column.written[position]}".')
            return Reading("same", f'The column\'s description also calls it "{" ".join(theirs)}".')
    # A bare time is when something starts. The description must bear that out.
    bare_time = family == "datetime" and set(mine) <= TYPE_WORDS["datetime"] & set(column.described)
    if bare_time and _core(name, family) == ("start",):
        return Reading("same", "The column's description uses the header's words.")
    if family is None or not TYPE_WORDS[family] & set(mine) & set(name):
        mine, name = _core(mine, family), _core(name, family)
    extra = tuple(word for word in mine if word not in name)
    missing = tuple(word for word in name if word not in mine)
    if len(extra) == len(mine):
        return Reading("apart", "The names share no word.", extra, missing)
    if extra and missing:
        why = f'The header says "{" ".join(extra)}" where the column says "{" ".join(missing)}".'
        return Reading("overlapping", why, extra, missing)
    if extra or missing:
        side = "header" if extra else "column"
        why = f'Only the {side} says "{" ".join(extra or missing)}", which may narrow it.'
        return Reading("narrower", why, extra, missing)
    return Reading("overlapping", "The names have the same words in another order.")


def opposed_words(mine: Words, theirs: Words) -> tuple[str, str] | None:
    sides = lexicon().sides
    for word in mine:
        for other in theirs:
            if word in sides and other in sides and word not in theirs and other not in mine:
                (line, side), (other_line, other_side) = sides[word], sides[other]
                if line == other_line and side != other_side:
                    return word, other
    return None


def shortens(short: str, long: str) -> bool:
    """Whether one word could be an abbreviation of the other."""
    if not 2 <= len(short) <= len(long) - 2 or not short.isalpha() or short[0] != long[0]:
        return False
    letters = iter(long)
    clipped = len(short) <= 3 or not set(short[1:]) & set("aeiou")
    return long.startswith(short) or (clipped and all(letter in letters for letter in short))


def is_form_of(word: str, other: str) -> bool:
    """An abbreviation, a word with the same stem, or one of the two that are run together in the other."""
    short, long = sorted((word, other), key=len)
    if not short.isalpha():
        return False
    return (
        long == f"{short}s"
        or shortens(short, long)
        or (len(short) > 3 and (short[:5] == long[:5] or long.endswith(short)))
    )


def narrows(word: str) -> bool:
    """Whether it picks out one of several. "in" mostly leads up to a unit."""
    return word != "in" and (word in lexicon().sides or word in lexicon().narrowing)


def gists(naming: Naming) -> set[Words]:
    """Shared by two names that have the same words."""
    return {tuple(sorted(_core(words, None))) for words in naming.wordings}


def is_code(word: str) -> bool:
    """A number, a symbol or a few letters, whose meaning no list or model can tell."""
    return not word.isalpha() or (word.isascii() and len(word) <= 3 and word not in lexicon().whole_words)


def _say_the_same(mine: Words, theirs: Words, family: Family | None) -> bool:
    if family == "datetime" and not _core(mine, family, bare=True) and not _core(theirs, family, bare=True):
        return True
    mine, theirs = _core(mine, family), _core(theirs, family)
    if mine == theirs:
        return True
    order_matters = ORDERING_WORDS.intersection(mine) or sum(map(is_code, mine)) > 1
    return not order_matters and sorted(mine) == sorted(theirs)


def _core(words: Words, family: Family | None, bare: bool = False) -> Words:
    """Without the words that only name the type, unless nothing else is left."""
    core = tuple(word for word in words if family is None or word not in TYPE_WORDS[family])
    if len(core) > 1 and core[-1] == "number":
        core = (*core[:-1], "id")
    return core if core or bare else words
