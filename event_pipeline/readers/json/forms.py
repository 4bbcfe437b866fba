"""The usual form of a file's records. A block that fits it is well-formed, and adds nothing to their shape."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from event_pipeline.readers.json.grammar import NUMBER
from event_pipeline.readers.spans import as_one, is_utf8

_MOST_VALUES = 64  # RE2 is many times slower on a pattern whose states outgrow its memory
_LONG_KEY = 40  # so many letters take as many states as a value does
_MOST_RECORDS = 1000  # a block with more that stand out shows that no form is usual
_DEEPEST = 4
_SPACE, _HEX = r"[ \t]*", "[0-9a-fA-F]"
_CHARACTER = rf"(?:[0-9a-cefA-CEF]{_HEX}|[dD][0-7]|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]){_HEX}{{2}}"
_SCALARS = {str: rf'"(?:[^"\\\n]|\\(?:["\\/bfnrt]|u{_CHARACTER}))*"', bytes: NUMBER, bool: "true|false"}


@dataclass(frozen=True)
class Form:
    """Each object has its first key, and any of the others in their order."""

    pattern: str
    flat_keys: tuple[str, ...]  # none if a value may be an object or a list

    def fits(self, lines: bytes) -> bool:
        return bool(pc.match_substring_regex(as_one(lines, len(lines)), self.pattern)[0].as_py()) and is_utf8(lines)


class FormFinder:
    """It must be shown records that have the shape of all so far."""

    def __init__(self, null_words: Sequence[str]) -> None:
        self._blanks = {"", *null_words}
        self._record: _Place | None = _Place()
        self._values = 0
        self.form: Form | None = None

    def learn(self, records: Sequence[dict[str, Any]]) -> None:
        if (record := self._record) is None:
            return
        if len(records) > _MOST_RECORDS or not all(self._add(record, one, 0, 1) for one in records):
            self._record = self.form = None
        elif record.fields:
            is_flat = not any(field.kinds & {dict, list} for field in record.fields.values())
            pattern = rf"\A\n(?:{_SPACE}{record.of_object()}{_SPACE}\n)*\z"
            self.form = Form(pattern, tuple(record.order) if is_flat else ())

    def _add(self, place: "_Place", value: Any, depth: int, copies: int) -> bool:
        """False if the records have no form. An item is in the pattern twice."""
        if value is None or (isinstance(value, str) and value.strip() in self._blanks):
            return True
        place.kinds.add(type(value))
        if depth > _DEEPEST or (len(place.kinds) > 1 and place.kinds & {dict, list}):
            return False
        if isinstance(value, list):
            if not place.item:
                place.item, self._values = _Place(), self._values + 2 * copies
            return all(self._add(place.item, item, depth + 1, 2 * copies) for item in value or [None])
        before = -1
        for key, inner in value.items() if isinstance(value, dict) else ():
            if key not in place.fields:
                place.fields[key] = _Place()
                self._values += copies * (1 + len(json.dumps(key)) // _LONG_KEY)
                place.order.insert(max(before + 1, bool(place.order)), key)
            if self._values > _MOST_VALUES or not self._add(place.fields[key], inner, depth + 1, copies):
                return False
            before = place.order.index(key)
        return self._values <= _MOST_VALUES


class _Place:
    """What has been found at one path."""

    def __init__(self) -> None:
        self.kinds: set[type] = set()
        self.fields: dict[str, _Place] = {}
        self.order: list[str] = []
        self.item: _Place | None = None

    def of_object(self) -> str:
        members = [f"{_of_key(key)}{_SPACE}:{self.fields[key].of_value()}" for key in self.order]
        rest = "".join(f"(?:,{_SPACE}{member})?" for member in members[1:])
        return rf"\{{{_SPACE}{f'(?:{members[0]}{rest})?' if members else ''}\}}"

    def of_value(self) -> str:
        options = ['null|""', *(pattern for kind, pattern in _SCALARS.items() if kind in self.kinds)]
        if self.item:
            item = self.item.of_value()
            options.append(rf"\[(?:{_SPACE}|{item}(?:,{item})*)\]")
        elif dict in self.kinds:
            options.append(self.of_object())
        return f"{_SPACE}(?:{'|'.join(options)}){_SPACE}"


def _of_key(key: str) -> str:
    spellings = dict.fromkeys(json.dumps(key, ensure_ascii=is_ascii).encode() for is_ascii in (False, True))
    return "(?:{})".format("|".join("".join(rf"\x{code:02x}" for code in spelling) for spelling in spellings))
