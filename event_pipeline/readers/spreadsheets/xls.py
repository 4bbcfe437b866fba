"""The cells of an xls workbook."""

import io
from collections.abc import Iterator
from pathlib import Path

import xlrd

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.archives.containers import damage_named
from event_pipeline.readers.other_formats import compound_refusal
from event_pipeline.readers.spreadsheets.cell_blocks import any_filled
from event_pipeline.readers.spreadsheets.cells import (
    BUILT_IN_FORMATS,
    ENCRYPTED,
    Cell,
    Kind,
    Merge,
    display_of,
    number_cell,
)

_LOCAL_MONEY = (5, 6, 7, 8, 42, 44)  # xlrd gives these a dollar sign, whatever the workbook's currency


def _parsed(path: Path) -> xlrd.Book:
    with damage_named("it", (Exception,)):  # damaged bytes surface as nearly any error
        try:
            return xlrd.open_workbook(
                file_contents=path.read_bytes(), logfile=io.StringIO(), formatting_info=True, ragged_rows=True
            )
        except xlrd.XLRDError as error:
            if "encrypted" in str(error):
                raise UnreadableFile(ENCRYPTED) from None
            if "find workbook" in str(error):  # the one that was seen is embedded in another document
                raise UnreadableFile(compound_refusal(path)) from None
            raise


class XlsBook:
    def __init__(self, path: Path, edition: int) -> None:
        self._book = _parsed(path)
        self.hidden = {sheet.name: bool(sheet.visibility) for sheet in self._book.sheets()}
        codes = {number: found.format_str or "" for number, found in self._book.format_map.items()}
        codes |= {
            number: "" for number in _LOCAL_MONEY if codes.get(number) == xlrd.formatting.std_format_strings[number]
        }
        codes |= BUILT_IN_FORMATS
        self._displays = [display_of(codes.get(style.format_key, ""), edition) for style in self._book.xf_list]

    def has_cells(self, sheet: str) -> bool:
        return any_filled(self.cells(sheet))

    def cells(self, sheet: str) -> Iterator[Cell | Merge]:
        grid = self._book.sheet_by_name(sheet)
        for row in range(grid.nrows):
            for column, (type, value) in enumerate(zip(grid.row_types(row), grid.row_values(row), strict=True)):
                if type in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                    display = self._displays[grid.cell_xf_index(row, column)]
                    yield row + 1, column, *number_cell(value, display, bool(self._book.datemode))
                elif type == xlrd.XL_CELL_BOOLEAN:
                    yield row + 1, column, str(bool(value)).lower(), Kind.TEXT
                elif type == xlrd.XL_CELL_ERROR:
                    yield row + 1, column, xlrd.error_text_from_code.get(value, "#ERROR!"), Kind.TEXT
                elif value:
                    yield row + 1, column, value, Kind.TEXT
        for top, bottom, left, right in grid.merged_cells:
            yield Merge(top + 1, left, bottom, right - 1)
