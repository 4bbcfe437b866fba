"""A sound file of each format, and seeded ways to damage one."""

import bz2
import gzip
import io
import re
import zipfile
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache

import pyarrow as pa

from event_pipeline_tests.readers import spreadsheets, writers
from event_pipeline_tests.readers.spreadsheets import tarred, zipped

_TABLE = pa.table(
    {
        "id": [1, 2, 3, 4],
        "name": ["Ann", 'B "é" ö', None, "D,\nd"],
        "price": [Decimal("1.25"), Decimal("-20.00"), None, Decimal("3.50")],
        "day": [date(2025, 3, 13 + n) for n in range(4)],
        "at": [datetime(2025, 3, 13, 9 + n, 30) for n in range(4)],
        "tags": [["a", "b"], [], None, ["c"]],
        "place": [{"town": "Leeds", "paid": True}, None, {"town": "York", "paid": False}, {"town": None, "paid": True}],
    }
)
_CSV = (
    'Sales\n\nid,name,price,day,at\n1,Ann,"£1,200.25",13/03/2025,2025-03-13T09:30:00+01:00\n'
    '2,"B ""é""",(20.00),14/03/2025,2025-03-13T10:30:00Z\n3,"D,\nd",3.5e2,15/03/2025,\nTotal,,1530.25,,\n'
)
_SHEETS = {
    "Sales": [
        ["id", "name", "share", "day", "at", "paid"],
        *([n, f"é{n}", n / 8, date(2025, 3, 13 + n), time(9, n), n > 1] for n in range(4)),
    ],
    "Notes": [["Sent in March"]],
}
_ODD = (
    *(b"", b"-1", b"0", b"1e999", b"nan", b"-inf", b"9" * 25, b"9" * 5000, b"1e-400", b"\xc2\xb2", b"\xd9\xa3"),
    *(b"\0", b"\xff\xfe", b"\xed\xa0\x80", b"\\ud800", b"&#0;", b'"', b"\r", b"\n", b"[", b"{}", b"[[]]", b"null"),
    *(b"0000-00-00", b"9999-12-31T23:59:59.999999", b"0001-01-01T00:00:00+14:00", b"<a/>", b"[" * 1200),
)


@cache
def sound_files():
    csv, merges = _CSV.encode(), [(1, 1, 2, 1)]
    members = [("a.csv", csv), ("in/b.csv", csv[7:])]
    made = {name: write(_TABLE) for name, write in writers.WRITERS.items() if name != "avro"}
    schema = writers._avro_type(pa.struct(_TABLE.schema), iter(range(9)))
    made |= {
        "avro": writers.avro_bytes(schema, _TABLE.to_pylist(), sync_marker=bytes(range(16))),
        "deflate.avro": writers.avro_bytes(schema, _TABLE.to_pylist(), codec="deflate", sync_marker=bytes(range(16))),
        "plain.parquet": writers.parquet_bytes(
            _TABLE, compression=None, store_schema=False, use_deprecated_int96_timestamps=True
        ),
        "csv": csv,
        "long.csv": csv[:-17] + b"".join(b"%d,Ann,2.5,13/03/2025,\n" % n for n in range(600)),
        "utf16.csv": _CSV.replace(",", "\t").encode("utf-16"),
        "latin.csv": _CSV.replace(",", ";").encode("cp1252"),
        "xlsx": spreadsheets.xlsx(_SHEETS, merges),
        "xls": spreadsheets.xls(_SHEETS, merges),
        "ods": spreadsheets.ods(_SHEETS, merges),
        "zip": zipped(members),
        "lzma.zip": zipped(members, zipfile.ZIP_LZMA),
        "bzip2.zip": zipped(members, zipfile.ZIP_BZIP2),
        "nested.zip": zipped([("a.ods", spreadsheets.ods(_SHEETS)), ("b.gz", gzip.compress(csv, mtime=1))], 0),
        "tar": tarred([*members, ("é" * 90 + ".csv", csv)]).rstrip(b"\0") + bytes(1536),
        "csv.gz": gzip.compress(csv, mtime=1),
        "csv.bz2": bz2.compress(csv),
        "csv.zst": pa.compress(csv, "zstd", asbytes=True),
    }
    return {name: undated(each.encode() if isinstance(each, str) else each) for name, each in made.items()}


def undated(content):
    """So that a seed gives the same bytes at any time."""
    if not content.startswith(b"PK"):
        return content
    return _repacked(
        content, lambda name, data: undated(re.sub(rb"20\d\d-[\dT:-]{14}Z", b"2025-03-13T09:30:00Z", data))
    )


def damaged(content, chance):
    """A checksum catches most damage to a zip, so half of it is done to a member that is then packed again."""
    if content.startswith(b"PK") and chance.random() < 0.5:
        chosen = chance.choice(zipfile.ZipFile(io.BytesIO(content)).namelist())
        return _repacked(content, lambda name, data: damaged(data, chance) if name == chosen else data)
    for _ in range(chance.choice((1, 1, 2, 4))):
        content = _changed(content, chance) if content else content
    return content


def _changed(content, chance):
    at, way = chance.randrange(len(content)), chance.randrange(8)
    if way == 0:
        return content[:at]
    if way == 1:
        return content[:at] + content[at + chance.choice((1, 4, 40)) :]
    if way == 2:
        return content[:at] + content[chance.randrange(len(content)) :][:40] + content[at:]
    if way < 5 and (words := list(re.finditer(rb"\d[\d.:T-]*" if way == 3 else rb"[\w.]+", content))):
        word = chance.choice(words)
        return content[: word.start()] + chance.choice((*_ODD, chance.choice(words)[0])) + content[word.end() :]
    new = chance.choice((bytes([content[at] ^ 1 << chance.randrange(8)]), chance.randbytes(1), b"\xff" * 4, bytes(4)))
    return content[:at] + new + content[at + len(new) :]


def _repacked(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
        for member in old.infolist():
            data = change(member.filename, old.read(member))
            new.writestr(zipfile.ZipInfo(member.filename), data, member.compress_type)
    return out.getvalue()
