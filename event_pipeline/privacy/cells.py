"""Cells as a model may see them by default: plain numbers, dates and labels as they are, and the rest as shapes."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from event_pipeline.llm.masking import mask
from event_pipeline.privacy.words import (
    ends_as_header,
    is_all_header_words,
    is_known_label,
    is_named,
    is_personal,
    names_a_category,
)

MAX_LABELS = 12
LONGEST_LABEL = 30
_MIN_REPEATS = 2
_MIN_KEYS = 2
_PLAIN_SHARE = 0.9

_SEPARATORS = frozenset(" .,:;/\\|@-_+()[]{}<>=%#&'\"")
_SIGNS = {"Lu": "A", "Lt": "A", "Ll": "a", "Lo": "x", "Lm": "x", "Nd": "9", "Mn": "", "Mc": "", "Cf": ""}
_NUMBER = r"[-+−(]?[$€£¥₹]? ?-?(?:\d[\d.,' \xa0\u202f]*|[.,]\d+)(?:e[-+]?\d\d?)? ?[%$€£¥₹]?\)?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m|z|utc|[-+]\d\d:?\d\d)?"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|(?:nov|dec)(?:ember)?)"
)
_DAY = rf"\d{{1,4}}[-/.]\d\d?(?:[-/.]\d{{1,4}})?|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
_PLAIN = re.compile(rf"{_NUMBER}|(?:{_DAY})(?:[T ]{_TIME})?|{_TIME}(?: ?- ?{_TIME})?", re.IGNORECASE)
_LABEL = re.compile(r"[^\W\d_]+(?:[ _/&-]{1,3}[^\W\d_]+){0,2}(?:[ _-]\d{1,2})?")
_ONE_WORD = re.compile(r"[^\W\d_]+(?:[ _-]\d{1,2})?")
_ADDRESS = re.compile(r"\[email\]|://|\bwww\.|\b\d{1,3}(?:\.\d{1,3}){3}\b|\b[0-9a-f]{8}-[0-9a-f]{4}-", re.IGNORECASE)
_LONG_CODE = re.compile(r"\b(?=(?:[^\W\d_]*\d){7})[^\W_]*[^\W\d_]")
_YEARS = re.compile(r"(?<!\d)(?:19|20)\d\d(?:[ _/–-]{1,3}(?:19|20)\d\d)+(?!\d)")

Route = tuple[str, ...]  # the keys that lead to a nested value


def shape(text: str) -> str:
    """`12 Mill Rd` is `99 Aaaa Aa`. A letter of a script without capitals is `x`, and a rare sign is `*`."""
    return "".join(map(_sign, text))


def _sign(character: str) -> str:
    category = unicodedata.category(character)
    if character in _SEPARATORS or category == "Sc":
        return character
    return " " if character.isspace() else _SIGNS.get(category, "*")


def looks_like_data(name: str) -> bool:
    """Whether a header or a key holds an address or a long number, as those of data keyed by people do."""
    text = unicodedata.normalize("NFKC", _YEARS.sub("", name))
    masked = mask(text)
    return bool(masked.count("[") > text.count("[") or _ADDRESS.search(masked) or _LONG_CODE.search(text))


def keys_of_people(keys: Collection[str]) -> set[str]:
    """Those of one object's keys that may be data. One that plainly is gives the others away."""
    plain, named = set(filter(looks_like_data, keys)), sum(map(is_named, keys))
    if plain or (named >= _MIN_KEYS and 2 * named >= len(keys)):
        return plain | {key for key in keys if not (is_all_header_words(key) or ends_as_header(key))}
    return set()


def hidden_keys(routes: Iterable[Route]) -> set[str]:
    """Each key is judged with the others of its object."""
    objects: dict[Route, set[str]] = defaultdict(set)
    for route in routes:
        for depth, key in enumerate(route):
            objects[route[:depth]].add(key)
    return {key for keys in objects.values() for key in keys_of_people(keys)}


def is_plain(cell: str) -> bool:
    """A number, date or time that is too short for a phone, card or account number."""
    return len(cell) <= 2 * LONGEST_LABEL and _PLAIN.fullmatch(cell.strip()) is not None and mask(cell) == cell


class CellScreen:
    """For one column. `names` are its header and the column that it may fill. `sample` shows which values repeat."""

    def __init__(self, names: Sequence[str], sample: Sequence[Any], *, is_private: bool = False) -> None:
        found: dict[Route, Counter[str]] = defaultdict(Counter)
        for route, leaf in (each for cell in sample for each in _leaves(cell, ())):
            found[route][leaf] += 1
        self._hidden_keys = hidden_keys(route for cell in sample for route in _routes(cell, ()))
        is_private = is_private or any(map(is_personal, names))
        self._harmless = {
            route: _harmless(route[-1] if route else names[0], counts)
            for route, counts in found.items()
            if not (is_private or any(is_personal(key) or self._hides(key) for key in route))
        }

    def shown(self, cell: Any, route: Route = ()) -> Any:
        if isinstance(cell, dict):
            filled = {key: item for key, item in cell.items() if item is not None}
            return {shape(k) if self._hides(k) else k: self.shown(v, (*route, k)) for k, v in filled.items()}
        if isinstance(cell, list):
            return [self.shown(item, route) for item in cell]
        return cell if cell is None or cell in self._harmless.get(route, ()) else shape(cell)

    def _hides(self, key: str) -> bool:
        return key in self._hidden_keys or looks_like_data(key)


def _harmless(header: str, counts: Counter[str]) -> set[str]:
    """A number among words may be a password among passwords, so each value is judged with its column."""
    labels = {value for value in counts if len(value) <= LONGEST_LABEL and _LABEL.fullmatch(value)}
    known = set(filter(is_known_label, labels))
    plain = set(filter(is_plain, counts))
    numeric = sum(n for value, n in counts.items() if value in known or _PLAIN.fullmatch(value[:100].strip()))
    if plain and numeric >= _PLAIN_SHARE * counts.total():
        return plain | known
    if len(counts) > MAX_LABELS:
        return set()
    # Nothing in "Orla" or "swordfish" tells it from a label, so the header or a word list has to vouch for it.
    if names_a_category(header):
        # Two words may be a person's name, whatever the header says.
        return known | {value for value in labels if counts[value] >= _MIN_REPEATS and _ONE_WORD.fullmatch(value)}
    return known if 2 * len(known) >= len(counts) else set()


def _routes(cell: Any, route: Route) -> Iterator[Route]:
    yield route
    if isinstance(cell, dict):
        for key, item in cell.items():
            yield from _routes(item, (*route, key))
    elif isinstance(cell, list):
        for item in cell:
            yield from _routes(item, route)


def _leaves(cell: Any, route: Route) -> Iterator[tuple[Route, str]]:
    if isinstance(cell, dict):
        for key, item in cell.items():
            yield from _leaves(item, (*route, key))
    elif isinstance(cell, list):
        for item in cell:
            yield from _leaves(item, route)
    elif cell is not None:
        yield route, cell
