"""Writes workbooks and containers for tests. A sheet is a list of rows, and None is an empty cell."""

import io
import tarfile
import zipfile
from datetime import date, datetime, time
from typing import Any, NamedTuple
from xml.sax.saxutils import escape, quoteattr

import openpyxl
import xlsxwriter
import xlwt

_CODES = {date: "dd/mm/yyyy", datetime: "yyyy-mm-dd hh:mm", time: "hh:mm"}


class Shown(NamedTuple):
    value: Any
    code: str


def _cells(rows):
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if cell is not None:
                yield row, column, *(cell if isinstance(cell, Shown) else (cell, _CODES.get(type(cell), "General")))


def xlsx(sheets, merges=(), hidden=(), epoch_1904=False):
    """A merge is (top, left, bottom, right), from 0."""
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True, "date_1904": epoch_1904, "strings_to_urls": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for merge in merges:
                sheet.merge_range(*merge, "")
            for row, column, value, code in _cells(rows):
                sheet.write(row, column, value, book.add_format({"num_format": code}))
            if name in hidden:
                sheet.hide()
    return out.getvalue()


def other_xlsx(sheets, change=None):
    """From a second writer, which stores no value for a formula."""
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row, column, value, code in _cells(rows):
            sheet.cell(row + 1, column + 1, value).number_format = code
    if change:
        change(book)
    book.save(out)
    return out.getvalue()


def xls(sheets, merges=(), hidden=(), epoch_1904=False):
    book, out = xlwt.Workbook(style_compression=2), io.BytesIO()
    book.dates_1904 = epoch_1904
    for name, rows in sheets.items():
        sheet = book.add_sheet(name, cell_overwrite_ok=True)
        sheet.visibility = int(name in hidden)
        for top, left, bottom, right in merges:
            sheet.merge(top, bottom, left, right)
        for row, column, value, code in _cells(rows):
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=code))
    book.save(out)
    return out.getvalue()


def ods(sheets, merges=(), hidden=(), epoch_1904=False):
    spans = {(top, left): (bottom - top + 1, right - left + 1) for top, left, bottom, right in merges}

    def cell(value, down, across):
        start = f'<table:table-cell table:number-rows-spanned="{down}" table:number-columns-spanned="{across}"'
        if value is None:
            return start + "/>"
        type, name, written = "float", "value", repr(value)
        if isinstance(value, bool):
            type, name, written = "boolean", "boolean-value", written.lower()
        elif isinstance(value, date):
            type, name, written = "date", "date-value", value.isoformat()
        elif isinstance(value, time):
            type, name, written = "time", "time-value", f"{value:PT%HH%MM%SS}"
        stored = "" if isinstance(value, str) else f' office:value-type="{type}" office:{name}="{written}"'
        shown = "".join(f"<text:p>{escape(line)}</text:p>" for line in str(value).split("\n"))
        return f"{start}{stored}>{shown}</table:table-cell>"

    tables = ""
    for name, rows in sheets.items():
        tables += f'<table:table table:name={quoteattr(name)} table:style-name="{"off" if name in hidden else "on"}">'
        for row, values in enumerate(rows):
            cells = (cell(value, *spans.get((row, column), (1, 1))) for column, value in enumerate(values))
            tables += f"<table:table-row>{''.join(cells)}</table:table-row>"
        tables += "</table:table>"
    return ods_of(tables)


def ods_of(tables, prolog=""):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "style", "table", "text")
    )
    content = (
        f'{prolog}<office:document-content {spaces}><office:automatic-styles><style:style style:name="off">'
        '<style:table-properties table:display="false"/></style:style></office:automatic-styles>'
        f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body></office:document-content>"
    )
    return zipped([("mimetype", b"application/vnd.oasis.opendocument.spreadsheet"), ("content.xml", content.encode())])


def zipped(members, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, data in members:
            archive.writestr(name, data)
    return out.getvalue()


def tarred(members, compression=""):
    """A member whose data is a string is a link to that path."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{compression}") as archive:
        for name, data in members:
            member = tarfile.TarInfo(name)
            if isinstance(data, str):
                member.type, member.linkname, data = tarfile.SYMTYPE, data, b""
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return out.getvalue()
