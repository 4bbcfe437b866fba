"""A drive's items by id, as Google and Microsoft both give them.

Folders and shortcuts are in memory, and in the cursor. Files are on a shelf, which a poll reads only where they change.
"""

import json
import zlib
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from event_pipeline.sources.pages import Pages, Shelf, packed, unpacked
from event_pipeline.sources.scratch import scratch_table

FOLDER, FILE, SHORTCUT = "d", "f", "s"


class Item(NamedTuple):
    kind: str
    parent: str
    name: str
    version: str = ""  # of a file's content; or the id that a shortcut leads to
    size: int = 0
    modified: float = 0
    created: float = 0
    drive: str = ""


class Kept(NamedTuple):
    """What is remembered of a file."""

    item: Item
    reported: str | None = None  # the version
    path: str | None = None


class Tree:
    def __init__(self, cursor: str | None, pages: Pages) -> None:
        """A cursor that cannot be read counts as none, since repeats are harmless."""
        try:
            root, tokens, complete, rows = unpacked(cursor or "")
            held = {key: Kept(Item(*item), reported, path) for key, item, reported, path in rows}
        except (ValueError, TypeError, zlib.error):
            root, tokens, complete, held = "", {}, [], {}
        self.root: str = root
        self.tokens: dict[str, str] = tokens  # where each feed of changes goes on
        self.complete: set[str] = set(complete)  # folders whose children are all in the tree
        self.branches = {key: kept.item for key, kept in held.items() if kept.item.kind != FILE}
        self.waiting = held.keys() - self.branches.keys()  # files to look at again, though they may not change
        self.holders = Shelf(pages, "paths", start_empty=not root)  # path: the id of the file that has it
        self._files = Shelf(pages, "files", start_empty=not root)
        self._changed = scratch_table(self, "changed (key PRIMARY KEY, created, item) WITHOUT ROWID")
        self._has_started_over = False
        for key in self.waiting:
            self.keep(key, held[key])

    def save(self) -> str:
        """Puts the files on their pages, and returns the cursor."""
        self._files.save()
        self.holders.save()
        rows = [(key, *Kept(self.branches[key])) for key in sorted(self.branches)]
        rows += [(key, *kept) for key in sorted(self.waiting) if (kept := self.kept(key))]
        return packed([self.root, self.tokens, sorted(self.complete), rows])

    def start_over(self, root: str) -> None:
        """What has been reported is still known."""
        self.root, self.tokens, self.branches, self.complete = root, {}, {}, set()
        self._changed.execute("DELETE FROM changed")
        self._has_started_over = True

    def get(self, key: str) -> Item | None:
        if key in self.branches:
            return self.branches[key]
        if changed := self._changed.execute("SELECT item FROM changed WHERE key = ?", (key,)).fetchone():
            return _item(changed[0])
        kept = None if self._has_started_over else self.kept(key)
        return kept.item if kept else None

    def put(self, key: str, item: Item | None) -> None:
        """As the service now has it. None if it has gone."""
        if item and item.kind != FILE:
            self.branches[key] = item
        else:
            self.branches.pop(key, None)
            self._changed.execute("REPLACE INTO changed VALUES (?, ?, ?)", _row(key, item))

    def changed(self) -> Iterator[tuple[str, Item | None]]:
        """The files that were put, oldest first. They are sorted beforehand, so more may be put meanwhile."""
        for key, item in self._changed.execute("SELECT key, item FROM changed ORDER BY created, key"):
            yield key, _item(item)

    def count_as_changed(self, keys: Iterable[str], folders: Collection[str]) -> None:
        """These files and those of these folders. After a start over, also those that were not found again."""
        found: Iterable[tuple[str, Item | None]]
        if self._has_started_over:
            found = ((key, None) for key, _ in self._files.items())
        else:
            everything = self._files.items() if folders else ()
            found = ((key, item) for key, (fields, *_) in everything if (item := Item(*fields)).parent in folders)
        for each in (found, [(key, self.get(key)) for key in keys if key not in self.branches]):
            self._changed.executemany("INSERT OR IGNORE INTO changed VALUES (?, ?, ?)", (_row(*one) for one in each))

    def clear_changes(self) -> None:
        """Once each has been kept."""
        self._changed.execute("DELETE FROM changed")
        self._has_started_over = False

    def kept(self, key: str) -> Kept | None:
        found = self._files.get(key)
        return Kept(Item(*found[0]), *found[1:]) if found else None

    def keep(self, key: str, kept: Kept | None) -> None:
        self._files.put(key, kept)
        if kept and kept.path:
            self.holders.put(kept.path, key)


def item_of(fingerprint: str) -> tuple[str, str]:
    """The id and the version."""
    key, _, version = fingerprint.partition(":")
    return key, version


def _row(key: str, item: Item | None) -> tuple[str, float, str | None]:
    return (key, item.created, json.dumps(item)) if item else (key, 0, None)


def _item(text: str | None) -> Item | None:
    return Item(*json.loads(text)) if text else None
