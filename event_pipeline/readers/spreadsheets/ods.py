"""The cells of an OpenDocument workbook."""

import re
from collections.abc import Callable, Iterator
from copy import copy
from datetime import datetime, timedelta
from decimal import Decimal
from typing import IO

from event_pipeline.readers.archives.expansion import Allowance
from event_pipeline.readers.spreadsheets.cells import (
    Cell,
    Display,
    Kind,
    Merge,
    Value,
    clock_cell,
    datetime_cell,
    number_cell,
)
from event_pipeline.readers.spreadsheets.zipped_xml import Attributes, parse

_CELLS = ("table:table-cell", "table:covered-table-cell")
_SPACING = {"text:tab": "\t", "text:line-break": "\n"}
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_CODE = re.compile(r"^\D*0|\d[-/)] ?\d")
_BYTES_OF_A_CELL = 32


class OdsBook:
    def __init__(self, content: Callable[[], IO[bytes]], allowance: Allowance, edition: int) -> None:
        self._content, self._allowance, self._edition = content, allowance, edition
        survey = _Handler(None, allowance, edition, set())
        for _ in parse(content(), survey.start, survey.end, survey.text):
            pass
        self.hidden, self._filled, self._padded = survey.hidden, survey.filled, survey.padded

    def has_cells(self, sheet: str) -> bool:
        return sheet in self._filled

    def cells(self, sheet: str) -> Iterator[Cell | Merge]:
        handler = _Handler(sheet, copy(self._allowance), self._edition, self._padded)
        for _ in parse(self._content(), handler.start, handler.end, handler.text):
            for first, count, cells in handler.rows:
                yield from ((row, *cell) for row in range(first, first + count) for cell in cells)
            handler.rows.clear()
        yield from handler.merges


class _Handler:
    """Notes every sheet, and collects the cells of the wanted one."""

    def __init__(self, wanted: str | None, allowance: Allowance, edition: int, padded: set[tuple[str, int]]) -> None:
        self.padded = padded  # the columns of each sheet that show some number as a code
        self.hidden: dict[str, bool] = {}
        self.filled: set[str] = set()
        self.rows: list[tuple[int, int, list[tuple[int, str, Kind]]]] = []
        self.merges: list[Merge] = []
        self._wanted, self._allowance, self._edition = wanted, allowance, edition
        self._hiding_styles: set[str] = set()
        self._style = self._sheet = ""
        self._row = self._repeats = self._column = self._paragraphs = 0
        self._non_data = 0  # how deep inside a comment or a drawing
        self._cells: list[tuple[int, str, Kind]] = []
        self._cell: Attributes = {}
        self._pieces: list[str] = []
        self._listening = False

    def start(self, tag: str, attributes: Attributes) -> None:
        if self._non_data or tag == "office:annotation" or tag.startswith("draw:"):
            self._non_data += 1
        elif tag in _CELLS:
            self._cell, self._pieces, self._paragraphs = attributes, [], 0
        elif tag == "text:p":
            self._pieces.append("\n" * bool(self._paragraphs))
            self._listening, self._paragraphs = True, self._paragraphs + 1
        elif tag == "text:s":
            self._allowance.spend(count := _count(attributes, "text:c"))
            self._pieces.append(" " * count)
        elif tag in _SPACING:
            self._pieces.append(_SPACING[tag])
        elif tag == "table:table-row":
            self._repeats, self._column, self._cells = _count(attributes, "table:number-rows-repeated"), 0, []
        elif tag == "table:table":
            self._sheet, self._row = attributes.get("table:name", ""), 1
            self.hidden[self._sheet] = attributes.get("table:style-name") in self._hiding_styles
        elif tag == "style:style":
            self._style = attributes.get("style:name", "")
        elif tag == "style:table-properties" and attributes.get("table:display") == "false":
            self._hiding_styles.add(self._style)

    def text(self, text: str) -> None:
        if self._listening and not self._non_data:
            self._pieces.append(text)

    def end(self, tag: str) -> None:
        if self._non_data:
            self._non_data -= 1
        elif tag == "text:p":
            self._listening = False
        elif tag in _CELLS:
            repeats = _count(self._cell, "table:number-columns-repeated")
            if self._wanted is None and self._edition >= 2 and _CODE.search(self._whole_number_shown()):
                self.padded.add((self._sheet, self._column))
            if self._sheet == self._wanted or self._sheet not in self.filled:
                self._add_cell(repeats)
            self._column += repeats
        elif tag == "table:table-row":
            if self._cells:
                self.rows.append((self._row, self._repeats, self._cells))
            self._row += self._repeats

    def _whole_number_shown(self) -> str:
        """The cell's text, if its digits are those of the stored number."""
        stored, shown = self._cell.get("office:value"), "".join(self._pieces)
        if not stored or shown == stored or self._cell.get("office:value-type") != "float":
            return ""
        return shown if re.sub(r"\D", "", shown).lstrip("0") == stored else ""

    def _add_cell(self, repeats: int) -> None:
        text, kind = _value(self._cell, "".join(self._pieces), bool(self._paragraphs), self._edition)
        if (self._sheet, self._column) in self.padded and (code := self._whole_number_shown()):
            text, kind = code.strip(), Kind.TEXT
        if text.strip():
            self.filled.add(self._sheet)
        if not text or self._sheet != self._wanted:
            return
        self._allowance.spend((repeats * self._repeats - 1) * (len(text) + _BYTES_OF_A_CELL))
        self._cells += [(column, text, kind) for column in range(self._column, self._column + repeats)]
        down, across = (_count(self._cell, f"table:number-{way}-spanned") for way in ("rows", "columns"))
        if down * across > 1:
            self.merges.append(Merge(self._row, self._column, self._row + down - 1, self._column + across - 1))


def _count(attributes: Attributes, name: str) -> int:
    return max(int(attributes.get(name, 1)), 1)


def _value(cell: Attributes, shown: str, has_paragraph: bool, edition: int) -> Value:
    type = cell.get("office:value-type")
    if cell.get("calcext:value-type") == "error" or ("table:formula" in cell and re.match(r"#[A-Z]|Err:", shown)):
        return shown or "#ERROR!", Kind.TEXT
    if type == "float" and (cell.get("office:value"), shown) in (("1", "TRUE"), ("0", "FALSE")):
        return shown.lower(), Kind.TEXT  # as LibreOffice saves a boolean that came from xlsx
    if type in ("float", "percentage", "currency") and "office:value" in cell:
        unit = "%" if type == "percentage" else cell.get("office:currency", "")
        text, kind = number_cell(cell["office:value"], Display(unit=unit))
        padded = shown != text and shown[:1] == "0" and re.sub("[- ]", "", shown).lstrip("0") == text
        return (shown, Kind.TEXT) if padded else (text, kind)
    if type == "date" and (written := cell.get("office:date-value")):
        when = datetime.fromisoformat(written)
        if when.microsecond % 1000 in (1, 999):  # the noise of a serial number
            when += timedelta(microseconds=round(when.microsecond, -3) - when.microsecond)
        return datetime_cell(when, ":" in shown)
    if type == "time" and (parts := _DURATION.fullmatch(cell.get("office:time-value", ""))):
        days, hours, minutes, seconds = (Decimal(part or 0) for part in parts.groups()[1:])
        length = (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * (-1 if parts[1] else 1)
        return clock_cell(round(length * 1_000_000) if edition >= 2 else round(float(length) * 1000) * 1000)
    if type == "boolean":
        return cell.get("office:boolean-value", shown).lower(), Kind.TEXT
    if "table:formula" in cell and not has_paragraph and type != "string":
        return cell["table:formula"].removeprefix("of:"), Kind.UNCOMPUTED
    return cell.get("office:string-value") or shown, Kind.TEXT
