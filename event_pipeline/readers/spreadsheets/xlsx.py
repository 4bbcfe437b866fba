"""The cells of an xlsx workbook.

The quick libraries cannot serve: they give no number formats, read a formula with no value as an empty cell,
and allocate the whole rectangle up to the farthest cell.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache, cached_property

from event_pipeline.readers.spreadsheets.cells import (
    BUILT_IN_FORMATS,
    Cell,
    Display,
    Kind,
    Merge,
    Value,
    any_filled,
    datetime_cell,
    display_of,
    number_cell,
)
from event_pipeline.readers.spreadsheets.packages import Package
from event_pipeline.readers.spreadsheets.zipped_xml import Attributes, parse

_ESCAPE = re.compile("_x((?![dD][89a-fA-F])[0-9a-fA-F]{4})_")
_RANGE = re.compile(r"([A-Z]{1,3})(\d{1,7}):([A-Z]{1,3})(\d{1,7})")
_FORMULA_VALUE = re.compile(rb"</f><v>([^<]{1,2})")
_TRUE = ("1", "true")
_PLAIN = Display()


class XlsxBook:
    def __init__(self, package: Package, workbook: str, edition: int) -> None:
        self._package, self._edition = package, edition
        links = package.links(workbook)
        self._by_type = {link.type: link.part for link in links.values()}
        self.hidden: dict[str, bool] = {}
        self._sheets: dict[str, str] = {}
        self.epoch_1904 = self._calculates_on_opening = False
        for tag, found in package.elements(workbook, "sheet", "workbookPr", "calcPr"):
            self.epoch_1904 |= found.get("date1904") in _TRUE
            self._calculates_on_opening |= found.get("fullCalcOnLoad") in _TRUE
            if tag == "sheet" and (link := next((found[key] for key in found if key.endswith(":id")), None)):
                name = _unescaped(found["name"])
                self.hidden[name] = found.get("state", "visible") != "visible"
                self._sheets[name] = links[link].part

    def has_cells(self, sheet: str) -> bool:
        return any_filled(self._cells(sheet, False))

    def cells(self, sheet: str) -> Iterator[Cell | Merge]:
        return self._cells(sheet, self._calculates_on_opening and self._only_zeros_are_stored(sheet))

    def _only_zeros_are_stored(self, sheet: str) -> bool:
        """Programs that write formulas without calculating them store 0 for each."""
        formulas, tail = False, b""
        with self._package.open(self._sheets[sheet]) as stream:
            while piece := stream.read(1 << 20):
                stored = set(_FORMULA_VALUE.findall(tail + piece))
                if stored - {b"0"}:
                    return False
                formulas, tail = formulas or bool(stored), piece[-64:]
        return formulas

    def _cells(self, sheet: str, placeholders: bool) -> Iterator[Cell | Merge]:
        handler = _SheetHandler(self, placeholders)
        for _ in parse(self._package.open(self._sheets[sheet]), handler.start, handler.end, handler.text):
            yield from handler.found
            handler.found.clear()

    @cached_property
    def strings(self) -> list[str]:
        handler = _StringsHandler()
        stream = self._package.open(self._by_type.get("sharedStrings", "xl/sharedStrings.xml"))
        for _ in parse(stream, handler.start, handler.end, handler.text):
            pass
        return handler.strings

    @cached_property
    def displays(self) -> dict[str, Display]:
        """By a cell's style number."""
        codes, used, section = dict(BUILT_IN_FORMATS), list[int](), ""
        if "styles" in self._by_type:
            sections = ("numFmts", "cellStyleXfs", "cellXfs", "dxfs")
            for tag, found in self._package.elements(self._by_type["styles"], "numFmt", "xf", *sections):
                if tag in sections:
                    section = tag
                elif section == "numFmts":
                    codes[int(found["numFmtId"])] = found.get("formatCode", "")
                elif section == "cellXfs":
                    used.append(int(found.get("numFmtId", 0)))
        return {str(style): display_of(codes.get(number, ""), self._edition) for style, number in enumerate(used)}


class _StringsHandler:
    def __init__(self) -> None:
        self.strings: list[str] = []
        self._pieces: list[str] = []
        self._listening = self._phonetic = False

    def start(self, tag: str, _: Attributes) -> None:
        tag = tag.rpartition(":")[2]
        self._phonetic |= tag == "rPh"
        self._listening = tag == "t" and not self._phonetic

    def text(self, text: str) -> None:
        if self._listening:
            self._pieces.append(text)

    def end(self, tag: str) -> None:
        tag = tag.rpartition(":")[2]
        self._listening = False
        self._phonetic &= tag != "rPh"
        if tag == "si":
            self.strings.append(_unescaped("".join(self._pieces)))
            self._pieces = []


class _SheetHandler:
    def __init__(self, book: XlsxBook, placeholders: bool) -> None:
        self.found: list[Cell | Merge] = []
        self._book, self._displays, self._placeholders = book, book.displays, placeholders
        self._row, self._column = 0, -1
        self._cell: Attributes = {}
        self._value: list[str] | None = None
        self._formula: list[str] | None = None
        self._sink: list[str] | None = None
        self._phonetic = self._is_inline = False

    def start(self, tag: str, attributes: Attributes) -> None:
        if ":" in tag:
            tag = tag.rpartition(":")[2]
        if tag == "c":
            self._cell, self._value, self._formula, self._phonetic = attributes, None, None, False
            place = attributes.get("r")
            self._column = _column(place.rstrip("0123456789")) if place else self._column + 1
            self._is_inline = False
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
        elif tag == "mergeCell" and (ends := _RANGE.fullmatch(attributes.get("ref", ""))):
            self.found.append(Merge(int(ends[2]), _column(ends[1]), int(ends[4]), _column(ends[3])))

    def text(self, text: str) -> None:
        if self._sink is not None:
            self._sink.append(text)

    def end(self, tag: str) -> None:
        self._sink = None
        if tag == "c" or tag.endswith(":c"):
            text, kind = self._read("".join(self._value or ()), self._cell.get("t", "n"))
            if text:
                self.found.append((self._row, self._column, text, kind))

    def _read(self, text: str, type: str) -> Value:
        unstored = text == "0" if self._placeholders and text else not text and (type != "str" or self._value is None)
        if self._formula is not None and unstored:
            return "=" + "".join(self._formula), Kind.UNCOMPUTED
        if not text:
            return "", Kind.TEXT
        if type == "n":
            return number_cell(text, self._displays.get(self._cell.get("s", "0"), _PLAIN), self._book.epoch_1904)
        if type == "s":
            return self._book.strings[int(text)], Kind.TEXT
        if type == "b":
            return str(text in _TRUE).lower(), Kind.TEXT
        if type == "d" and "-" in text:
            display = self._displays.get(self._cell.get("s", "0"), _PLAIN)
            return datetime_cell(datetime.fromisoformat(text), display.clock)
        return _unescaped(text), Kind.TEXT


@cache
def _column(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError("a cell has no valid address")
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text
