"""Chooses the reader for a file. Its content decides, since partners' file names mislead."""

import re
from pathlib import Path

from event_pipeline.errors import UnreadableFile
from event_pipeline.reading.decoding import open_text
from event_pipeline.reading.delimited import DelimitedReader
from event_pipeline.reading.rows import Reader
from event_pipeline.schema.formats import FileFormat, Limits

_HEAD_BYTES = 1 << 16
_BINARY_FORMATS = {
    "a zip archive or a workbook": rb"PK(?:\x03\x04|\x05\x06)",
    "an old or encrypted Office file": rb"\xd0\xcf\x11\xe0",
    "compressed with gzip": rb"\x1f\x8b",
    "compressed with bzip2": rb"BZh[1-9]1AY&SY",
    "compressed with zstd": rb"\x28\xb5\x2f\xfd",
    "a tar archive": rb"(?s:.{257})ustar(?:\0|  \0)",
    "Parquet": rb"PAR1\x15",
    "Avro": rb"Obj\x01",
    "ORC": rb"ORC\n?[\0-\x08\x0b\x0e-\x1f]",
    "a PDF document": rb"%PDF-\d",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
}
_TEXT_FORMATS = {
    "JSON": r'\s*(?:\{\s*(?:"[^"\n]*"\s*:|\}\s*$)|\[\s*(?:[{\[]|\]\s*$))',
    "a web page": r"(?i)\s*<(?:!doctype html|html)",
    "XML": r"\s*<(?:\?xml|!--|!DOCTYPE|[\w:.-]+(?:\s[^<>]*)?>\s*<)",
}


def open_file(path: Path, name: str, file_format: FileFormat, limits: Limits) -> Reader:
    """`name` is what the partner called the file. Raises UnreadableFile."""
    size = path.stat().st_size
    if size > limits.file_bytes:
        raise UnreadableFile(
            f"The file has {size:,} bytes; the limit is {limits.file_bytes:,}. Split it, or raise limits.file_bytes."
        )
    with path.open("rb") as file:
        start = file.read(512)
    for kind, signature in _BINARY_FORMATS.items():
        if re.match(signature, start):
            raise _not_delimited(kind)
    text = open_text(path, file_format.encoding)
    head = text.decode(next(text.pieces(_HEAD_BYTES), b""))
    for kind, opening in _TEXT_FORMATS.items():
        if file_format.delimiter is None and re.match(opening, head):
            raise _not_delimited(kind)
    return DelimitedReader(text, head, file_format, limits)


def _not_delimited(kind: str) -> UnreadableFile:
    return UnreadableFile(f"The file is {kind}, not delimited text. Ask for it as CSV.")
