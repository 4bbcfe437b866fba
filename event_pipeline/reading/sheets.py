"""Reads one sheet of a workbook as a table."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.errors import UnreadableFile
from event_pipeline.reading.asides import EMPTY, Asides
from event_pipeline.reading.blocks import Positions
from event_pipeline.reading.bulk import with_nulls
from event_pipeline.reading.headers import (
    DECIMAL_COMMA,
    HeaderChoice,
    are_labels,
    clean,
    filled,
    find_header,
    heads_values,
    layout_notes,
    name_columns,
)
from event_pipeline.reading.rows import BadRow, Chunk, Doubt
from event_pipeline.reading.sheet_cells import Kind
from event_pipeline.reading.sheet_grid import Grid, SheetRow
from event_pipeline.schema.formats import FileFormat
from event_pipeline.schema.names import header_key
from event_pipeline.schema.types import LONG, ColumnType

_TOP_ROWS = 100
_CHUNK_CELLS = 1 << 20
_TWO_WAYS = r"^\D*[1-9]\d{{0,2}}[{marks}]\d{{3}}\D*$"


class SheetReader:
    def __init__(self, grid: Grid, file_format: FileFormat, notes: Sequence[str]) -> None:
        self._grid, self._null_words = grid, file_format.null_words
        reach = min(len(grid.lines), grid.position(file_format.header_row or 0) + _TOP_ROWS)
        top = [row for row in map(grid.row, range(reach)) if filled(row.cells)]
        if not top:
            raise UnreadableFile("the sheet is empty: it has no header and no rows. Ask for it to be sent again.")
        margin = min(next(at for at, cell in enumerate(row.cells) if cell.strip()) for row in top[len(top) // 2 :])
        choice = find_header([_from_margin(row, margin) for row in top], file_format.header_row)
        self._header, self._titles, choice = _with_merges(grid, top, choice, file_format.header_row is not None)
        from_line = top[0].line if choice.index is None else top[choice.index].line + 1
        grid.fill_down(from_line)
        if any(from_line <= merge.top < merge.bottom for merge in grid.merges):
            notes = [*notes, "A cell that is merged over several rows gives its value to each of them."]
        self._rows = np.arange(grid.position(from_line), len(grid.lines))
        self._names = name_columns(self._header, self._unnamed_with_data())
        self.headers: Sequence[str] = list(self._names.values())
        self.doubts: Sequence[Doubt] = [choice.doubt] if choice.doubt else []
        self.notes: Sequence[str] = [*notes, *layout_notes(self._titles, self._header, self._names)]
        self.comma_likely = any(_any(self._typed(at), DECIMAL_COMMA.pattern) for at in self._names)
        self._faults = dict(self._faulty_rows())
        self.native: Mapping[str, ColumnType] = {
            name: LONG for at, name in self._names.items() if self._declares_numbers(at)
        }

    def chunks(self) -> Iterator[Chunk]:
        asides = Asides(self._header, [title.cells for title in self._titles])
        count = max(1, len(self._rows) * len(self._names) // _CHUNK_CELLS)
        for number, rows in enumerate(np.array_split(self._rows, count), 1):
            chunk = self._chunk(rows, asides, final=number == count)
            if len(chunk.lines) or chunk.bad:
                yield chunk

    def _chunk(self, rows: Positions, asides: Asides, final: bool) -> Chunk:
        grid = self._grid
        faulty = np.isin(rows, list(self._faults))
        sound = rows[~faulty]
        columns, lines = [grid.text(at, sound) for at in self._names], grid.lines[sound]
        found = asides.among(columns, lines, lines + 1, final)
        bad = [BadRow(int(lines[at]), self._raw(sound[at]), why, False) for at, why in found.items() if why != EMPTY]
        for at in rows[faulty].tolist():
            row = grid.row(at, formulas=False)
            aside = asides.misfit(row.cells, row.line, False, False)
            aside = None if aside == EMPTY else aside
            bad.append(BadRow(row.line, self._raw(at), aside or self._faults[at], counted=not aside))
        kept = np.delete(sound, list(found))
        columns = [with_nulls(grid.text(at, kept), self._null_words) for at in self._names]
        return Chunk(
            pa.RecordBatch.from_arrays(columns, names=self.headers),
            pa.array(grid.lines[kept]),
            sorted(bad, key=lambda row: row.line),
            lambda positions: [self._raw(kept[at]) for at in positions],
        )

    def _raw(self, at: int) -> str:
        line = io.StringIO()
        csv.writer(line).writerow(self._grid.row(at).cells)
        return line.getvalue().removesuffix("\r\n")

    def _filled(self, column: int) -> np.ndarray:
        return _matching(self._grid.text(column, self._rows), r"\S")

    def _typed(self, column: int) -> pa.Array:
        return self._grid.text(column, self._rows[self._grid.kinds(column, self._rows) == Kind.TEXT])

    def _unnamed_with_data(self) -> set[int]:
        """A value that stands alone, away from the table, makes no column."""
        named = [at for at, cell in enumerate(self._header) if clean(cell)]
        blank = [at for at, cell in enumerate(self._header) if not clean(cell)]
        in_table = np.any([self._filled(at) for at in named], axis=0) if named and blank else True
        return {at for at in blank if (self._filled(at) & in_table).any()}

    def _declares_numbers(self, column: int) -> bool:
        """Whole numbers read the same under either decimal mark, so beside them typed text settles its own."""
        kinds = self._grid.kinds(column, self._rows)
        return Kind.FRACTION in kinds or (Kind.WHOLE in kinds and not _any(self._typed(column), r"\d"))

    def _faulty_rows(self) -> Iterator[tuple[int, str]]:
        grid, rows = self._grid, self._rows
        for column in range(len(grid.columns)):
            kinds = grid.kinds(column, rows)
            uncomputed = "is a formula with no stored value; save the workbook in a spreadsheet program"
            faults = {uncomputed: kinds == Kind.UNCOMPUTED}
            if column not in self._names:
                faults["has a value but no header"] = self._filled(column)
            elif Kind.FRACTION in kinds and Kind.TEXT in kinds:
                # Number cells say nothing of the marks that were typed beside them.
                pattern = _TWO_WAYS.format(marks=".," if self.comma_likely else ",")
                two_ways = (kinds == Kind.TEXT) & _matching(grid.text(column, rows), pattern)
                faults["is typed as text, and its mark could be for decimals or thousands"] = two_ways
            for reason, chosen in faults.items():
                yield from ((at, f"cell {grid.address(column, at)} {reason}") for at in rows[chosen].tolist())


def _matching(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _any(cells: pa.Array, pattern: str) -> bool:
    return bool(_matching(cells, pattern).any())


def _from_margin(row: SheetRow, margin: int) -> SheetRow:
    """A title may stand to the left of its table."""
    return row if filled(row.cells[:margin]) else row._replace(cells=row.cells[margin:] + [""] * margin)


def _with_merges(
    grid: Grid, top: list[SheetRow], choice: HeaderChoice, stated: bool
) -> tuple[list[str], list[SheetRow], HeaderChoice]:
    """The header's cells and the titles. A group's name joins its members' where they would otherwise repeat."""
    if choice.index is None:
        return [""] * len(grid.columns), [], choice
    for lower in (choice.index,) if stated else (choice.index, choice.index + 1):
        if 0 < lower < len(top) and _is_stacked(grid, top, lower):
            stacks = list(zip(map(clean, _spread(grid, top[lower - 1])), map(clean, top[lower].cells), strict=True))
            own = [name or group for group, name in stacks]
            if len({header_key(name) for name in own if name}) == filled(own):
                return own, top[:lower], HeaderChoice(lower)
            return [" ".join(stack).strip() for stack in stacks], top[: lower - 1], HeaderChoice(lower)
    body = np.arange(grid.position(top[choice.index].line + 1), len(grid.lines))
    pairs = zip(top[choice.index].cells, _spread(grid, top[choice.index]), strict=True)
    header = [own or (wide if (grid.kinds(at, body) >= 0).any() else "") for at, (own, wide) in enumerate(pairs)]
    return header, top[: choice.index], choice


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
