"""Rows of a grid that are not data: totals, repeated headers, units, comments and footers."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.blocks import Positions
from event_pipeline.readers.encodings import is_damaged
from event_pipeline.readers.tables.encoded import decoded, first_filled, tested
from event_pipeline.readers.tables.headers import COMMENT_MARKS, clean, filled, kind
from event_pipeline.readers.tables.totals import TOTAL, TOTAL_WORDS, Totals, is_total_label
from event_pipeline.schema.names import header_key

EMPTY = "an empty row"
HEADER, _TITLE, _UNITS = "a repeated header", "a repeated title", "a row of units"
_COMMENT, FOOTER = "a comment line", "a footer"
RULED = "a ruled line"
REASONS = (HEADER, _TITLE, _UNITS, _COMMENT, FOOTER, RULED, TOTAL)
_RULE_MARKS = "-=_─━═—+|:┼ "
_RULE = re.compile(f"[{_RULE_MARKS}]+")
_TAIL_ROWS = 20
_FEW_ROWS = 500  # below this, compiling a pattern for Arrow costs more than it saves
_NOTABLE = rf"^[\s\x{{a0}}]*$|^# |^```|^[{_RULE_MARKS}]{{2,}}$|^[\s*]*(?:{TOTAL_WORDS})|(?:{TOTAL_WORDS})[\s:*]*$"
_NOTABLE_IN_PYTHON = re.compile(_NOTABLE.replace(r"\x{a0}", ""))
_REMARK = re.compile(r"```|# +\S+ +\S")
_CLOSING_WORDS = re.compile(
    r"[-=*\s(]*(?:(?:generated|printed|exported|created|downloaded|prepared|updated)(?::| (?:on|by|at|from|with|\d))"
    r"|(?:report|file|data) (?:generated|printed|exported|created)|(?:sources?|notes?|rows|records|count|total) ?:"
    r"|(?:row|record) count|total (?:rows|records)|page \d|end of (?:report|file|data|export|list)|©|copyright\b"
    r"|confidential$|eof$|\d[\d,]* (?:rows?|records?)\b)|[-=*_]{3,}$",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"\([^\d()][^()]*\)|\[[^\d\[\]][^\[\]]*\]|[%$€£]|°[CF]?|[kmc]?[gm]|ms|s|h|min|pcs|units?|eur|usd|gbp|kwh?|m/s|km/h",
    re.IGNORECASE,
)


def is_ruled(cells: Sequence[str]) -> bool:
    """Lone dashes are not: they stand for no value."""
    marks = "".join(cells)
    if not _RULE.fullmatch(marks):
        return False
    lengths = [len(cell.strip()) for cell in cells]
    return max(lengths) > 2 or lengths.count(2) > 1


def is_unit(cell: str) -> bool:
    return cell == "-" or _UNIT.fullmatch(cell) is not None


class NonDataRows:
    """Serves one pass over a grid. `header` is as written, for the columns kept; it is empty if there is none."""

    def __init__(self, header: Sequence[str], titles: Sequence[Sequence[str]], edition: int) -> None:
        self._finds_rules = edition >= 2
        self.labelled: list[int] = []  # the rows of the latest batch that have a word like "total"
        self._header = [clean(cell) for cell in header if clean(cell)]
        self._titles = [_words(title) for title in titles]
        # A title may have bytes that did not decode, which Arrow refuses and no good row repeats.
        openers = [*self._header, *(title[0] for title in self._titles if title and not is_damaged(title[0]))]
        self._openers = {form.lower() for cell in openers for form in (cell, "\ufeff" + cell, f'\ufeff"{cell}"')}
        self._totals = Totals(header)
        self._started = False

    def among(self, columns: list[pa.Array], lines: Positions, ends: Positions, final: bool) -> dict[int, str]:
        """The positions of the rows that are not data, and what each is. `ends` are the lines just after the rows."""
        self.labelled = []
        if not len(lines):
            return {}
        leading = first_filled(columns)
        notable = np.flatnonzero(tested(leading, lambda cells: self._is_notable(cells, len(lines))))
        found, labelled = {}, self.labelled
        if len(notable):
            chosen = [decoded(column.take(notable)) for column in columns]
            worth_a_look = self._worth_a_look(chosen, decoded(leading.take(notable)))
            rows = zip(*(column.take(worth_a_look).to_pylist() for column in chosen), strict=True)
            for at, row in zip(notable[worth_a_look].tolist(), rows, strict=True):
                if reason := self._plain_non_data([cell or "" for cell in row], int(lines[at])):
                    found[at] = reason
                elif not _RULE.fullmatch(next(filter(None, row), "").strip()):
                    labelled.append(at)
        if not self._started and self._header and _is_units(columns):
            found[0] = _UNITS
        self._started = True
        last = _peel_footers(columns, lines, ends, found) if final else None
        return found | dict.fromkeys(self._totals.among(columns, labelled, found.keys(), last), TOTAL)

    def misfit(self, cells: Sequence[str], line: int, at_end: bool, after_gap: bool) -> str | None:
        """What a row of the wrong shape is, if it is not a faulty data row."""
        if reason := self._plain_non_data(cells, line):
            return reason
        first, *others = _words(cells)
        if first.startswith(("# ", "//")) or (first.startswith(COMMENT_MARKS) and not others):
            return _COMMENT
        if is_total_label(first) and all(kind(cell) != "text" for cell in others):
            return TOTAL
        prose = not others and " " in first and (after_gap or first.endswith("."))
        return FOOTER if at_end and (prose or _CLOSING_WORDS.match(first)) else None

    def _is_notable(self, leading: pa.Array, rows: int) -> np.ndarray:
        """Whether a row's first value is reason to look closer."""
        if pc.all(pc.ascii_is_decimal(leading), skip_nulls=False).as_py() and not any(map(str.isdigit, self._openers)):
            return np.zeros(len(leading), np.bool_)
        if rows < _FEW_ROWS:
            cells = [(cell or "").lower() for cell in leading.to_pylist()]
            return np.array([cell.strip() in self._openers or bool(_NOTABLE_IN_PYTHON.search(cell)) for cell in cells])
        lower = pc.utf8_lower(leading)
        opens = pc.is_in(pc.utf8_trim_whitespace(lower), pa.array(self._openers, pa.string()))
        return _mask(pc.or_(opens, pc.match_substring_regex(lower, _NOTABLE)).fill_null(True))

    def _worth_a_look(self, columns: list[pa.Array], leading: pa.Array) -> Positions:
        """Leaves out ordinary rows that merely have a word like "Total" in their name, which may be very many."""
        worded = sum(_mask(pc.match_substring_regex(column, r"\pL").fill_null(False)).astype(int) for column in columns)
        labelled = _mask(pc.match_substring_regex(leading, TOTAL_WORDS, ignore_case=True).fill_null(False))
        opens = _mask(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(leading)), pa.array(self._openers, pa.string())))
        return np.flatnonzero(opens | ~labelled | (worded < 2))

    def _plain_non_data(self, cells: Sequence[str], line: int) -> str | None:
        words = _words(cells)
        if not words:
            return EMPTY
        if self._finds_rules and is_ruled(words):
            return RULED
        if words in self._titles:
            return _TITLE
        if len(words) == len(self._header) and words[0].strip('"').lower() in self._openers:
            keys, wanted = (
                [header_key(word.strip('"')) for word in words],
                [header_key(h.strip('"')) for h in self._header],
            )
            if keys == wanted:
                return HEADER
            if sorted(keys) == sorted(wanted) and any(kind(word) == "text" for word in words):
                raise UnreadableFile(
                    f"line {line} repeats the header in another order, so the rows after it would land in the wrong "
                    "columns. Split the file there."
                )
        is_remark = _REMARK.match(cells[0]) and all(cell.startswith(" ") for cell in cells[1:] if cell)
        return _COMMENT if is_remark else None


def _words(cells: Sequence[str]) -> list[str]:
    return [word for word in map(clean, cells) if word]


def _mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def _row(columns: list[pa.Array], at: int) -> list[str]:
    return [column[at].as_py() or "" for column in columns]


def _is_units(columns: list[pa.Array]) -> bool:
    if len(columns[0]) < 2 or not all(map(is_unit, _words(_row(columns, 0)))):
        return False
    pairs = zip(_row(columns, 0), _row(columns, 1), strict=True)
    dashed = len(columns) > 1 and set(_words(_row(columns, 0))) == {"-"}
    return any(
        (_UNIT.fullmatch(unit.strip()) or (dashed and unit)) and kind(value) == "number" for unit, value in pairs
    )


def _peel_footers(columns: list[pa.Array], lines: Positions, ends: Positions, found: dict[int, str]) -> int | None:
    """Adds the footers to `found`, and gives the position of the last row before them."""
    rows = (at for at in range(len(lines) - 1, -1, -1) if found.get(at) != EMPTY)
    lone: list[int] = []
    last = None
    for at in rows:
        cells = _row(columns, at)
        if len(columns) == 1 or len(lone) == _TAIL_ROWS or filled(cells) > 1 or not cells[0]:
            last = at
            break
        lone.append(at)
    if not lone or last is None:
        return last
    # Prose is a footer only where it is set apart, in a table whose rows otherwise have more than a name.
    set_apart = lines[lone[-1]] > ends[last] or is_total_label(_row(columns, last)[0])
    never_lone = any(column.null_count <= len(lone) + len(found) + 1 for column in columns[1:])
    for at in lone:
        text = columns[0][at].as_py().strip()
        if not (_CLOSING_WORDS.match(text) or (set_apart and never_lone and text.count(" ") > 1) or at in found):
            return at
        found.setdefault(at, FOOTER)
    return last
