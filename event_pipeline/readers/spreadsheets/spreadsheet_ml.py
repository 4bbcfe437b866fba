"""The cells of an Excel 2003 XML workbook."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from event_pipeline.readers.encodings import Text
from event_pipeline.readers.spreadsheets.cells import (
    Cell,
    Display,
    Kind,
    Merge,
    Value,
    clock_cell,
    datetime_cell,
    display_of,
    number_cell,
)
from event_pipeline.readers.xml.events import parse
from event_pipeline.schema.formats import EDITION, Limits

_DAY_ZERO = datetime(1899, 12, 31)  # on which a bare time is written
_NAMED_FORMATS = {
    **dict.fromkeys(("Short Date", "Medium Date", "Long Date"), "yyyy-mm-dd"),
    **dict.fromkeys(("Short Time", "Medium Time", "Long Time"), "h:mm:ss"),
    **dict.fromkeys(("Fixed", "Standard", "Scientific", "Currency", "Yes/No", "True/False", "On/Off"), ""),
    "General Number": "",
    "General Date": "yyyy-mm-dd h:mm",
    "Euro Currency": "€0",
    "Percent": "0%",
}


class SpreadsheetMlBook:
    def __init__(self, text: Text, limits: Limits) -> None:
        self._text, self._limits = text, limits
        survey = _Handler(None)
        for _ in parse(text, limits, survey.start, survey.end, survey.text):
            pass
        self.hidden, self._filled = survey.hidden, survey.filled

    def has_cells(self, sheet: str) -> bool:
        return sheet in self._filled

    def cells(self, sheet: str) -> Iterator[Cell | Merge]:
        handler = _Handler(sheet)
        for _ in parse(self._text, self._limits, handler.start, handler.end, handler.text):
            yield from handler.found
            handler.found.clear()


class _Handler:
    """Notes every sheet, and collects the cells of the wanted one."""

    def __init__(self, wanted: str | None) -> None:
        self.hidden: dict[str, bool] = {}
        self.filled: set[str] = set()
        self.found: list[Cell | Merge] = []
        self._wanted = wanted
        self._open = [""]
        self._displays: dict[str, Display] = {}
        self._column_styles: list[tuple[range, str]] = []
        self._sheet = self._style = self._row_style = self._type = ""
        self._row = self._column = self._rows_spanned = self._epoch_1904 = 0
        self._cell: dict[str, str] = {}
        self._pieces: list[str] = []
        self._listening_from = 0  # the depth of the element whose text is wanted

    def start(self, name: str, attributes: dict[str, str]) -> None:
        tag, parent = name.rpartition("}")[2], self._open[-1]
        self._open.append(tag)
        given = {key.rpartition("}")[2]: value for key, value in attributes.items()}
        match parent, tag:
            case "Row", "Cell":
                self._column = int(given.get("Index", self._column + 1))
                self._cell, self._pieces, self._type = given, [], ""
            case ("Cell", "Data") | ("WorksheetOptions", "Visible"):
                self._pieces, self._type, self._listening_from = [], given.get("Type", "String"), len(self._open)
            case "Table", "Row":
                self._row, self._column = int(given.get("Index", self._row + self._rows_spanned + 1)), 0
                self._row_style, self._rows_spanned = given.get("StyleID", ""), int(given.get("Span", 0))
            case "Table", "Column":
                first = int(given.get("Index", self._column + 1))
                self._column = first + int(given.get("Span", 0))
                if "StyleID" in given:
                    self._column_styles.append((range(first, self._column + 1), given["StyleID"]))
            case "Workbook", "Worksheet":
                self._sheet = given.get("Name") or f"Sheet{len(self.hidden) + 1}"
                if self._sheet in self.hidden:
                    self._sheet += f" ({len(self.hidden) + 1})"
                self.hidden[self._sheet], self._column_styles = False, []
                self._row = self._column = self._rows_spanned = 0
            case "Styles", "Style":
                self._style = given.get("ID", "")
                self._displays[self._style] = self._displays.get(given.get("Parent", ""), Display())
            case "Style", "NumberFormat":
                code = given.get("Format", "")
                self._displays[self._style] = display_of(_NAMED_FORMATS.get(code, code), EDITION)
            case "ExcelWorkbook", "Date1904":
                self._epoch_1904 = True

    def text(self, text: str) -> None:
        if self._listening_from:
            self._pieces.append(text)

    def end(self, _: str) -> None:
        if len(self._open) == self._listening_from:
            self._listening_from = 0
        tag = self._open.pop()
        if (self._open[-1], tag) == ("WorksheetOptions", "Visible"):
            self.hidden[self._sheet] = "Hidden" in "".join(self._pieces)
        elif (self._open[-1], tag) == ("Row", "Cell"):
            across, down = (max(0, int(self._cell.get(way, 0))) for way in ("MergeAcross", "MergeDown"))
            written, column = "".join(self._pieces), self._column - 1
            if written.strip() or "Formula" in self._cell:
                self.filled.add(self._sheet)
            if self._sheet == self._wanted and (value := self._value(written))[0]:
                self.found.append((self._row, column, *value))
                if across or down:
                    self.found.append(Merge(self._row, column, self._row + down, column + across))
            self._column += across

    def _value(self, written: str) -> Value:
        if "Formula" in self._cell and not written and self._type != "String":
            return self._cell["Formula"], Kind.UNCOMPUTED
        of_column = (style for columns, style in self._column_styles if self._column in columns)
        style = self._cell.get("StyleID") or self._row_style or next(of_column, "")
        display = self._displays.get(style, Display())
        try:
            if self._type == "Number":
                return number_cell(written.strip(), display, bool(self._epoch_1904))
            if self._type == "DateTime":
                return _datetime(datetime.fromisoformat(written.strip()), display)
        except ValueError:  # programs that write this format by hand call anything a number
            return written, Kind.TEXT
        if self._type == "Boolean":
            written = {"1": "true", "0": "false"}.get(written, written)
        return written, Kind.TEXT


def _datetime(when: datetime, display: Display) -> Value:
    if not when.tzinfo and (display.elapsed or when.date() == _DAY_ZERO.date()):
        leap_day = timedelta(days=when >= datetime(1900, 3, 1))  # which Excel counts, though it never was
        return clock_cell((when - _DAY_ZERO + leap_day) // timedelta(microseconds=1))
    return datetime_cell(when, display.clock)
