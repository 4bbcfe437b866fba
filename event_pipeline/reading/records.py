"""The strict reading of delimited text, a record at a time. It defines what the bulk reading must give.

The csv module cannot serve: its field limit is global, it drops every backslash once an escape is set,
and it cannot go back to the line after an unclosed quote.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from event_pipeline.reading.blocks import Block, blocks, field_too_long
from event_pipeline.reading.decoding import Text, is_damaged
from event_pipeline.schema.formats import Limits

UNCLOSED = "a quote is opened and never closed"
_AFTER_QUOTE = "text follows a closing quote"
_SAMPLE_PIECE = 1 << 15
_SPACES = re.compile(" *")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    escape: str = ""
    padded: bool = False  # the spaces after a separator are not data


class Record(NamedTuple):
    line: int
    span: int  # physical lines
    cells: list[str]  # only a rough split where there is a fault
    raw: str
    fault: str | None = None


class _NeedsMore(Exception):
    """The record goes on in the next block."""


@cache
def _patterns(dialect: Dialect) -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str], re.Pattern[str] | None]:
    """A bare field, the inside of a quoted one, and the escapes in each."""
    delimiter, quote, escape = map(re.escape, (dialect.delimiter, dialect.quote, dialect.escape))
    escaped = rf"|{escape}(?:\r\n|.)" if escape else ""
    # An escape before an ordinary character, as in a Windows path, is data.
    sequence = rf"{escape}([{delimiter}{quote}{escape}\r\n])"
    return (
        re.compile(rf"(?:[^{delimiter}{escape}\r\n]++{escaped})*+", re.DOTALL),
        re.compile(rf"(?:[^{quote}{escape}]++|{quote}{quote}{escaped})*+" if quote else "", re.DOTALL),
        re.compile(sequence),
        re.compile(rf"{sequence}|{quote}({quote})") if escape else None,
    )


class RecordParser:
    """Serves one pass over a file. Knowing the rows' `width` helps to tell a quoted newline from an unclosed quote."""

    def __init__(self, text: Text, dialect: Dialect, limits: Limits, width: int | None = None) -> None:
        self._text, self._dialect, self._limits, self._width = text, dialect, limits, width
        # A quote left open before this line would run into the same failure again. Not retrying keeps time linear.
        self.hopeless_until = 0
        self._bare, self._quoted, self._bare_escapes, self._quoted_escapes = _patterns(dialect)

    def read(self, block: Block, at: int) -> Record | None:
        """The record that starts on the block's line `at`, or None if it goes on past the block."""
        dialect, line = self._dialect, block.first_line + at
        text = self._text.decode(block.lines(at, at + 1))
        raw, span, fault = text.rstrip("\r\n"), 1, None
        if not ((dialect.quote and dialect.quote in raw) or (dialect.escape and dialect.escape in raw)):
            cells = self._plain_cells(raw)
        else:
            try:
                cells, span, fault = self._split(block, at, text)
            except _NeedsMore:
                return None
            if span > 1 and (fault or self._swallows_rows(block, at, span, cells)):
                self.hopeless_until = line + span - 1
                span, fault = 1, UNCLOSED
            if fault:
                cells = self._plain_cells(raw)
                fault = None if fault == _AFTER_QUOTE and self._quotes_are_data(cells) else fault
            elif span > 1:
                raw = self.raw(block, at, at + span)
        if not fault and is_damaged(raw):
            fault = f"some bytes are not {self._text.encoding} text"
        return Record(line, span, cells, raw, fault)

    def raw(self, block: Block, start: int, stop: int) -> str:
        return self._text.decode(block.lines(start, stop)).removesuffix("\n").removesuffix("\r")

    def _plain_cells(self, raw: str) -> list[str]:
        cells = raw.split(self._dialect.delimiter, self._limits.columns)
        if len(cells) > self._limits.columns:
            cells[-1] = cells[-1].strip(self._dialect.delimiter)
        if self._dialect.padded:
            cells[1:] = [cell.lstrip(" ") for cell in cells[1:]]
        return cells

    def _quotes_are_data(self, cells: list[str]) -> bool:
        """Whether the row comes from a writer that never quotes, and merely has a cell like `"Tall" jug`."""
        quote = self._dialect.quote
        enclosed = any(cell.strip().startswith(quote) and cell.strip().endswith(quote) for cell in cells)
        return self._width in (None, len(cells)) and not enclosed and not any(cell.count(quote) % 2 for cell in cells)

    def _split(self, block: Block, first: int, text: str) -> tuple[list[str], int, str | None]:
        dialect, cells, at, position = self._dialect, list[str](), first, 0
        while True:
            quoted = bool(dialect.quote) and text.startswith(dialect.quote, position)
            body = self._quoted if quoted else self._bare
            position += quoted
            value, opened = "", at
            while (end := body.match(text, position).end()) == len(text):  # type: ignore[union-attr]
                value += text[position:]
                if self._gives_up(block, opened, at):
                    return cells, at - first + 1, UNCLOSED
                at += 1
                text, position = self._text.decode(block.lines(at, at + 1)), 0
            value = self._unescaped(value + text[position:end], quoted)
            if len(cells) <= self._limits.columns:
                cells.append(value)
            elif value:
                cells[-1] = value
            if quoted:
                end += 1
                while text[end] == " " != dialect.delimiter:
                    end += 1
            if text[end] != dialect.delimiter:
                return cells, at - first + 1, None if text[end] in "\r\n" else _AFTER_QUOTE
            position = _SPACES.match(text, end + 1).end() if dialect.padded else end + 1  # type: ignore[union-attr]

    def _gives_up(self, block: Block, opened: int, at: int) -> bool:
        """Whether to stop looking for the end of a field that is still open at the end of line `at`."""
        if block.first_line + at < self.hopeless_until:
            return True
        if at > opened and block.size(opened + 1, at + 1) > self._limits.field_bytes:
            if self._width and not self._looks_like_row(block, opened + 1):
                raise field_too_long(block.first_line + opened, self._limits)
            return True
        if at + 1 == block.count and not block.final:
            raise _NeedsMore
        return at + 1 == block.count

    def _unescaped(self, value: str, quoted: bool) -> str:
        if self._quoted_escapes:
            pattern = self._quoted_escapes if quoted else self._bare_escapes
            return pattern.sub(lambda found: found[found.lastindex or 0], value)
        return value.replace(self._dialect.quote * 2, self._dialect.quote) if quoted else value

    def _swallows_rows(self, block: Block, at: int, span: int, cells: list[str]) -> bool:
        """Whether a later stray quote merely happens to close an unclosed one."""
        if not self._width or (len(cells) == self._width and min(span, self._width) < 3):
            return False
        return all(self._looks_like_row(block, line) for line in range(at, at + span))

    def _looks_like_row(self, block: Block, at: int) -> bool:
        return block.lines(at, at + 1).count(self._dialect.delimiter.encode()) + 1 == self._width


def records(text: Text, dialect: Dialect, limits: Limits, from_line: int = 1) -> Iterator[Record]:
    """For looking at the top of a file."""
    parser = RecordParser(text, dialect, limits)
    for block in blocks(text.pieces(_SAMPLE_PIECE), limits, from_line):
        at = 0
        while at < block.count and (record := parser.read(block, at)):
            yield record
            at += record.span
        block.used = at
