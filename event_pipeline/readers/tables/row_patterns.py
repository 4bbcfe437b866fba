"""Judges each row of a table against the pattern of the rows around it, whatever language it is in."""

import re
from collections.abc import Generator, Iterator, Mapping
from itertools import chain, islice, pairwise

import numpy as np

from event_pipeline.readers.rows import Ambiguity
from event_pipeline.readers.tables.headers import filled
from event_pipeline.readers.tables.non_data_rows import EMPTY, FOOTER, HEADER, RULED
from event_pipeline.readers.tables.row_batch import RowBatch, usual_kind, value_kind
from event_pipeline.readers.tables.sum_rows import SumRows, Verdict
from event_pipeline.schema.formats import FileFormat

UNCLEAR_ROWS = "unclear_rows"
HEADING, OTHER_TABLE = "a section heading", "part of another table"
_NEVER_DATA = (EMPTY, HEADER, RULED)
_VALUES = ("number", "date", "address")
_WORD = re.compile(r"[^\W\d_]{3}|[\u3040-\ud7a3]{2}")  # less may be a code, or debris
_COMPARED, _SHOWN, _MAX_TRIED = 12, 5, 200


class RowPatterns:
    """Serves one pass over a table."""

    def __init__(self, file_format: FileFormat) -> None:
        settled = dict(file_format.settled)
        self._keeps_all = settled.get("non_data_rows") == "keep"
        self._is_off = file_format.edition < 2
        self._answer = settled.get(UNCLEAR_ROWS)
        self._sums = SumRows()
        self._optional: set[int] = set()  # columns that data rows have left empty
        self._is_first, self._in_other_table = True, False
        self._unclear: dict[int, str] = {}  # by line
        self._about: set[str] = set()
        self._counts_other_table = False  # it began too far down to be asked about, so its rows count as bad

    def among(self, batch: RowBatch, labelled: list[int], final: bool) -> dict[int, str]:
        """The rows that are not data, and what each is. `labelled` rows say something like "total"."""
        if self._keeps_all:
            return {
                at: reason for at, reason in batch.non_data_rows.items() if reason in _NEVER_DATA or at in batch.misfits
            }
        if self._is_off or not batch.count or len(batch.columns) < 2:
            return batch.non_data_rows
        # Each rule sees what those before it have found.
        for at, reason, is_sure in chain(self._other_tables(batch), self._odd_rows(batch, labelled, final)):
            if at not in batch.non_data_rows and (is_sure or self._sets_aside_unclear(reason)):
                batch.non_data_rows[at] = reason
                if not is_sure and not self._answer and len(self._unclear) < _MAX_TRIED:
                    cells = ", ".join(filter(None, map(str.strip, batch.written(at))))
                    self._unclear[int(batch.lines[at])] = f"reads {cells[:80]!r} and looks like {reason}"
                    if reason != OTHER_TABLE or batch.non_data_rows.get(at - 1) != reason:
                        self._about.add("".join(filter(str.isalpha, cells[:200])).casefold())
        if not final:
            self._learn_optional(batch)
        self._is_first = False
        return batch.non_data_rows

    def counts(self, reason: str) -> bool:
        """Whether a row that is set aside counts toward holding the file."""
        return reason == OTHER_TABLE and self._counts_other_table

    @property
    def ambiguity(self) -> Ambiguity | None:
        """About the rows seen so far."""
        if not self._unclear:
            return None
        shown = "; ".join(f"line {line} {text}" for line, text in sorted(self._unclear.items())[:_SHOWN])
        text = (
            f"Some rows may not be data: {shown}{'; and more' * (len(self._unclear) > _SHOWN)}. "
            "`set_aside` quarantines such rows; `keep` loads them."
        )
        options = {answer: FileFormat(settled=((UNCLEAR_ROWS, answer),)) for answer in ("set_aside", "keep")}
        return Ambiguity(UNCLEAR_ROWS, text, options, frozenset(self._about))

    def _sets_aside_unclear(self, reason: str) -> bool:
        """Only the first batch is asked about. Further down, a row that may be data stays."""
        if self._answer:
            return self._answer != "keep"
        self._counts_other_table |= not self._is_first and reason == OTHER_TABLE
        return self._is_first or reason == OTHER_TABLE

    def _learn_optional(self, batch: RowBatch) -> None:
        for index, column in enumerate(batch.columns):
            if column.null_count > len(batch.non_data_rows):
                self._optional.add(index)

    def _odd_rows(self, batch: RowBatch, labelled: list[int], final: bool) -> Iterator[Verdict]:
        whole = self._is_first and final
        sparse: list[int] = []
        lone: list[int] = []
        lacking = [at for at, column in enumerate(batch.columns) if 0 < column.null_count < batch.count]
        if lacking and (self._sums.is_following or final or not self._optional.issuperset(lacking)):
            lone = [at for at in np.flatnonzero(batch.sizes == 1).tolist() if at not in batch.non_data_rows]
            sparse = np.flatnonzero(~batch.filled[lacking].all(axis=0)).tolist()
        yield from (verdict for verdict in _headings(batch, lone, final) if verdict.is_sure)
        yield from self._sums.among(batch, sparse, labelled, whole)
        yield from _headings(
            batch, [at for at in lone if at not in batch.non_data_rows], final
        )  # totals mark sections too

    def _other_tables(self, batch: RowBatch) -> Iterator[Verdict]:
        """From a row that heads other columns, until this table's header comes again."""
        starts = batch.after_gap | batch.misfits.keys() | {at + 1 for at in batch.non_data_rows}
        starts |= {at + 1 for at in starts if at < batch.count and len(starts) < _MAX_TRIED and _is_lone(batch, at)}
        starts |= _where_types_change(batch)
        resumed = 0
        if self._in_other_table:
            resumed = yield from self._until_header(batch, 0, True)
        for at in sorted(starts)[-_MAX_TRIED:]:
            if not resumed <= at < batch.count or at in batch.non_data_rows:
                continue
            is_sure = _heads_other_table(batch, at)
            if is_sure is not None and (is_sure or self._sets_aside_unclear(OTHER_TABLE)):
                above = batch.near(at, -1)[0]
                titled = _is_lone(batch, above) and batch.opens_section(above)
                resumed = yield from self._until_header(batch, above if titled else at, is_sure)

    def _until_header(self, batch: RowBatch, start: int, is_sure: bool) -> Generator[Verdict, None, int]:
        stop = min(
            (at for at, reason in batch.non_data_rows.items() if reason == HEADER and at >= start), default=batch.count
        )
        self._in_other_table = stop == batch.count
        yield from (Verdict(at, OTHER_TABLE, is_sure) for at in range(start, stop))
        return stop


def _is_lone(batch: RowBatch, at: int) -> bool:
    return filled(batch.written(at)) == 1


def _where_types_change(batch: RowBatch) -> set[int]:
    """The row above the closing ones, if those have words where the first row has values, or the reverse."""

    def valued(at: int) -> dict[int, bool]:
        kinds = enumerate(map(value_kind, batch.cells(at)))
        return {column: found != "text" for column, found in kinds if found != "missing"}

    last = batch.near(batch.count, -1)
    if not last or not any((closing := valued(last[0])).values()):
        return set()
    if all(closing.get(column, is_value) == is_value for column, is_value in valued(batch.near(-1, 1)[0]).items()):
        return set()
    return set(islice((at for at in batch.near(last[0], -1, _MAX_TRIED) if valued(at) != closing), 1))


def _column_kinds(batch: RowBatch, rows: list[int]) -> Mapping[int, str]:
    table = [cells for cells in map(batch.written, rows) if filled(cells) > 1]
    columns = range(max(map(len, table), default=0))
    kinds = {at: usual_kind(cells[at].strip() for cells in table if at < len(cells)) for at in columns}
    return {at: usual for at, usual in kinds.items() if usual != "missing"}


def _heads_other_table(batch: RowBatch, at: int) -> bool | None:
    """Whether the row surely heads other columns, or only perhaps. None if it does not."""
    names = {column: cell.strip() for column, cell in enumerate(batch.written(at)) if cell.strip()}
    worded = [name for name in names.values() if value_kind(name) == "text" or (len(name) == 4 and name[:2] == "20")]
    if len(names) < 2 or len(set(worded)) < len(names) or not any(map(_WORD.search, worded)):
        return None
    rows_above, rows_below = batch.near(at, -1, _COMPARED), batch.near(at, 1, _COMPARED)
    above, below = _column_kinds(batch, rows_above), _column_kinds(batch, rows_below)
    recurs = any(
        names.get(column) == cell for row in (*rows_above, *rows_below) for column, cell in enumerate(batch.cells(row))
    )
    if not above or not below or recurs or not below.keys() - {0} <= names.keys():
        return None
    words = {column for column, name in names.items() if value_kind(name) == "text"}
    heads_values = any(below.get(column) in _VALUES for column in words)
    breaks_values = any(above.get(column) in _VALUES for column in words)
    retyped = any(above[column] != usual for column, usual in below.items() if column in above)
    reshaped = above.keys() != below.keys()
    is_apart = batch.opens_section(at) or _is_lone(batch, at - 1)
    if heads_values and is_apart and (retyped or (reshaped and breaks_values)):
        return True
    is_odd = heads_values or breaks_values if is_apart else heads_values and (reshaped or retyped)
    return False if is_odd or (reshaped and at in batch.after_gap and len(rows_below) > 1) else None


def _headings(batch: RowBatch, lone: list[int], final: bool) -> Iterator[Verdict]:
    """Among the rows that fill one cell. Such a row may also be a record of which only the name is known."""
    if len(lone) > max(_MAX_TRIED, batch.count // 2):
        return
    rest = []
    for at in lone:
        [(column, text)] = [(index, cell) for index, cell in enumerate(batch.cells(at)) if cell] or [(0, "")]
        below = batch.near(at, 1)
        # "March 2025" may head days that are written in figures.
        is_worded = text[:1].isalpha() and not any(batch.cell(other, column)[:1].isalpha() for other in below)
        is_value = value_kind(text) == batch.kinds[column] != "text" and not (is_worded and " " in text)
        if not _WORD.search(text) or is_value or filled(batch.written(at)) > 1:
            continue
        between = range(at + 1, below[0] if below else batch.count)
        # Words where dates or numbers belong are no record, nor what is left of one that was cut off.
        misplaced = batch.kinds[column] in ("number", "date") and not text[0].isdigit()
        misplaced &= " " in text or not any(map(str.isdigit, text))  # A12 may be a code among numbers
        # A short line amid the rows may be the rest of a cell with a line break in it.
        is_placed = batch.opens_section(at) or batch.opens_section(lone[0])
        if (below and batch.opens_section(at) and any(batch.non_data_rows[other] == HEADER for other in between)) or (
            misplaced and below and (is_placed or (len(batch.columns) > 2 and at not in batch.misfits))
        ):
            yield Verdict(at, HEADING, is_placed)
        elif not below and final and misplaced and (" " in text or at in batch.after_gap):
            yield Verdict(at, FOOTER, True)
        elif (below or not batch.opens_section(at)) and (is_placed or at not in batch.misfits):
            rest.append(at)
    if not rest or not batch.near(rest[-1], 1) or any(later == at + 1 for at, later in pairwise(rest)):
        return
    others = np.delete(batch.filled, [*rest, *batch.non_data_rows], axis=1)
    missed = int((others.all(axis=1) & ~batch.filled[:, rest].any(axis=1)).sum())  # columns that no other row lacks
    if not missed or others.shape[1] < max(2, 1.5 * len(rest)):
        return
    opening = [at for at in rest if batch.opens_section(at)]
    is_set_apart = len(opening) == len(rest) and rest != [0]
    is_styled = all(_stands_out(batch, at) for at in rest)
    if is_set_apart or is_styled or (len(rest) > 1 and (rest[0] in opening or (missed > 1 and others.all()))):
        yield from (Verdict(at, HEADING, is_set_apart and len(rest) > 1) for at in rest)


def _stands_out(batch: RowBatch, at: int) -> bool:
    """Whether a lone cell is written unlike the others in its column."""
    column = int(batch.filled[:, at].argmax())
    text, others = batch.cell(at, column), [batch.cell(other, column) for other in batch.near(at, 1, 2)]
    if not any(others) or text.endswith(":") or (text.isupper() and not any(map(str.isupper, others))):
        return True
    return len(text.split()) > 2 + max(len(other.split()) for other in others)
