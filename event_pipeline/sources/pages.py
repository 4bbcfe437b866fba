"""What is remembered of a source from tick to tick and is too large for its cursor. It is stored with the cursor."""

import base64
import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from event_pipeline.sources.scratch import scratch_table

_PAGES_A_SHELF = 1024


def packed(value: Any) -> str:
    return base64.b64encode(zlib.compress(json.dumps(value, separators=(",", ":")).encode(), 3)).decode()


def unpacked(text: str) -> Any:
    return json.loads(zlib.decompress(base64.b64decode(text)))


class Pages:
    """Named lists. Each is read when it is asked for, and changes wait on disk until somebody stores them."""

    def __init__(self, stored: Iterable[str] = (), read: Callable[[str], str | None] = lambda _: None) -> None:
        self._names, self._read = set(stored), read
        self._stored = frozenset(self._names)
        self._changes = scratch_table(self, "changes (name PRIMARY KEY, text)")

    def names(self, start: str) -> list[str]:
        return sorted(name for name in self._names if name.startswith(start))

    def get(self, name: str) -> list[Any]:
        if name not in self._names:
            return []
        changed = self._changes.execute("SELECT text FROM changes WHERE name = ?", (name,)).fetchone()
        text = changed[0] if changed else self._read(name)
        return unpacked(text) if text else []

    def put(self, name: str, rows: list[Any]) -> None:
        """A page with no rows is deleted."""
        (self._names.add if rows else self._names.discard)(name)
        if rows or name in self._stored:
            self._changes.execute("REPLACE INTO changes VALUES (?, ?)", (name, packed(rows) if rows else None))
        else:
            self._changes.execute("DELETE FROM changes WHERE name = ?", (name,))

    @property
    def has_changed(self) -> bool:
        return self._changes.execute("SELECT 1 FROM changes").fetchone() is not None

    def changes(self) -> Iterator[tuple[str, str | None]]:
        """Each page's name and its new text, or None if it is to be deleted."""
        yield from self._changes.execute("SELECT name, text FROM changes")


class Shelf:
    """A mapping of any size, spread over pages by its keys' hashes. Only the pages in use are read or written."""

    def __init__(self, pages: Pages, name: str, *, start_empty: bool = False) -> None:
        self._pages, self._start = pages, f"{name} "
        self._db = scratch_table(self, "entries (page, key, value, PRIMARY KEY (page, key)) WITHOUT ROWID")
        stored = {int(page.removeprefix(self._start)) for page in pages.names(self._start)}
        self._unread, self._changed = (set[int](), stored) if start_empty else (stored, set[int]())

    def get(self, key: str) -> Any:
        found = self._db.execute("SELECT value FROM entries WHERE page = ? AND key = ?", self._at(key)).fetchone()
        return json.loads(found[0]) if found else None

    def put(self, key: str, value: Any) -> None:
        """None deletes the key."""
        at = self._at(key)
        if value is None:
            done = self._db.execute("DELETE FROM entries WHERE page = ? AND key = ?", at)
        else:
            done = self._db.execute(
                "INSERT INTO entries VALUES (?, ?, ?) "
                "ON CONFLICT (page, key) DO UPDATE SET value = excluded.value WHERE value != excluded.value",
                (*at, json.dumps(value)),
            )
        if done.rowcount:
            self._changed.add(at[0])

    def items(self) -> Iterator[tuple[str, Any]]:
        for page in range(_PAGES_A_SHELF):
            yield from ((key, json.loads(value)) for key, value in self._rows(page))

    def save(self) -> None:
        while self._changed:
            page = self._changed.pop()
            self._pages.put(f"{self._start}{page}", self._rows(page))

    def _rows(self, page: int) -> list[Any]:
        if page in self._unread:
            return self._pages.get(f"{self._start}{page}")
        return self._db.execute("SELECT key, value FROM entries WHERE page = ?", (page,)).fetchall()

    def _at(self, key: str) -> tuple[int, str]:
        page = zlib.crc32(key.encode()) % _PAGES_A_SHELF
        if page in self._unread:
            self._db.executemany(f"INSERT INTO entries VALUES ({page}, ?, ?)", self._rows(page))
            self._unread.remove(page)
        return page, key
