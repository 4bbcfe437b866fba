"""Reads one sheet of a workbook as a table."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.blocks import Positions
from event_pipeline.readers.csv.bulk import with_nulls
from event_pipeline.readers.rows import Ambiguity, BadRow, Chunk
from event_pipeline.readers.spreadsheets.cells import Kind
from event_pipeline.readers.spreadsheets.grid import Grid, SheetRow
from event_pipeline.readers.tables.headers import (
    DECIMAL_COMMA,
    are_labels,
    clean,
    filled,
    heads_values,
    layout_notes,
    name_columns,
)
from event_pipeline.readers.tables.non_data_rows import EMPTY, NonDataRows
from event_pipeline.readers.tables.row_batch import RowBatch
from event_pipeline.readers.tables.row_patterns import OTHER_TABLE, RowPatterns
from event_pipeline.readers.tables.table_top import TableTop, find_top, joined
from event_pipeline.schema.formats import FileFormat
from event_pipeline.schema.names import header_key
from event_pipeline.schema.types import LONG, ColumnType

_TOP_ROWS = 100
_BATCH_CELLS = 1 << 20  # totals are judged batch by batch, so this may change only with the edition
_CHUNK_BYTES = 8 << 20
_TWO_WAYS = r"^\D*[1-9]\d{{0,2}}[{marks}]\d{{3}}\D*$"


class SheetReader:
    def __init__(self, grid: Grid, file_format: FileFormat, notes: Sequence[str]) -> None:
        self._format, self._null_words = file_format, file_format.null_words
        reach = min(len(grid.lines), grid.position(file_format.header_row or 0) + _TOP_ROWS)
        top = [row for row in grid.rows(range(reach)) if filled(row.cells)]
        if not top:
            raise UnreadableFile("the sheet is empty: it has no header and no rows. Ask for it to be sent again.")
        margin = min(next(at for at, cell in enumerate(row.cells) if cell.strip()) for row in top[len(top) // 2 :])
        choice = find_top([_from_margin(row, margin) for row in top], file_format)
        self._header, choice = _with_merges(grid, top, choice, file_format.header_row is not None)
        self._titles = top[: choice.index or 0]
        stack = [] if choice.index is None else top[choice.index : choice.index + choice.depth]
        self._repeatable = [
            row.cells for row in (*self._titles, *(stack if file_format.edition >= 2 and stack[1:] else ()))
        ]
        from_line = stack[-1].line + 1 if stack else top[0].line
        self._grid = grid = grid.filled_down(from_line)
        if any(from_line <= merge.top < merge.bottom for merge in grid.merges):
            notes = [*notes, "A cell that is merged over several rows gives its value to each of them."]
        self._rows = np.arange(grid.position(from_line), len(grid.lines))
        self._name_columns(self._rows)
        found, ambiguity = self._survey()
        # What another table holds says nothing of this one's columns.
        own = self._without([at for at, reason in found.items() if reason == OTHER_TABLE])
        if len(own) < len(self._rows):
            self._name_columns(own)
        self._found = found
        self.headers: Sequence[str] = list(self._names.values())
        self.ambiguities: Sequence[Ambiguity] = [*filter(None, (choice.ambiguity, ambiguity))]
        self.notes: Sequence[str] = [*notes, *layout_notes(self._titles, self._header, self._names, choice.depth)]
        data = self._rows if file_format.edition < 2 else self._without(found)
        self.native: Mapping[str, ColumnType] = {
            name: LONG for at, name in self._names.items() if self._declares_numbers(at, data)
        }

    def chunks(self) -> Iterator[Chunk]:
        is_left_out = self._flags([*self._found, *self._faults])
        for batch in self._batches():
            before = np.cumsum(sizes := self._grid.sizes(batch)) - sizes
            for rows in np.split(batch, np.flatnonzero(np.diff(before // _CHUNK_BYTES)) + 1):
                chunk = self._chunk(rows[~is_left_out[rows]], rows[is_left_out[rows]])
                if len(chunk.lines) or chunk.bad:
                    yield chunk

    def _batches(self) -> list[Positions]:
        return np.array_split(self._rows, max(1, len(self._rows) * len(self._names) // _BATCH_CELLS))

    def _flags(self, rows: Iterable[int]) -> np.ndarray:
        flags = np.zeros(len(self._grid.lines), np.bool_)
        flags[list(rows)] = True
        return flags

    def _without(self, rows: Iterable[int]) -> Positions:
        return self._rows[~self._flags(rows)[self._rows]]

    def _name_columns(self, rows: Positions) -> None:
        self._names = name_columns(self._header, self._unnamed_with_data(rows))
        self.comma_likely = any(self._is_typed(at, rows, DECIMAL_COMMA.pattern) for at in self._names)
        self._faults = dict(self._faulty_rows())

    def _survey(self) -> tuple[dict[int, str], Ambiguity | None]:
        """The rows that are not data, by their place in the grid, and the question about those that are unclear."""
        grid, batches = self._grid, self._batches()
        non_data_rows, patterns = (
            NonDataRows(self._header, self._repeatable, self._format.edition),
            RowPatterns(self._format),
        )
        found: dict[int, str] = {}
        labelled: list[int] = []
        misfits = dict(zip(self._faults, grid.rows(list(self._faults), formulas=False), strict=True))
        is_faulty = self._flags(self._faults)
        for number, rows in enumerate(batches, 1):
            sound = rows[~is_faulty[rows]]
            columns, lines = [grid.encoded(at, sound) for at in self._names], grid.lines[sound]
            found |= {
                int(sound[at]): why
                for at, why in non_data_rows.among(columns, lines, lines + 1, number == len(batches)).items()
            }
            labelled += sound[non_data_rows.labelled].tolist()
        for at, row in misfits.items():
            if (reason := non_data_rows.misfit(row.cells, row.line, False, False)) and reason != EMPTY:
                found[at] = reason
        if not len(self._rows):
            return found, None
        first, lines = int(self._rows[0]), grid.lines[self._rows]
        batch = RowBatch(
            [grid.encoded(at, self._rows) for at in self._names],
            lines,
            lines + 1,
            {at - first: reason for at, reason in found.items()},
            {at - first: [row.cells[column] for column in self._names] for at, row in misfits.items()},
        )
        judged = patterns.among(batch, [at - first for at in labelled], final=True)
        return {at + first: reason for at, reason in judged.items()}, patterns.ambiguity

    def _chunk(self, kept: Positions, left_out: Positions) -> Chunk:
        grid = self._grid
        shown = [at for at in left_out.tolist() if self._found.get(at) != EMPTY]
        bad = [
            BadRow(int(grid.lines[at]), raw, self._found.get(at) or self._faults[at], at not in self._found)
            for at, raw in zip(shown, self._raw(shown), strict=True)
        ]
        columns = [with_nulls(grid.text(at, kept), self._null_words) for at in self._names]
        return Chunk(
            pa.RecordBatch.from_arrays(columns, names=self.headers),
            pa.array(grid.lines[kept]),
            bad,
            lambda positions: self._raw(kept[list(positions)]),
        )

    def _raw(self, rows: Sequence[int] | Positions) -> list[str]:
        lines: list[str] = []
        csv.writer(SimpleNamespace(write=lines.append)).writerows(row.cells for row in self._grid.rows(rows))
        return [line.removesuffix("\r\n") for line in lines]

    def _filled(self, column: int, rows: Positions) -> np.ndarray:
        return self._grid.matching(column, rows, r"\S")

    def _is_typed(self, column: int, rows: Positions, pattern: str) -> bool:
        """Whether some cell of text matches."""
        typed = rows[self._grid.kinds(column, rows) == Kind.TEXT]
        return bool(len(typed) and self._grid.matching(column, typed, pattern).any())

    def _unnamed_with_data(self, rows: Positions) -> set[int]:
        """A value that stands alone, away from the table, makes no column."""
        named = [at for at, cell in enumerate(self._header) if clean(cell)]
        blank = [at for at, cell in enumerate(self._header) if not clean(cell)]
        in_table = np.any([self._filled(at, rows) for at in named], axis=0) if named and blank else True
        return {at for at in blank if (self._filled(at, rows) & in_table).any()}

    def _declares_numbers(self, column: int, rows: Positions) -> bool:
        """Whole numbers read the same under either decimal mark, so beside them typed text settles its own."""
        kinds = self._grid.kinds(column, rows)
        return Kind.FRACTION in kinds or (Kind.WHOLE in kinds and not self._is_typed(column, rows, r"\d"))

    def _faulty_rows(self) -> Iterator[tuple[int, str]]:
        grid, rows = self._grid, self._rows
        for column in range(len(grid.columns)):
            kinds = grid.kinds(column, rows)
            uncomputed = "is a formula with no stored value; save the workbook in a spreadsheet program"
            faults = {uncomputed: kinds == Kind.UNCOMPUTED}
            if column not in self._names:
                faults["has a value but no header"] = self._filled(column, rows)
            elif Kind.FRACTION in kinds and Kind.TEXT in kinds:
                # Number cells say nothing of the marks that were typed beside them.
                pattern = _TWO_WAYS.format(marks=".," if self.comma_likely else ",")
                two_ways = (kinds == Kind.TEXT) & grid.matching(column, rows, pattern)
                faults["is typed as text, and its mark could be for decimals or thousands"] = two_ways
            for reason, chosen in faults.items():
                yield from ((at, f"cell {grid.address(column, at)} {reason}") for at in rows[chosen].tolist())


def _from_margin(row: SheetRow, margin: int) -> SheetRow:
    """A title may stand to the left of its table."""
    return row if filled(row.cells[:margin]) else row._replace(cells=row.cells[margin:] + [""] * margin)


def _with_merges(grid: Grid, top: list[SheetRow], choice: TableTop, stated: bool) -> tuple[list[str], TableTop]:
    """The header's cells and its place. A group's name joins its members' where they would otherwise repeat."""
    if choice.index is None:
        return [""] * len(grid.columns), choice
    if choice.depth > 2 or (choice.depth == 2 and not _is_stacked(grid, top, choice.index + 1)):
        return joined(top[choice.index : choice.index + choice.depth]), choice
    for lower in (choice.index + choice.depth - 1,) if stated or choice.depth > 1 else (choice.index, choice.index + 1):
        if 0 < lower < len(top) and _is_stacked(grid, top, lower):
            stacks = list(zip(map(clean, _spread(grid, top[lower - 1])), map(clean, top[lower].cells), strict=True))
            own = [name or group for group, name in stacks]
            if len({header_key(name) for name in own if name}) == filled(own):
                return own, TableTop(lower)
            return [" ".join(stack).strip() for stack in stacks], TableTop(lower - 1, 2)
    body = np.arange(grid.position(top[choice.index].line + 1), len(grid.lines))
    pairs = zip(top[choice.index].cells, _spread(grid, top[choice.index]), strict=True)
    header = [own or (wide if (grid.kinds(at, body) >= 0).any() else "") for at, (own, wide) in enumerate(pairs)]
    return header, choice


def _spans(grid: Grid, row: SheetRow) -> list[range]:
    spans = [grid.spanned(merge) for merge in grid.merges if merge.top == row.line]
    return [span for span in spans if span and row.cells[span[0]].strip()]


def _spread(grid: Grid, row: SheetRow) -> list[str]:
    cells = list(row.cells)
    for span in _spans(grid, row):
        cells[span.start : span.stop] = [cells[span.start]] * len(span)
    return cells


def _is_stacked(grid: Grid, top: list[SheetRow], lower: int) -> bool:
    """Whether the row above names groups of columns, and this one their members."""
    above, row = top[lower - 1], top[lower]
    grouped = {at for span in _spans(grid, above) if len(span) > 1 for at in span}
    if row.line != above.line + 1 or filled(above.cells) < 2 or not grouped:
        return False
    tall = any(merge.top == above.line and merge.bottom == row.line for merge in grid.merges)
    alone = [at for at, cell in enumerate(above.cells) if cell.strip() and at not in grouped]
    if not all(row.cells[at].strip() for at in grouped) or any(row.cells[at].strip() for at in alone):
        return False
    return tall or (are_labels(row.cells) and heads_values(top, lower))
