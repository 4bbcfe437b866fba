"""Cuts text into passages that fit an embedding model's window. No model is asked, so a file always cuts the same."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# A run of Latin letters, or any one other character, with the space that follows.
_PIECE = re.compile(r"(?:[A-Za-zÀ-ɏ]{1,24}|\S)\s*")
_LETTERS_A_TOKEN = 5
_ENDS_SENTENCE = re.compile(r"[.!?]\s+|[。！？؟।]\s*")
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\xad\ufeff\ufffe\uffff\ud800-\udfff]")


@dataclass(frozen=True)
class Stretch:
    """Text of one page and one section."""

    text: str
    page: int | None = None
    section: str | None = None


def tidied(text: str) -> str:
    lines = (" ".join(line.split()) for line in _UNPRINTABLE.sub("", text).splitlines())
    return "\n".join(filter(None, lines))


def passages(text: str, tokens: int, overlap: int) -> Iterator[str]:
    """Each has at most about `tokens`, and repeats at most `overlap` of the one before."""
    held: list[str] = []
    size = 0
    for found in _PIECE.finditer(tidied(text)):
        while size + _cost(found[0]) > tokens:
            end = _best_cut(held, len(held) // 2, len(held), last=True)
            yield "".join(held[:end]).strip()
            start, repeated = end, 0
            while start > end // 2 + 1 and (repeated := repeated + _cost(held[start - 1])) <= overlap:
                start -= 1
            held = held[_best_cut(held, start, end - 1, last=False) if start < end else end :]
            size = sum(map(_cost, held))
        held.append(found[0])
        size += _cost(found[0])
    if held:
        yield "".join(held).strip()


def _cost(piece: str) -> int:
    return 1 + (len(piece.rstrip()) - 1) // _LETTERS_A_TOKEN


def _best_cut(pieces: list[str], least: int, most: int, last: bool) -> int:
    """After a sentence if possible, else after a line, else after a word."""
    places = range(most, least - 1, -1) if last else range(least, most + 1)
    for suits in (_ENDS_SENTENCE.fullmatch, lambda piece: piece[-1] == "\n", lambda piece: piece[-1] == " "):
        if place := next((place for place in places if suits(pieces[place - 1])), None):
            return place
    return places[0]
