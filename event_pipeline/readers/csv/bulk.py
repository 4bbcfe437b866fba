"""Hands Arrow the records of a block that are proved well-formed, and the strict parser the rest.

Arrow is fast but forgiving: it reads "x"y as xy, and lets an unclosed quote swallow rows.
"""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from event_pipeline.readers.blocks import CR, LF, Block, Positions
from event_pipeline.readers.csv.quotes import record_starts
from event_pipeline.readers.csv.records import FORMULA, PADDING, Dialect, Record, RecordParser
from event_pipeline.readers.spans import adjoining, is_utf8
from event_pipeline.schema.formats import ONE_COLUMN, Limits

# Arrow would set up a signal handler for each block. One is read in milliseconds, and then Python sees the signal.
pa.enable_signal_handlers(False)

_BOM = "\ufeff".encode()
_NOWHERE: Positions = np.empty(0, np.int64)


@dataclass(frozen=True)
class Rows:
    """Row `n` is on the block's lines from `starts[n]` up to `stops[n]`."""

    columns: list[pa.Array]
    starts: Positions
    stops: Positions

    def only(self, positions: Positions) -> "Rows":
        indices = pa.array(positions)
        return Rows([column.take(indices) for column in self.columns], self.starts[positions], self.stops[positions])

    def without(self, positions: Positions | list[int]) -> "Rows":
        return self.only(np.delete(np.arange(len(self.starts)), positions)) if len(positions) else self


class _Proof(NamedTuple):
    is_readable: bool  # by Arrow, at least line by line
    edges: Positions | None


class BulkParser:
    def __init__(self, strict: RecordParser, dialect: Dialect, limits: Limits, width: int) -> None:
        self._strict, self._dialect, self._limits, self._width = strict, dialect, limits, width
        # Arrow takes a separator of one byte, so another is swapped for one.
        self._delimiter = dialect.delimiter if len(dialect.delimiter.encode()) == 1 else ONE_COLUMN
        self._marks = self._delimiter + dialect.quote + dialect.escape
        self._names = [str(number) for number in range(width)]
        self._proofs = WeakKeyDictionary[Block, _Proof]()

    def prove(self, block: Block) -> None:
        """The part of `read` that depends on no earlier block, and so can be done ahead."""
        if block not in self._proofs:
            is_readable = bool(block.count) and self._arrow_can_read(block)
            self._proofs[block] = _Proof(is_readable, self._record_edges(block) if is_readable else None)

    def read(self, block: Block) -> tuple[Rows, list[Record]]:
        """The rows that have exactly the usual width, and all other records. Sets `block.used`."""
        self.prove(block)
        is_readable, edges = self._proofs.pop(block)
        if not is_readable:
            return self._no_rows(), self._strictly(block, np.ones(block.count, np.bool_))
        if edges is not None and block.first_line >= self._strict.hopeless_until:
            rows, ragged = self._arrow(pa.py_buffer(block.data)[: block.bounds[edges[-1]]], edges[:-1], edges[1:])
            if not ragged:
                block.used = int(edges[-1])
                return rows, []
        return self._line_by_line(block)

    def _arrow_can_read(self, block: Block) -> bool:
        dialect = self._dialect
        if not self._marks.isascii() or "\0" in self._marks:
            return False
        if dialect.reshapes_lines or set(dialect.enclosures) - {FORMULA}:
            return False
        return is_utf8(block.data, int(block.bounds[-1]))

    def _record_edges(self, block: Block) -> Positions | None:
        """The lines on which records start, if every quote in the block opens a field, closes one or is doubled."""
        dialect, codes = self._dialect, block.codes
        if block.data.startswith(_BOM):
            return None
        if self._delimiter != dialect.delimiter or self._is_untidy(block) or self._has_formulas(block):
            return None
        if dialect.escape and dialect.escape.encode() in block.data:
            return None
        edges = np.arange(block.count + 1)
        if dialect.quote and dialect.quote.encode() in block.data:
            if dialect.padded:
                return None
            if (starts := record_starts(block, ord(dialect.quote), ord(dialect.delimiter))) is None:
                return None
            edges = starts
            if len(edges) < 2 or (block.final and edges[-1] < block.count) or self._may_swallow_rows(block, edges):
                return None
        offsets = block.bounds[edges]
        longest = max(np.diff(offsets).max(), block.bounds[-1] - offsets[-1])
        first_codes = codes[offsets[:-1]]
        if longest > self._limits.field_bytes or ((first_codes == LF) | (first_codes == CR)).any():
            return None
        return edges

    def _is_untidy(self, block: Block) -> bool:
        return self._dialect.tidy and (_holds(block, _BOM) or _holds(block, b"\0"))

    def _has_formulas(self, block: Block) -> bool:
        if FORMULA not in self._dialect.enclosures or not _holds(block, FORMULA[0].encode()):
            return False
        # Text that merely ends in = before its closing quote is common, and keeps the quick way.
        opening = rf'(?:^|[\r\n]|{_literal(self._dialect.delimiter)})["{_literal(PADDING)}]*="'
        return bool(pc.match_substring_regex(adjoining(block.data, block.bounds[[0, -1]]), opening)[0].as_py())

    def _may_swallow_rows(self, block: Block, edges: Positions) -> bool:
        spans = np.diff(edges)
        tall = np.flatnonzero(spans > 2)
        if self._width < 3 or not len(tall):
            return False
        separators = pc.count_substring(adjoining(block.data, block.bounds[edges]).take(tall), self._dialect.delimiter)
        return bool((separators.to_numpy() == spans[tall] * (self._width - 1)).any())

    def _line_by_line(self, block: Block) -> tuple[Rows, list[Record]]:
        lines = adjoining(block.data, block.bounds)
        first_codes = block.codes[block.bounds[:-1]]
        filled = (first_codes != LF) & (first_codes != CR)
        formulas, unusual = self._has_formulas(block), [r"\x{feff}|\x00"] * self._is_untidy(block)
        if self._delimiter != self._dialect.delimiter:
            # A separator inside quotes must not be swapped.
            inside = rf"{_literal(self._dialect.quote)}.*{_literal(self._dialect.delimiter)}"
            unusual += [_literal(ONE_COLUMN), *[inside] * bool(self._dialect.quote)]
        if formulas:
            unusual.append(rf'="[^"]*(?:{_literal(self._dialect.delimiter)}|"")')
        whole = ~_matching(lines, "|".join(unusual)) if unusual else np.ones(block.count, np.bool_)
        if self._delimiter != self._dialect.delimiter:
            lines = pc.replace_substring(lines, self._dialect.delimiter, self._delimiter)
        whole &= _matching(lines, self._whole_record_pattern())
        whole &= filled & (np.diff(block.bounds) <= self._limits.field_bytes)
        whole &= ~pc.starts_with(lines, "\ufeff").to_numpy(zero_copy_only=False)  # Arrow would drop a leading one
        others = self._strictly(block, filled & ~whole)
        for record in others:
            at = record.line - block.first_line
            whole[at : at + record.span] = False
        starts = np.flatnonzero(whole[: block.used])
        if not len(starts):
            return self._no_rows(), others
        chosen = lines.take(starts)
        rows, ragged = self._arrow(chosen.buffers()[2][: pc.sum(pc.binary_length(chosen)).as_py()], starts, starts + 1)
        if formulas:
            columns = [pc.replace_substring_regex(column, '^="([^"]*)"$', r"\1") for column in rows.columns]
            rows = Rows([with_nulls(column, ("",)) for column in columns], rows.starts, rows.stops)
        return rows, others + [again for at in ragged if (again := self._strict.read(block, at))]

    def _whole_record_pattern(self) -> str:
        dialect = self._dialect
        delimiter, quote, escape = map(_literal, (self._delimiter, dialect.quote, dialect.escape))
        if quote and not dialect.padded:
            bare = rf"[^{delimiter}{quote}{escape}\r\n][^{delimiter}{escape}\r\n]*"
            field = rf"(?:{quote}(?:[^{quote}{escape}]|{quote}{quote})*{quote}|{bare})?"
        else:
            field = rf"[^{delimiter}{quote}{escape}\r\n]*"
        return rf"\A{field}(?:{delimiter}{field})*[\r\n]+\z"

    def _strictly(self, block: Block, chosen: np.ndarray) -> list[Record]:
        found, free = [], 0
        for at in np.flatnonzero(chosen).tolist():
            if at < free:
                continue
            if (record := self._strict.read(block, at)) is None:
                block.used = at
                break
            free = at + record.span
            if record.raw:
                found.append(record)
        return found

    def _arrow(self, data: pa.Buffer, starts: Positions, stops: Positions) -> tuple[Rows, list[int]]:
        """Also gives the first lines of the records that have another width."""
        ragged: list[int] = []

        def set_aside(row: csv.InvalidRow) -> str:
            ragged.append(row.number - 1)
            return "skip"

        table = csv.read_csv(
            data,
            csv.ReadOptions(column_names=self._names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=self._delimiter,
                quote_char=self._dialect.quote or False,
                newlines_in_values=True,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(self._names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
        if self._dialect.trimmed:
            columns = [with_nulls(pc.utf8_trim(column, PADDING), ("",)) for column in columns]
        elif self._dialect.padded:
            columns[1:] = [with_nulls(pc.ascii_ltrim(column, " "), ("",)) for column in columns[1:]]
        if not ragged:
            return Rows(columns, starts, stops), []
        return Rows(columns, np.delete(starts, ragged), np.delete(stops, ragged)), starts[ragged].tolist()

    def _no_rows(self) -> Rows:
        return Rows([pa.array([], pa.string())] * self._width, _NOWHERE, _NOWHERE)


def with_nulls(column: pa.Array, null_words: tuple[str, ...]) -> pa.Array:
    return pc.if_else(pc.is_in(column, pa.array(null_words, pa.string())), pa.scalar(None, pa.string()), column)


def _holds(block: Block, mark: bytes) -> bool:
    """The search for one byte is many times quicker, and mostly settles it."""
    return mark[:1] in block.data and mark in block.data


def _literal(text: str) -> str:
    return "".join(f"\\x{{{ord(letter):x}}}" for letter in text)


def _matching(lines: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(lines, pattern).to_numpy(zero_copy_only=False))
