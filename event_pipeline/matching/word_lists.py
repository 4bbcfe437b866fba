"""The general-language word lists under data/."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

DATA = Path(__file__).parent / "data"


@dataclass(frozen=True)
class WordLists:
    same: dict[str, tuple[str, ...]]  # a spelling, and the plain words it stands for
    sides: dict[str, tuple[int, int]]  # a word's line among the opposites, and its side of that line
    units: dict[str, tuple[int, int]]  # the same among the units
    narrowing: frozenset[str]
    whole_words: frozenset[str]  # those of the lists that are no abbreviations


@cache
def word_lists() -> WordLists:
    meanings = [line.split(":") for line in _lines("same.txt")]
    same = {spelling: tuple(meaning.split()) for meaning, spellings in meanings for spelling in spellings.split()}
    sides, units = _places("opposed.txt"), _places("units.txt")
    plain = {word for words in (*same.values(), sides) for word in words if len(word) > 2}
    narrowing = frozenset(" ".join(_lines("narrowing.txt")).split())
    return WordLists(same, sides, units, narrowing, frozenset({"id", *plain, *(w for w in same if len(w) > 3)}))


@cache
def signed_sides() -> list[list[str]]:
    return [line.split() for line in _lines("signed.txt")]


def _places(name: str) -> dict[str, tuple[int, int]]:
    return {
        word: (line_number, place)
        for line_number, line in enumerate(_lines(name))
        for place, words in enumerate(line.split())
        for word in words.split("/")
    }


def _lines(name: str) -> list[str]:
    lines = (DATA / name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]
