"""The general-language word lists under data/."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

DATA = Path(__file__).parent / "data"


@dataclass(frozen=True)
class WordLists:
    same: dict[str, tuple[str, ...]]  # a spelling, and the plain words it stands for
    sides: dict[str, tuple[int, int]]  # a word's line among the opposites, and its side of that line
    narrowing: frozenset[str]
    whole_words: frozenset[str]  # those of the lists that are no abbreviations


@cache
def word_lists() -> WordLists:
    meanings = [line.split(":") for line in _lines("same.txt")]
    same = {spelling: tuple(meaning.split()) for meaning, spellings in meanings for spelling in spellings.split()}
    sides = {
        word: (line_number, side_number)
        for line_number, line in enumerate(_lines("opposed.txt"))
        for side_number, side in enumerate(line.split())
        for word in side.split("/")
    }
    plain = {word for words in (*same.values(), sides) for word in words if len(word) > 2}
    narrowing = frozenset(" ".join(_lines("narrowing.txt")).split())
    return WordLists(same, sides, narrowing, frozenset({"id", *plain, *(word for word in same if len(word) > 3)}))


@cache
def signed_sides() -> list[list[str]]:
    return [line.split() for line in _lines("signed.txt")]


def _lines(name: str) -> list[str]:
    lines = (DATA / name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]
