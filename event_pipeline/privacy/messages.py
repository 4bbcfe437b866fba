"""Cuts a message down to the words that we wrote ourselves.

A reason or an error may quote a cell anywhere, in a library's words or a user's, so no pattern could find them all.
What can be told for certain is which parts are ours: they stand in this package's code as string literals.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import SourceFileLoader
from itertools import groupby
from pathlib import Path
from types import CodeType

GAP = "…"

_PACKAGE = Path(__file__).parents[1]
_LONGEST = 4000
_WORD = re.compile("[A-Za-z]{2}")
# Lone words of ours, and what libraries say of damaged files. None of them tells anything about a person.
_FORMATS = (
    "zip",
    "gzip",
    "bzip2",
    "zstd",
    "tar",
    "Parquet",
    "ORC",
    "Avro",
    "Arrow",
    "Excel",
    "CSV",
    "JSON",
    "XML",
)
_DAMAGE = (
    "File is not a zip file",
    "Compressed file ended before the end-of-stream marker was reached",
    "Parquet magic bytes not found in footer",
)
# Places and counts. Another number may be a cell.
_PLACES = re.compile(
    r"\bline \d{1,6}, column \d{1,6}\b|"
    r"\b(?:line|record|version|HTTP) \d{1,3}(?:,?\d{3})?(?![\d-]| \d)|\b(?:plan|approve) [0-9a-f]{12}\b"
    r"|(?<![\d,])\d{1,3}(?:,\d{3})* (?:attempt|byte|column|file|row|value)s?\b",
    re.IGNORECASE,
)


def own_words(message: str, names: Iterable[str] = ()) -> str:
    """With a gap for all else. `names` are further texts that hold no cell, such as those of files and tables."""
    text = message[:_LONGEST]
    is_kept = [False] * len(text)
    spans = [found.span() for found in _PLACES.finditer(text)]
    for phrase in (*_our_phrases(), *_FORMATS, *_DAMAGE, *names):
        if phrase and phrase in text:
            whole_words = r"(?<!\w)" * phrase[0].isalnum() + re.escape(phrase) + r"(?!\w)" * phrase[-1].isalnum()
            spans += [found.span() for found in re.finditer(whole_words, text)]
    for start, end in spans:
        is_kept[start:end] = [True] * (end - start)
    runs = groupby(zip(text, is_kept, strict=True), key=lambda each: each[1])
    parts = [("".join(character for character, _ in run), kept) for kept, run in runs]
    return "".join(part if kept else _gap(part) for part, kept in parts) + GAP * (len(message) > _LONGEST)


def _gap(text: str) -> str:
    """The punctuation that joins it to our words stays."""
    return re.sub(r"(?s)[^\s.,:;\"'`()](?:.*[^\s.,:;\"'`()])?", GAP, text)


@cache
def _our_phrases() -> frozenset[str]:
    """Read from the compiled modules, which imports none of them. A lone word could well be a cell, so is none."""
    modules = (SourceFileLoader(path.stem, str(path)).get_code(path.stem) for path in _PACKAGE.rglob("*.py"))
    return frozenset(text for module in modules for text in _literals(module) if " " in text and _WORD.search(text))


def _literals(constant: object) -> Iterator[str]:
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, CodeType):
        yield from _literals(constant.co_consts)
    elif isinstance(constant, tuple | frozenset):
        for each in constant:
            yield from _literals(each)
