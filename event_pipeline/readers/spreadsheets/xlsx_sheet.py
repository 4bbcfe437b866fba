"""The cells of one sheet of an xlsx workbook."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import IO

import pyarrow as pa

from event_pipeline.readers.spreadsheets.bulk_xml import Take, parse_in_bulk
from event_pipeline.readers.spreadsheets.cell_blocks import Found
from event_pipeline.readers.spreadsheets.cells import Kind, Merge, Value
from event_pipeline.readers.spreadsheets.xlsx_rows import RegularRows, row_pattern
from event_pipeline.readers.spreadsheets.xlsx_values import Meanings
from event_pipeline.readers.spreadsheets.zipped_xml import Attributes

_RANGE = re.compile(r"([A-Z]{1,3})(\d{1,7}):([A-Z]{1,3})(\d{1,7})")


def read_sheet(open_part: Callable[[], IO[bytes]], meanings: Meanings) -> Iterator[Found]:
    handler = _Handler(meanings)
    for _ in parse_in_bulk(open_part, handler):
        yield from handler.found
        handler.found.clear()


class _Handler:
    element = "row"

    def __init__(self, meanings: Meanings) -> None:
        self.found: list[Found] = []
        self._meanings = meanings
        self._row, self._column = 0, -1
        self._cell: Attributes = {}
        self._value: list[str] | None = None
        self._formula: list[str] | None = None
        self._sink: list[str] | None = None
        self._phonetic = self._is_inline = False
        self._open_cells = self._open_lists = 0

    def start(self, tag: str, attributes: Attributes) -> None:
        if ":" in tag:
            tag = tag.rpartition(":")[2]
        if tag == "c":
            self._cell, self._value, self._formula, self._phonetic = attributes, None, None, False
            place = attributes.get("r")
            self._column = _column(place.rstrip("0123456789")) if place else self._column + 1
            self._is_inline = False
            self._open_cells += 1
        elif (tag == "v" and not self._is_inline) or (tag == "t" and not self._phonetic):
            self._sink = self._value = self._value or []
        elif tag == "is":  # a stored value beside an inline string is only a copy of it
            self._cell, self._value, self._is_inline = self._cell | {"t": "inlineStr"}, None, True
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), -1
        elif tag == "f":
            self._sink = self._formula = []
        elif tag == "rPh":
            self._phonetic = True
        elif tag == "sheetData":
            self._open_lists += 1
        elif tag == "mergeCell" and (ends := _RANGE.fullmatch(attributes.get("ref", ""))):
            self.found.append(Merge(int(ends[2]), _column(ends[1]), int(ends[4]), _column(ends[3])))

    def text(self, text: str) -> None:
        if self._sink is not None:
            self._sink.append(text)

    def end(self, tag: str) -> None:
        self._sink = None
        if ":" in tag:
            tag = tag.rpartition(":")[2]
        if tag == "c":
            self._open_cells -= 1
            text, kind = self._read("".join(self._value or ()), self._cell.get("t", "n"))
            if text:
                self.found.append((self._row, self._column, text, kind))
        elif tag == "sheetData":
            self._open_lists -= 1

    def _read(self, text: str, type: str) -> Value:
        if self._formula is not None and self._lacks_result(text, type):
            return "=" + "".join(self._formula), Kind.UNCOMPUTED
        return self._meanings.value(text, type, self._meanings.display(self._cell)) if text else ("", Kind.TEXT)

    def _lacks_result(self, text: str, type: str) -> bool:
        if text:
            return text == "0" and self._meanings.zeros_are_placeholders()
        return type != "str" or self._value is None

    @property
    def is_in_list(self) -> bool:
        return bool(self._open_lists) and not self._open_cells and 0 <= self._row < 2**31

    def pattern(self, prefix: str) -> str:
        return row_pattern(prefix)

    def read(self, elements: pa.Array, prefix: str) -> Take:
        rows = RegularRows(elements, prefix, self._meanings)

        def take(first: int, stop: int) -> None:
            block, self._row, self._column = rows.cells(first, stop, self._row)
            self.found.append(block)

        return take


@cache
def _column(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError("a cell has no valid address")
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1
