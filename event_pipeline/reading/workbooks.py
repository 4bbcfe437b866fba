"""Opens xlsx, xls and ods workbooks, and accounts for their sheets."""

import mmap
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from decimal import InvalidOperation
from itertools import islice
from pathlib import Path
from xml.parsers.expat import ExpatError
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from event_pipeline.errors import UnreadableFile
from event_pipeline.reading.containers import DAMAGE, damage_named
from event_pipeline.reading.expansion import Allowance
from event_pipeline.reading.ods import OdsBook
from event_pipeline.reading.rows import Reader
from event_pipeline.reading.sheet_cells import ENCRYPTED, Book, Cell, Merge
from event_pipeline.reading.sheet_grid import Grid
from event_pipeline.reading.sheets import SheetReader
from event_pipeline.reading.xlsx import WORKBOOK, XlsxBook
from event_pipeline.schema.formats import FileFormat, Limits

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_ODS = b"application/vnd.oasis.opendocument.spreadsheet"
_CELLS_GLANCED_AT = 50
# Besides its zip and XML, a workbook may lack a part that another refers to, or hold a number or date that is none.
_MALFORMED = (*DAMAGE, ExpatError, LookupError, OverflowError, InvalidOperation)


def is_workbook(path: Path) -> bool:
    return _kind(path) is not None


def open_workbook(path: Path, file_format: FileFormat, limits: Limits) -> Reader:
    """Reads `file_format.sheet`, or else the only sheet that has cells. Raises UnreadableFile."""
    with _opened(path, limits) as book:
        sheets = _chosen(book, file_format)
        if len(sheets) > 1:
            raise UnreadableFile(f"it has several sheets: {_listed(sheets)}. Set the format's sheet.")
        [sheet] = sheets
        notes = [f'The sheet "{sheet}" is hidden in the workbook.'] if book.hidden[sheet] else []
        if empty := [name for name in book.hidden if not book.has_cells(name)]:
            notes.append(f"Empty sheets were passed over: {_listed(empty)}.")
        grid = Grid(book.cells(sheet), limits, _allowance(path, limits))
    return SheetReader(grid, file_format, notes)


def sheets_to_read(path: Path, file_format: FileFormat, limits: Limits) -> list[str]:
    """The named sheet, or else all that have cells. Raises UnreadableFile.

    Sheets of notes come last, so that a cover sheet is not the one to shape a new table.
    """
    with _opened(path, limits) as book:
        sheets = _chosen(book, file_format)
        return sorted(sheets, key=lambda sheet: _is_notes(book, sheet)) if len(sheets) > 1 else sheets


def _is_notes(book: Book, sheet: str) -> bool:
    lines = [cell[0] for cell in islice(book.cells(sheet), _CELLS_GLANCED_AT) if not isinstance(cell, Merge)]
    return len(set(lines)) == len(lines)


def _chosen(book: Book, file_format: FileFormat) -> list[str]:
    if (named := file_format.sheet) is None:
        if sheets := [name for name in book.hidden if book.has_cells(name)]:
            return sheets
        raise UnreadableFile("it is empty: no sheet has cells. Ask for it to be sent again.")
    if named in book.hidden:
        return [named]
    if alike := [name for name in book.hidden if name.strip().casefold() == named.strip().casefold()]:
        return alike[:1]
    raise UnreadableFile(f'it has no sheet "{named}", only {_listed(list(book.hidden))}. Correct the format\'s sheet.')


def _listed(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names[:20]) + f" and {len(names) - 20} more" * (len(names) > 20)


def _allowance(path: Path, limits: Limits) -> Allowance:
    return Allowance(path.stat().st_size, limits, "document_bytes")


def _kind(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(len(_COMPOUND_FILE))
        if start == _COMPOUND_FILE:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                if _has_stream(data, "EncryptedPackage"):
                    return "encrypted"
                holds_sheets = _has_stream(data, "Workbook") or _has_stream(data, "Book")
                return "xls" if holds_sheets else None
        if not start.startswith(b"PK\x03\x04"):
            return None
        try:
            with ZipFile(file) as package:
                if {member.compress_type for member in package.infolist()} - {ZIP_STORED, ZIP_DEFLATED}:
                    return None  # no workbook uses another method, and zipfile expands those without bound
                names = {name.lower().replace("\\", "/") for name in package.namelist()}
                if WORKBOOK in names or "xl/workbook.bin" in names:
                    return "xlsx" if WORKBOOK in names else "xlsb"
                with package.open("mimetype") as declared:
                    return "ods" if declared.read(len(_ODS)) == _ODS else None
        except (*DAMAGE, KeyError, RuntimeError):
            return None


def _has_stream(data: mmap.mmap, name: str) -> bool:
    """A compound file's directory has an entry every 128 bytes, which starts with the stream's name."""
    return any(found.start() % 128 == 0 for found in re.finditer(f"{name}\0".encode("utf-16-le"), data))


@contextmanager
def _opened(path: Path, limits: Limits) -> Iterator[Book]:
    kind, allowance = _kind(path), _allowance(path, limits)
    if kind == "encrypted":
        raise UnreadableFile(ENCRYPTED)
    if kind == "xlsb":
        raise UnreadableFile("it is in Excel's binary format, xlsb. Ask for it as xlsx.")
    allowance.check(path.stat().st_size)
    with ExitStack() as opened:
        with damage_named("it", _MALFORMED):
            if kind == "xls":
                from event_pipeline.reading.xls import XlsBook

                book: Book = XlsBook(path)
            else:
                package = opened.enter_context(ZipFile(path))
                allowance.spend(sum(member.file_size for member in package.infolist()))
                if any(member.flag_bits & 1 for member in package.infolist()) or (
                    kind == "ods" and _is_locked(package)
                ):
                    raise UnreadableFile(ENCRYPTED)
                book = OdsBook(package, allowance) if kind == "ods" else XlsxBook(package)
        yield _Guarded(book)


class _Guarded:
    """Names the damage that parsing meets, and no error of the code that takes the cells."""

    def __init__(self, book: Book) -> None:
        self._book = book
        self.hidden: Mapping[str, bool] = book.hidden

    def has_cells(self, sheet: str) -> bool:
        with damage_named("it", _MALFORMED):
            return self._book.has_cells(sheet)

    def cells(self, sheet: str) -> Iterator[Cell | Merge]:
        with damage_named("it", _MALFORMED):
            yield from self._book.cells(sheet)


def _is_locked(package: ZipFile) -> bool:
    manifest = "META-INF/manifest.xml"
    return manifest in package.namelist() and b"encryption-data" in package.read(manifest)
