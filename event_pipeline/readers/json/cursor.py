"""Steps through a JSON document of any size. The standard parser reads each value; only one is held at a time."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.encodings import Text
from event_pipeline.readers.trees.keys import too_deep, too_large
from event_pipeline.schema.formats import Limits

_PIECE_BYTES = 1 << 18
_LONGEST_TOKEN = 16  # a number, word or escape that ends this near the end of the buffer may be incomplete
# Comment lines and Markdown fences between records hold no data.
SPACE = re.compile(r"(?:[ \t\r\n\x1a]++|(?://|#|```)[^\r\n]*+)*+")


def with_every_key(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key is numbered, like a repeated header."""
    found = dict(pairs)
    if len(found) == len(pairs):
        return found
    kept: dict[str, Any] = {}
    seen: Counter[str] = Counter()
    for key, value in pairs:
        seen[key] += 1
        while seen[key] > 1 and f"{key} ({seen[key]})" in found:
            seen[key] += 1
        kept[key if seen[key] == 1 else f"{key} ({seen[key]})"] = value
    return kept


# Numbers stay as the bytes that were written.
DECODER = json.JSONDecoder(
    parse_int=str.encode,
    parse_float=str.encode,
    parse_constant=str.encode,
    object_pairs_hook=with_every_key,
    strict=False,
)


class Cursor:
    def __init__(self, text: Text, limits: Limits) -> None:
        errors = "surrogateescape" if text.encoding == "utf-8" else "surrogatepass"
        self._pieces = codecs.iterdecode(text.pieces(_PIECE_BYTES), "utf-8", errors)
        self._limits = limits
        self._buffer, self._at = "", 0
        self._lines_dropped = self._columns_dropped = 0

    @property
    def line(self) -> int:
        return self._lines_dropped + self._buffer.count("\n", 0, self._at) + 1

    def peek(self) -> str:
        """The next character that is not space, or "" at the end."""
        while True:
            space = SPACE.match(self._buffer, self._at)
            assert space
            if space.end() + _LONGEST_TOKEN <= len(self._buffer) or not self._read_more():
                self._at = space.end()
                return self._buffer[self._at : self._at + 1]

    def value(self) -> tuple[Any, str]:
        """The next value, and its text."""
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._buffer, self._at)
            except RecursionError:
                raise too_deep(self._limits) from None
            except json.JSONDecodeError as error:
                is_open = error.msg.startswith("Unterminated")
                if (is_open or error.pos + _LONGEST_TOKEN > len(self._buffer)) and self._read_more():
                    continue
                raise self._broken(error.msg, error.pos, is_open) from None
            if end - self._at > self._limits.document_bytes:
                raise too_large(f"line {self.line:,}", self._limits)
            if end + _LONGEST_TOKEN <= len(self._buffer) or not self._read_more():
                start, self._at = self._at, end
                return value, self._buffer[start:end]

    def items(self) -> Iterator[None]:
        """Stops before each item of the array that comes next. The caller reads it."""
        return self._members("]")

    def fields(self) -> Iterator[str]:
        """Stops before each value of the object that comes next. The caller reads it."""
        for _ in self._members("}"):
            if self.peek() != '"':
                raise self._broken("Expecting a key in double quotes", self._at)
            key, _ = self.value()
            self._take(":")
            yield key

    def _members(self, closing: str) -> Iterator[None]:
        self._at += 1
        if self.peek() == closing:
            self._at += 1
            return
        yield None
        while self._take("," + closing) == ",":
            yield None

    def _take(self, marks: str) -> str:
        mark = self.peek()
        if not mark or mark not in marks:
            raise self._broken(f"Expecting {' or '.join(map(repr, marks))}", self._at)
        self._at += 1
        return mark

    def _read_more(self) -> bool:
        """Doubles what is held, so that a long value is parsed only a few times."""
        held = len(self._buffer) - self._at
        if held > self._limits.document_bytes + _LONGEST_TOKEN:
            raise too_large(f"line {self.line:,}", self._limits)
        pieces, size = [], 0
        for piece in self._pieces:
            pieces.append(piece)
            if (size := size + len(piece)) > min(held, self._limits.document_bytes - held):
                break
        if size:
            self._lines_dropped, self._columns_dropped = self.line - 1, self._column(self._at) - 1
            self._buffer, self._at = "".join([self._buffer[self._at :], *pieces]), 0
        return bool(size)

    def _column(self, at: int) -> int:
        line_end = self._buffer.rfind("\n", 0, at)
        return at - line_end + (self._columns_dropped if line_end < 0 else 0)

    def _broken(self, cause: str, at: int, is_open: bool = False) -> UnreadableFile:
        self._at = at
        place = f"line {self.line:,}, column {self._column(at):,}"
        if is_open or re.fullmatch(r"[\w.+-]{0,16}\s*", self._buffer[at:]):
            return UnreadableFile(f"its JSON is cut off at {place}. Ask for the file to be sent again.")
        return UnreadableFile(f"its JSON is broken at {place}: {cause}. Mend it, or ask for it to be sent again.")
