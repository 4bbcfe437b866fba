"""Hides e-mail addresses, phone numbers and card numbers. In doubt, it hides."""

import re
import unicodedata
from typing import Any

SHORTEST_PHONE = 7

_EMAIL = re.compile(r"(?<![\w.+'=&-])[\w.+'=&-]++\"? ?(?:@|%40|\[at\]|\(at\)) ?[\w-]++(?:\.[\w-]++)*+")
_DIGITS = re.compile(r"\+?\(?\d(?:[\s()./_·‐-―−-]{0,3}+\d)*+")
_DAY, _YEAR = r"(?:[0-2]?\d|3[01])", r"(?:19|20)\d\d"
_DATE = rf"(?:{_YEAR}([-/.]){_DAY}\1{_DAY}|{_DAY}([-/.]){_DAY}\2{_YEAR})(?: \d\d?)?"
_DATE_OR_FRACTION = re.compile(rf"\(?(?:{_DATE}|\d\d?\.\d{{1,6}}|[1-9]\d{{0,5}}\.\d\d?)")


def mask(text: str) -> str:
    """A long identifier cannot be told from a phone number, so it goes too."""
    text = unicodedata.normalize("NFKC", text)
    if not text.isascii():
        text = "".join(character for character in text if unicodedata.category(character) != "Cf")
    return _DIGITS.sub(_digits, _EMAIL.sub("[email]", text))


def mask_all(value: Any) -> Any:
    """Every text in nested lists and dicts, keys included."""
    if isinstance(value, dict):
        return {mask(key): mask_all(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mask_all(item) for item in value]
    return mask(value) if isinstance(value, str) else value


def _digits(found: re.Match[str]) -> str:
    count = sum(map(str.isdigit, found[0]))
    return found[0] if count < SHORTEST_PHONE or _DATE_OR_FRACTION.fullmatch(found[0]) else f"[{count} digits]"
