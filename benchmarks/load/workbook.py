"""An xlsx workbook of a known layout, with shared strings as Excel writes them and with inline strings."""

import random
import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

import xlsxwriter
from meter import PROGRAM, SEED_ROWS, TABLE, Bench, Cost, Figure, measured, ratio

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.settings import load_settings

_HEADERS = ("Delivery ID", "Parcels", "Charge", "Weight", "Delivered On", "Carrier", "Depot", "Note")
_WORDS = ("left", "with", "neighbour", "porch", "gate", "R&D", "fragile", "façade", "<rear>", "door", "Søren", "ring")
_SHEET, _STRINGS = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"
_ROOT = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\r\n<{} xmlns="{}">'
_SPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"


def _rows(first: int, count: int) -> Iterator[tuple]:
    chance = random.Random(first)
    for number in range(first, first + count):
        parcels, cents, grams, day, carrier, depot = (chance.randrange(1, n) for n in (9, 300_000, 40_000, 700, 80, 24))
        note = f"{' '.join(chance.choices(_WORDS, k=7))} at {chance.randrange(1000)}"
        yield number, parcels, cents / 100, grams / 1000, 45_000 + day, f"Søren's Vans {carrier}", f"Yard {depot}", note


def write(path: Path, first: int, count: int, is_inline: bool = False) -> Path:
    """XlsxWriter makes the package and its styles. The rows are spelled here, in a tenth of its time."""
    with xlsxwriter.Workbook(frame := path.with_suffix(".frame")) as book:
        sheet = book.add_worksheet("Deliveries")
        for column, code in enumerate(("#,##0.00", "dd/mm/yyyy")):
            sheet.write(0, column, "styled", book.add_format({"num_format": code}))
    strings: dict[str, int] = {}
    styles = {"C": ' s="1"', "E": ' s="2"'}

    def cell(letter: str, line: int, value: str | float) -> str:
        if not isinstance(value, str):
            return f'<c r="{letter}{line}"{styles.get(letter, "")}><v>{value:.17g}</v></c>'
        if is_inline:
            return f'<c r="{letter}{line}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f'<c r="{letter}{line}" t="s"><v>{strings.setdefault(value, len(strings))}</v></c>'

    def row(line: int, values: tuple) -> str:
        cells = "".join(cell(letter, line, value) for letter, value in zip("ABCDEFGH", values, strict=True))
        return f'<row r="{line}" spans="1:8">{cells}</row>'

    rows = row(1, _HEADERS) + "".join(row(line, values) for line, values in enumerate(_rows(first, count), 2))
    items = "".join(f"<si><t>{escape(text)}</t></si>" for text in strings)
    parts = {
        _SHEET: f"{_ROOT.format('worksheet', _SPACE)}<sheetData>{rows}</sheetData></worksheet>",
        _STRINGS: f"{_ROOT.format('sst', _SPACE)}{items}</sst>",
    }
    with ZipFile(frame) as empty, ZipFile(path, "w", ZIP_DEFLATED, compresslevel=3) as package:
        for name in empty.namelist():
            package.writestr(name, parts.get(name) or empty.read(name))
    frame.unlink()
    return path


def _ours(path: Path, rows: int, home: Path) -> Cost:
    ingest = partial(measured, home, PROGRAM, "ingest", "--partner", "partner", "--table", TABLE)
    ingest(write(home / "first.xlsx", 1, SEED_ROWS), "--yes")
    cost = ingest(path)
    batches = Pipeline(load_settings(home)).lake.open(TABLE).batches(["_line"])
    if (found := sum(map(len, batches))) != SEED_ROWS + rows:
        raise SystemExit(f"After {path.name} the table has {found:,} rows, not {SEED_ROWS + rows:,}.")
    return cost


def figures(bench: Bench) -> Iterator[Figure]:
    if not find_spec("python_calamine"):
        print("python-calamine is not installed, so workbooks are left out.", file=sys.stderr)
        return
    rows, peak = bench.scaled(500_000), 0.0
    for strings in ("shared", "inline"):
        path = write(bench.folder / f"{strings}.xlsx", SEED_ROWS + 1, rows, strings == "inline")
        costs = bench.in_turns({"ours": partial(_ours, path, rows), "append": partial(bench.peer, "append", path)})
        work = f"A workbook of {rows:,} rows with {strings} strings, against python-calamine and a plain append"
        yield ratio(work, costs["ours"], costs["append"], 2)
        peak = max(peak, *(cost.mebibytes for cost in costs["ours"]))
    yield Figure("Peak memory for a workbook", peak, 600, unit=" MiB")
