"""The cells of a workbook in Excel's binary format, whose records are named here as in [MS-XLSB].

The quick libraries cannot serve, for the reasons that they cannot for xlsx.
"""

import io
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from struct import pack, unpack, unpack_from

from event_pipeline.readers.spreadsheets.cell_blocks import any_filled
from event_pipeline.readers.spreadsheets.cells import (
    BUILT_IN_FORMATS,
    Cell,
    Display,
    Kind,
    Merge,
    Value,
    display_of,
    number_cell,
)
from event_pipeline.readers.spreadsheets.packages import Package
from event_pipeline.schema.formats import EDITION


class _Record(IntEnum):
    ROW = 0
    BLANK = 1
    RK = 2
    ERROR = 3
    BOOL = 4
    REAL = 5
    STRING = 6
    SHARED_STRING = 7
    FORMULA_STRING = 8
    FORMULA_NUMBER = 9
    FORMULA_BOOL = 10
    FORMULA_ERROR = 11
    SST_ITEM = 19
    FORMAT = 44
    XF = 47
    RICH_STRING = 62
    END_SHEET = 130
    WORKBOOK_PROPERTIES = 153
    SHEET = 156
    MERGE = 176
    BEGIN_CELL_XFS = 617
    END_CELL_XFS = 618


_SHORT_CELLS = range(12, 19)  # BLANK to SHARED_STRING again, with no column: each follows the cell before
_ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}
_NO_STRING = 0xFFFFFFFF


class XlsbBook:
    def __init__(self, package: Package, workbook: str) -> None:
        self._package = package
        links = package.links(workbook)
        self._by_type = {link.type: link.part for link in links.values()}
        self.hidden: dict[str, bool] = {}
        self._sheets: dict[str, str] = {}
        self._epoch_1904 = False
        for record, data in self._records(workbook):
            if record == _Record.WORKBOOK_PROPERTIES:
                self._epoch_1904 = bool(data[0] & 1)
            elif record == _Record.SHEET:
                link, end = _string(data, 8)
                if link:
                    name = _string(data, end)[0]
                    self.hidden[name], self._sheets[name] = bool(data[0]), links[link].part

    def has_cells(self, sheet: str) -> bool:
        return any_filled(self.cells(sheet))

    def cells(self, sheet: str) -> Iterator[Cell | Merge]:
        row, column = 1, -1
        for record, data in self._records(self._sheets[sheet]):
            if record in _SHORT_CELLS:
                record, data = record - _SHORT_CELLS.start + _Record.BLANK, pack("<I", column + 1) + data
            if record == _Record.ROW:
                row, column = unpack_from("<I", data)[0] + 1, -1
            elif record <= _Record.FORMULA_ERROR or record == _Record.RICH_STRING:
                column, style = unpack_from("<II", data)
                text, kind = self._value(record, data[8:], style & 0xFFFFFF)
                if text:
                    yield row, column, text, kind
            elif record == _Record.MERGE:
                top, bottom, left, right = unpack_from("<4I", data)
                yield Merge(top + 1, left, bottom + 1, right)
            elif record == _Record.END_SHEET:
                return
        raise EOFError(f'the sheet "{sheet}" has no end')

    def _value(self, record: int, data: bytes, style: int) -> Value:
        match record:
            case _Record.RK | _Record.REAL | _Record.FORMULA_NUMBER:
                number = _packed_number(data) if record == _Record.RK else unpack_from("<d", data)[0]
                return number_cell(number, self._displays.get(style, Display()), self._epoch_1904)
            case _Record.SHARED_STRING:
                return self._strings[unpack_from("<I", data)[0]], Kind.TEXT
            case _Record.STRING | _Record.FORMULA_STRING | _Record.RICH_STRING:
                return _string(data, int(record == _Record.RICH_STRING))[0], Kind.TEXT
            case _Record.BOOL | _Record.FORMULA_BOOL:
                return str(bool(data[0])).lower(), Kind.TEXT
            case _Record.ERROR | _Record.FORMULA_ERROR:
                return _ERRORS.get(data[0], "#ERROR!"), Kind.TEXT
        return "", Kind.TEXT

    @cached_property
    def _strings(self) -> list[str]:
        records = self._records(self._by_type.get("sharedStrings", "xl/sharedStrings.bin"))
        return [_string(data, 1)[0] for record, data in records if record == _Record.SST_ITEM]

    @cached_property
    def _displays(self) -> dict[int, Display]:
        """By a cell's style number."""
        codes, used, is_for_cells = dict(BUILT_IN_FORMATS), list[int](), False
        for record, data in self._records(self._by_type["styles"]) if "styles" in self._by_type else ():
            if record == _Record.FORMAT:
                codes[unpack_from("<H", data)[0]] = _string(data, 2)[0]
            elif record in (_Record.BEGIN_CELL_XFS, _Record.END_CELL_XFS):
                is_for_cells = record == _Record.BEGIN_CELL_XFS
            elif record == _Record.XF and is_for_cells:
                used.append(unpack_from("<H", data, 2)[0])
        return {style: display_of(codes.get(number, ""), EDITION) for style, number in enumerate(used)}

    def _records(self, part: str) -> Iterator[tuple[int, bytes]]:
        with self._package.open(part) as member, io.BufferedReader(member) as stream:  # type: ignore[type-var]
            while stream.peek(1):
                record, size = _varint(stream), _varint(stream)
                if len(data := stream.read(size)) < size:
                    raise EOFError(f"{part} ends inside a record")
                yield record, data


def _varint(stream: io.BufferedIOBase) -> int:
    number = 0
    for shift in (0, 7, 14, 21):
        [byte] = unpack("B", stream.read(1))
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return number


def _string(data: bytes, at: int) -> tuple[str, int]:
    """Its text, and where it ends."""
    [length] = unpack_from("<I", data, at)
    size = 0 if length == _NO_STRING else 2 * length
    return unpack_from(f"{size}s", data, at + 4)[0].decode("utf-16-le"), at + 4 + size


def _packed_number(data: bytes) -> float:
    """Thirty bits of an integer or of a double, which may count hundredths."""
    [bits] = unpack_from("<i", data)
    number = float(bits >> 2) if bits & 2 else unpack("<d", pack("<Ii", 0, bits & ~3))[0]
    return number / 100 if bits & 1 else number
