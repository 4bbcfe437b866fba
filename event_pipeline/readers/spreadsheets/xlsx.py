"""The cells of an xlsx workbook.

The quick libraries cannot serve: they give no number formats, read a formula with no value as an empty cell,
and allocate the whole rectangle up to the farthest cell.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial

from event_pipeline.readers.spreadsheets.cell_blocks import Found, Values, any_filled
from event_pipeline.readers.spreadsheets.cells import BUILT_IN_FORMATS, Display, display_of
from event_pipeline.readers.spreadsheets.packages import Package
from event_pipeline.readers.spreadsheets.shared_strings import read_strings
from event_pipeline.readers.spreadsheets.tags import unescaped
from event_pipeline.readers.spreadsheets.xlsx_sheet import read_sheet
from event_pipeline.readers.spreadsheets.xlsx_values import TRUE, Meanings

_FORMULA_VALUE = re.compile(rb"</f><v>([^<]{1,2})")


class XlsxBook:
    def __init__(self, package: Package, workbook: str, edition: int) -> None:
        self._package, self._edition = package, edition
        links = package.links(workbook)
        self._by_type = {link.type: link.part for link in links.values()}
        self.hidden: dict[str, bool] = {}
        self._sheets: dict[str, str] = {}
        self._epoch_1904 = self._calculates_on_opening = False
        for tag, found in package.elements(workbook, "sheet", "workbookPr", "calcPr"):
            self._epoch_1904 |= found.get("date1904") in TRUE
            self._calculates_on_opening |= found.get("fullCalcOnLoad") in TRUE
            if tag == "sheet" and (link := next((found[key] for key in found if key.endswith(":id")), None)):
                name = unescaped(found["name"])
                self.hidden[name] = found.get("state", "visible") != "visible"
                self._sheets[name] = links[link].part

    def has_cells(self, sheet: str) -> bool:
        return any_filled(self._cells(sheet, lambda: False))

    def cells(self, sheet: str) -> Iterator[Found]:
        return self._cells(sheet, cache(lambda: self._calculates_on_opening and self._only_zeros_are_stored(sheet)))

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

    def _cells(self, sheet: str, zeros_are_placeholders: Callable[[], bool]) -> Iterator[Found]:
        meanings = Meanings(self._displays, self._epoch_1904, lambda: self._strings, zeros_are_placeholders)
        return read_sheet(partial(self._package.open, self._sheets[sheet]), meanings)

    @cached_property
    def _strings(self) -> Values:
        return read_strings(partial(self._package.open, self._by_type.get("sharedStrings", "xl/sharedStrings.xml")))

    @cached_property
    def _displays(self) -> dict[str, Display]:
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
