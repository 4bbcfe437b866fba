"""Opens workbooks of every kind, and accounts for their sheets."""

import io
import re
import struct
from collections.abc import Iterator, Mapping
from decimal import InvalidOperation
from functools import cache, lru_cache, partial
from itertools import islice
from pathlib import Path
from xml.parsers.expat import ExpatError
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from event_pipeline.errors import UnreadableFile, few_of
from event_pipeline.readers.archives.containers import DAMAGE, damage_named
from event_pipeline.readers.archives.expansion import Allowance
from event_pipeline.readers.encodings import open_text
from event_pipeline.readers.other_formats import COMPOUND_FILE, has_stream
from event_pipeline.readers.rows import Reader
from event_pipeline.readers.spreadsheets.book import Book
from event_pipeline.readers.spreadsheets.cell_blocks import Found, one_by_one
from event_pipeline.readers.spreadsheets.cells import ENCRYPTED, Merge
from event_pipeline.readers.spreadsheets.grid import Grid
from event_pipeline.readers.spreadsheets.kept import Source, kept
from event_pipeline.readers.spreadsheets.ods import OdsBook
from event_pipeline.readers.spreadsheets.packages import Package
from event_pipeline.readers.spreadsheets.sheets import SheetReader
from event_pipeline.readers.spreadsheets.spreadsheet_ml import SpreadsheetMlBook
from event_pipeline.readers.spreadsheets.xlsb import XlsbBook
from event_pipeline.readers.spreadsheets.xlsx import XlsxBook
from event_pipeline.readers.xml.events import as_declared
from event_pipeline.schema.formats import EDITION, FileFormat, Limits

_BARE_XLS = re.compile(
    rb"\x09[\0\x02\x04\x08][\x04\x06\x08\x10]\0..[\x05\x10]\0", re.DOTALL
)  # with no compound file around it
_PROLOG = r"(?s)\s*+(?:(?:<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)\s*+)*+"
_XML_ROOTS = {
    "spreadsheet_ml": re.compile(_PROLOG + r"<(?:\w+:)?Workbook\s[^>]*urn:schemas-microsoft-com:office:spreadsheet"),
    "flat_ods": re.compile(_PROLOG + r"<office:document\s[^>]*opendocument\.spreadsheet"),
}
_HEAD_BYTES = 8192
_ODS = b"application/vnd.oasis.opendocument.spreadsheet"
_CELLS_GLANCED_AT = 50
_READINGS_KEPT = 2
_READING_BYTES = 1 << 18
# Besides its zip and XML, a workbook may lack a part that another refers to, or hold a number or date that is none.
_MALFORMED = (*DAMAGE, ExpatError, LookupError, OverflowError, InvalidOperation, struct.error)


def is_workbook(path: Path, edition: int = EDITION) -> bool:
    kind = _kind(path)
    return kind is not None and (edition >= 2 or kind not in _XML_ROOTS)


def open_workbook(path: Path, file_format: FileFormat, limits: Limits) -> Reader:
    """Reads `file_format.sheet`, or else the only sheet that has cells. Raises UnreadableFile."""
    source = Source.of(path, file_format, limits)
    sheet = kept((source, file_format.sheet), lambda: _read(source, file_format))
    return sheet.reader(file_format)


def sheets_to_read(path: Path, file_format: FileFormat, limits: Limits) -> list[str]:
    """The named sheet, or else all that have cells. Raises UnreadableFile.

    Sheets of notes come last, so that a cover sheet is not the one to shape a new table.
    """
    # The sheets are the same in every edition, and a new file is about to be read in the latest.
    book = _opened(Source.of(path, file_format.replace(edition=EDITION), limits))
    sheets = _chosen(book, file_format)
    return sorted(sheets, key=lambda sheet: _is_notes(book, sheet)) if len(sheets) > 1 else sheets


class _Sheet:
    """Its cells serve every way of reading it, such as with another header row."""

    def __init__(self, grid: Grid, notes: list[str]) -> None:
        self.nbytes = grid.nbytes + _READING_BYTES
        self.reader = lru_cache(_READINGS_KEPT)(partial(SheetReader, grid, notes=notes))


def _read(source: Source, file_format: FileFormat) -> _Sheet:
    book = _opened(source)
    sheets = _chosen(book, file_format)
    if len(sheets) > 1:
        raise UnreadableFile(f"it has several sheets: {few_of(sheets, quoted=True)}. Set the format's sheet.")
    [sheet] = sheets
    notes = [f'The sheet "{sheet}" is hidden in the workbook.'] if book.hidden[sheet] else []
    if empty := [name for name in book.hidden if not book.has_cells(name)]:
        notes.append(f"Empty sheets were passed over: {few_of(empty, quoted=True)}.")
    grid = Grid(book.cells(sheet), source.limits, source.allowance())
    if len(book.hidden) - len(empty) == 1:
        _opened.cache_clear()  # no other sheet needs its strings
    return _Sheet(grid, notes)


def _is_notes(book: Book, sheet: str) -> bool:
    glanced = islice(one_by_one(book.cells(sheet)), _CELLS_GLANCED_AT)
    lines = [cell[0] for cell in glanced if not isinstance(cell, Merge)]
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
    known = few_of(book.hidden, named, quoted=True)
    raise UnreadableFile(f'it has no sheet "{named}", only {known}. Correct the format\'s sheet.')


def _head(path: Path) -> str:
    """Enough to find ASCII markup in, whatever the encoding."""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES).replace(b"\0", b"").decode("ascii", "ignore")


def _kind(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(len(COMPOUND_FILE))
    if start == COMPOUND_FILE:
        if has_stream(path, "EncryptedPackage"):
            return "encrypted"
        return "xls" if has_stream(path, "Workbook") or has_stream(path, "Book") else None
    if start.startswith(b"PK\x03\x04"):
        return _zipped_kind(path)
    if _BARE_XLS.match(start):
        return "xls"
    head = _head(path)
    return next((kind for kind, root in _XML_ROOTS.items() if root.match(head)), None)


def _zipped_kind(path: Path) -> str | None:
    try:
        with ZipFile(path) as archive:
            if {member.compress_type for member in archive.infolist()} - {ZIP_STORED, ZIP_DEFLATED}:
                return None  # no workbook uses another method, and zipfile expands those without bound
            if Package(archive).workbook():
                return "package"
            with archive.open("mimetype") as declared:
                return "ods" if declared.read(len(_ODS)) == _ODS else None
    except (*_MALFORMED, RuntimeError):
        return None


@lru_cache(maxsize=1)  # its sheets are read in turn, and share its strings and styles
def _opened(source: Source) -> Book:
    path, edition, encoding = source.path, source.edition, source.encoding
    kind, allowance = _kind(path), source.allowance()
    if kind == "encrypted":
        raise UnreadableFile(ENCRYPTED)
    allowance.check(source.size)
    with damage_named("it", _MALFORMED):
        if kind == "xls":
            from event_pipeline.readers.spreadsheets.xls import XlsBook

            book: Book = XlsBook(path, edition)
        elif kind == "spreadsheet_ml":
            book = SpreadsheetMlBook(as_declared(open_text(path, encoding), _head(path), encoding), source.limits)
        elif kind == "flat_ods":
            book = OdsBook(lambda: path.open("rb"), allowance, edition)
        else:  # from memory, so that a book that is kept holds no file open
            book = _zipped_book(ZipFile(io.BytesIO(path.read_bytes())), allowance, edition)
    return _Guarded(book)


def _zipped_book(archive: ZipFile, allowance: Allowance, edition: int) -> Book:
    allowance.spend(sum(member.file_size for member in archive.infolist()))
    if any(member.flag_bits & 1 for member in archive.infolist()) or _is_locked(archive):
        raise UnreadableFile(ENCRYPTED)
    package = Package(archive)
    if not (workbook := package.workbook()):
        return OdsBook(partial(archive.open, "content.xml"), allowance, edition)
    return XlsbBook(package, workbook) if workbook.endswith(".bin") else XlsxBook(package, workbook, edition)


class _Guarded:
    """Names the damage that parsing meets, and no error of the code that takes the cells."""

    def __init__(self, book: Book) -> None:
        self._book, self._has_cells = book, cache(book.has_cells)
        self.hidden: Mapping[str, bool] = book.hidden

    def has_cells(self, sheet: str) -> bool:
        with damage_named("it", _MALFORMED):
            return self._has_cells(sheet)

    def cells(self, sheet: str) -> Iterator[Found]:
        with damage_named("it", _MALFORMED):
            yield from self._book.cells(sheet)


def _is_locked(package: ZipFile) -> bool:
    manifest = "META-INF/manifest.xml"
    return manifest in package.namelist() and b"encryption-data" in package.read(manifest)
