"""Room on disk for what a look at a source must keep of each file, so that memory does not grow with their number."""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from event_pipeline.sources.listing import Listed

T = TypeVar("T")


def scratch_table(owner: object, definition: str) -> sqlite3.Connection:
    """It lasts as long as its owner. Past 2 MB, SQLite moves it to a temporary file that has no name."""
    db = sqlite3.connect("", isolation_level=None, check_same_thread=False)
    weakref.finalize(owner, db.close)
    db.executescript(f"PRAGMA temp_store = FILE; PRAGMA journal_mode = OFF; CREATE TABLE {definition}; BEGIN")
    return db


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


class Spool:
    """Any number of files, given back oldest first. Of several with one uri, the last that was added counts."""

    def __init__(self, files: Iterable[Listed] = ()) -> None:
        self._db = scratch_table(self, f"files ({', '.join(Listed._fields)})")
        self.extend(files)

    def extend(self, files: Iterable[Listed]) -> None:
        self._db.executemany(f"INSERT INTO files VALUES ({', '.join('?' * len(Listed._fields))})", files)

    def __iter__(self) -> Iterator[Listed]:
        rows = self._db.execute("SELECT *, max(rowid) FROM files GROUP BY uri ORDER BY modified, uri")
        for uri, fingerprint, size, modified, folder, named, stamp, is_settled, _ in rows:
            yield Listed(uri, fingerprint, size, modified, folder, bool(named), stamp, bool(is_settled))
