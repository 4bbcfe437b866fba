"""The strict reading of delimited text, a record at a time. It defines what the bulk reading must give.

The csv module cannot serve: its field limit is global, it drops every backslash once an escape is set,
and it cannot go back to the line after an unclosed quote.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from event_pipeline.readers.blocks import Block, blocks, field_too_long
from event_pipeline.readers.csv.fixed_width import FixedWidth
from event_pipeline.readers.encodings import Text, is_damaged
from event_pipeline.schema.formats import SPACE_RUNS, Limits

UNCLOSED = "a quote is opened and never closed"
_AFTER_QUOTE = "text follows a closing quote"
_SAMPLE_PIECE = 1 << 15
_SPACES = re.compile(" *")

PADDING = " \t\0\xa0\u3000"
FORMULA = ('="', '"')  # how exporters make a spreadsheet keep a cell as text
_RULE = re.compile(r"(?=.*(?:--|==|__|[─━═]|:-|\|-\|))[-=_+|: \t\u2500-\u257f]+")
_QUOTED_LINE = re.compile(r'"((?:[^"]++|"")*+)"')


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    escape: str = ""
    padded: bool = False  # the spaces after a separator are not data
    trimmed: bool = False  # nor is any padding around a cell
    tidy: bool = False  # nor are byte-order marks, and NUL bytes that pad a line or a cell
    enclosures: tuple[tuple[str, str], ...] = ()  # marks before and after a cell, other than its quotes
    enclosed_columns: tuple[int, ...] = ()  # if only these have the marks; a formula may be anywhere
    border: tuple[str, str] = ("", "")  # marks before and after a line
    ruled: bool = False  # a line of dashes is as good as empty
    quoted_lines: bool = False  # a line that is one quoted field holds the row
    fixed: FixedWidth | None = None

    @property
    def reshapes_lines(self) -> bool:
        return bool(any(self.border) or self.ruled or self.quoted_lines or self.fixed or self.delimiter == SPACE_RUNS)


def is_rule(line: str) -> bool:
    return _RULE.fullmatch(line) is not None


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
    first = re.escape(dialect.delimiter[0])
    short_of_delimiter = rf"|(?!{delimiter}){first}" if first != delimiter else ""
    enclosed = "".join(
        rf"{before}(?:(?!{after})[^\r\n]|{after}{after})*+{after}(?= *(?:{delimiter}|[\r\n]))|"
        for before, after in (map(re.escape, pair) for pair in dialect.enclosures if all(pair))
    )
    return (
        re.compile(rf"{enclosed}(?:[^{first}{escape}\r\n]++{short_of_delimiter}{escaped})*+", re.DOTALL),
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
        marks = [mark for mark in (dialect.quote, dialect.escape, *(a or b for a, b in dialect.enclosures)) if mark]
        self._any_mark = re.compile("|".join(map(re.escape, marks)) or "(?!)")
        self._doubled_quotes = tuple(mark for mark, _ in dialect.enclosures if mark == dialect.quote * 2)
        self._reshapes = dialect.reshapes_lines
        self._nul_padding = re.compile(rf'\A\0+|\0\0++(?="?(?:{re.escape(dialect.delimiter)}|$))')

    def read(self, block: Block, at: int) -> Record | None:
        """The record that starts on the block's line `at`, or None if it goes on past the block."""
        dialect, line = self._dialect, block.first_line + at
        text = self._text.decode(block.lines(at, at + 1))
        raw, span, fault = text.rstrip("\r\n"), 1, None
        row = self._tidied(raw)
        if self._reshapes:
            if dialect.ruled and is_rule(row):
                return Record(line, 1, [""], "")
            row = self._reshaped(row)
        marked = self._any_mark.search(row)
        if dialect.fixed:
            cut = dialect.fixed.cut(row) if line >= dialect.fixed.first_line and row.strip() else [row]
            cells, fault = cut or [row], None if cut else "a value lies across the gap between two columns"
        elif not marked:
            cells = self._plain_cells(row)
        else:
            try:
                cells, span, fault = self._split(block, at, text if row is raw else row + text[len(raw) :])
            except _NeedsMore:
                return None
            if span > 1 and (fault or self._swallows_rows(block, at, span, cells)):
                self.hopeless_until = line + span - 1
                span, fault = 1, UNCLOSED
            if fault:
                cells = self._plain_cells(row)
                fault = None if fault == _AFTER_QUOTE and self._quotes_are_data(cells) else fault
            elif span > 1:
                raw = self.raw(block, at, at + span)
                cells[-1] = cells[-1].removesuffix(dialect.border[1])
        if dialect.trimmed:
            cells = [cell.strip(PADDING) for cell in cells]
        if dialect.enclosures and marked:
            cells = [self._unenclosed(cell, column) for column, cell in enumerate(cells)]
        if not fault and is_damaged(raw):
            fault = f"some bytes are not {self._text.encoding} text"
        return Record(line, span, cells, raw, fault)

    def raw(self, block: Block, start: int, stop: int) -> str:
        return self._text.decode(block.lines(start, stop)).removesuffix("\n").removesuffix("\r")

    def _tidied(self, row: str) -> str:
        if self._dialect.tidy and ("\ufeff" in row or "\0" in row):
            return self._nul_padding.sub("", row.replace("\ufeff", ""))
        return row

    def _reshaped(self, row: str) -> str:
        """The line as an ordinary row of fields."""
        dialect = self._dialect
        if any(dialect.border):
            row = row.strip(" ").removeprefix(dialect.border[0]).removesuffix(dialect.border[1])
        if dialect.quoted_lines and (quoted := _QUOTED_LINE.fullmatch(row)):
            row = quoted[1].replace('""', '"')
        return re.sub(" {3,}", SPACE_RUNS, row.strip(" ")) if dialect.delimiter == SPACE_RUNS else row

    def _unenclosed(self, cell: str, column: int) -> str:
        only = self._dialect.enclosed_columns
        for before, after in (FORMULA,) if only and column not in only else self._dialect.enclosures:
            if cell.startswith(before) and cell[len(before) :].endswith(after):
                inside = cell[len(before) :].removesuffix(after)
                if (before, after) != FORMULA or '"' not in inside.replace('""', ""):  # ="a"&"b" is a real formula
                    return inside.replace(after * 2, after)
        return cell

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
        if dialect.trimmed:
            text = text.lstrip(" ")
        while True:
            quoted = bool(dialect.quote) and text.startswith(dialect.quote, position)
            if quoted and dialect.enclosures:
                quoted = not text.startswith(self._doubled_quotes, position)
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
                while text[end] == " " and not text.startswith(dialect.delimiter, end):
                    end += 1
            if not text.startswith(dialect.delimiter, end):
                return cells, at - first + 1, None if text[end] in "\r\n" else _AFTER_QUOTE
            position = end + len(dialect.delimiter)
            if dialect.padded:
                position = _SPACES.match(text, position).end()  # type: ignore[union-attr]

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
        # A record of another width is bad anyway. Its first and last lines are those that the two quotes disturb.
        inner_only = self._dialect.tidy and len(cells) != self._width and span > 3
        return all(self._looks_like_row(block, line) for line in range(at + inner_only, at + span - inner_only))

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
