"""Chooses the reader for a file. Its content decides, since partners' file names mislead."""

import re
from functools import lru_cache
from pathlib import Path

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.columnar.orc import open_orc
from event_pipeline.readers.columnar.parquet import open_parquet
from event_pipeline.readers.csv.reader import DelimitedReader
from event_pipeline.readers.encodings import open_text
from event_pipeline.readers.json.reader import is_json, open_json
from event_pipeline.readers.other_formats import is_lines, refuse_other_format, refuse_remnant
from event_pipeline.readers.rows import Reader
from event_pipeline.readers.spreadsheets.html_tables import is_html, open_html
from event_pipeline.readers.spreadsheets.workbooks import is_workbook, open_workbook
from event_pipeline.readers.xml.reader import is_xml, open_xml
from event_pipeline.schema.formats import FileFormat, Limits

_HEAD_BYTES = 1 << 16
_WORTH_KEEPING_BYTES = 1 << 18
_PARQUET = re.compile(rb"PAR1(?:\x15|\Z)")
_ORC = re.compile(rb"ORC(?:\n?[\0-\x08\x0b\x0e-\x1f]|..\0)", re.DOTALL)  # the latter heads a compressed block


def open_file(path: Path, name: str, file_format: FileFormat, limits: Limits) -> Reader:
    """`name` is what the partner called the file. Raises UnreadableFile."""
    status = path.stat()
    if status.st_size > limits.file_bytes:
        raise UnreadableFile(
            f"it has {status.st_size:,} bytes; the limit is {limits.file_bytes:,}. "
            "Split it, or raise limits.file_bytes."
        )
    if is_workbook(path, file_format.edition):
        return open_workbook(path, file_format, limits)
    if status.st_size < _WORTH_KEEPING_BYTES:
        return _open(path, name, file_format, limits)
    return _open_once(path, name, file_format, limits, (status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=32)
def _open_once(path: Path, name: str, file_format: FileFormat, limits: Limits, _version: object) -> Reader:
    """Some readers scan the whole file to learn its headers, and a load opens it several times."""
    return _open(path, name, file_format, limits)


def _open(path: Path, name: str, file_format: FileFormat, limits: Limits) -> Reader:
    with path.open("rb") as file:
        start = file.read(512)
        file.seek(max(0, path.stat().st_size - 4))
        end = file.read()
    may_be_binary = not is_lines(start)
    if _PARQUET.match(start) or (may_be_binary and start[:4] == end == b"PAR1"):
        return open_parquet(path, file_format, limits)
    if _ORC.match(start) or (may_be_binary and start[:3] == end[:3] == b"ORC"):
        return open_orc(path, file_format, limits)
    if start.startswith(b"Obj\x01"):
        from event_pipeline.readers.columnar.avro import open_avro

        return open_avro(path, file_format, limits)
    refuse_other_format(path, start, file_format.edition)
    if may_be_binary and file_format.edition >= 2:
        refuse_remnant(name, start)
    text = open_text(path, file_format.encoding).in_edition(file_format.edition)
    head = text.decode(next(text.pieces(_HEAD_BYTES), b""))
    if is_html(head, file_format.edition):
        return open_html(text, head, file_format, limits)
    # A partner whose delimiter is set may also send other formats, so only a looser sign of them gives way to it.
    if is_xml(head) and (file_format.delimiter is None or head.lstrip().startswith("<?xml")):
        return open_xml(text, head, file_format, limits)
    if is_json(head, file_format.edition) and (
        file_format.delimiter is None or re.search(r"(?i)\.(?:nd)?jsonl?\b", name)
    ):
        return open_json(text, head, name, file_format, limits)
    return DelimitedReader(text, head, file_format, limits)
