"""What a header's words say about its values, by the lists under data/."""

import re
import unicodedata
from functools import cache
from pathlib import Path

from event_pipeline.matching.word_lists import word_lists

_DATA = Path(__file__).parent / "data"
_CAMEL_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_LONGEST_LONE_WORD = 4
_LONGEST_NAME = 4  # words
_NAME_SIGNS = re.compile(r"(?:[^\W\d]|[ .,'’-])+")
_UNACCENTED = str.maketrans("øłıđ", "olid")


def is_personal(header: str) -> bool:
    """A false alarm costs little: the values go as shapes."""
    joined = re.sub(r"[\W_]", "", _folded(header))
    words = {joined, *_words(header)}
    return any(
        word in words if word.isascii() and len(word) <= _LONGEST_LONE_WORD else word in joined
        for word in _listed("personal")
    )


def names_a_category(header: str) -> bool:
    """By its last word, since "product manager" names no category."""
    return any(word in _listed("categories") for word in _words(header)[-1:])


def is_known_label(text: str) -> bool:
    words = _words(text)
    return bool(words) and _listed("labels").issuperset(words)


def is_usual_header(text: str) -> bool:
    """Whether it ends in a word that headers are made of."""
    return any(map(_is_header_word, _words(text)[-1:]))


def has_header_word(text: str) -> bool:
    return any(map(_is_header_word, _words(text)))


def is_all_header_words(text: str) -> bool:
    words = _words(text)
    return bool(words) and all(map(_is_header_word, words))


def ends_as_header(text: str) -> bool:
    """Whether it ends in a word that no name of a person or place does."""
    words = _words(text)
    # Alone, "No" is as likely an answer.
    return any(word in _listed("endings") or (word == "no" and len(words) > 1) for word in words[-1:])


def is_named(text: str) -> bool:
    """Whether it is written as a person's name is: `Ada Byron`, `Byron, Ada`, `A. de Byron`."""
    parts = text.split()
    if not (2 <= len(parts) <= _LONGEST_NAME and _NAME_SIGNS.fullmatch(text)):
        return False
    if parts[0][0].islower() or parts[-1][0].islower():
        return False
    return not (is_all_header_words(text) or ends_as_header(text))


def _is_header_word(word: str) -> bool:
    known = (word_lists().whole_words, word_lists().same, *map(_listed, ("headers", "personal", "categories")))
    return any(form in each for form in (word, word.removesuffix("s")) for each in known)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", _folded(_CAMEL_JOINT.sub(" ", text)))


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_UNACCENTED)
    return unicodedata.normalize("NFC", "".join(c for c in letters if unicodedata.category(c)[0] != "M"))


@cache
def _listed(name: str) -> frozenset[str]:
    lines = (_DATA / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(_folded(word) for line in lines if not line.startswith("#") for word in line.split())
