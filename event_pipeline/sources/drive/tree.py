"""A drive's items by id, as Google and Microsoft both give them: their paths, and which are news."""

import base64
import json
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple, Self

from event_pipeline.sources.listing import Listed, Polled, SourceUnavailable, is_ignored

FOLDER, FILE, SHORTCUT = "d", "f", "s"

Parts = tuple[str, ...]
Wanted = Callable[[Listed], bool]


class Item(NamedTuple):
    kind: str
    parent: str
    name: str
    version: str = ""  # of a file's content; or the id that a shortcut leads to
    size: int = 0
    modified: float = 0
    created: float = 0
    drive: str = ""


@dataclass
class Tree:
    """All that a cursor holds."""

    root: str = ""
    tokens: dict[str, str] = field(default_factory=dict)  # where each feed of changes goes on
    items: dict[str, Item] = field(default_factory=dict)
    complete: set[str] = field(default_factory=set)  # folders whose children are all in `items`
    reported: dict[str, str] = field(default_factory=dict)  # id: version
    paths: dict[str, str] = field(default_factory=dict)  # id: its path when last seen

    @classmethod
    def from_cursor(cls, cursor: str | None) -> Self:
        """A cursor that cannot be read counts as none, since repeats are harmless."""
        try:
            root, tokens, complete, rows = json.loads(zlib.decompress(base64.b64decode(cursor or "")))
            items = {key: Item(*item) for key, item, _, _ in rows}
            reported = {key: version for key, _, version, _ in rows if version}
            return cls(root, tokens, items, set(complete), reported, {key: path for key, _, _, path in rows if path})
        except (ValueError, TypeError, zlib.error):
            return cls()

    def as_cursor(self) -> str:
        # An item's facts repeat each other, so they compress well side by side.
        keys = sorted(self.items, key=lambda key: (self.items[key].parent, key))
        rows = [(key, self.items[key], self.reported.get(key), self.paths.get(key)) for key in keys]
        text = json.dumps([self.root, self.tokens, sorted(self.complete), rows], separators=(",", ":"))
        return base64.b64encode(zlib.compress(text.encode())).decode()

    def start_over(self, root: str) -> None:
        """What has been reported is still known."""
        self.root, self.tokens, self.items, self.complete = root, {}, {}, set()


@dataclass
class Reach:
    """What a walk from the root came to."""

    folders: dict[str, Parts] = field(default_factory=dict)
    files: dict[str, Parts] = field(default_factory=dict)
    shortcuts: dict[str, str] = field(default_factory=dict)  # id: target


class Place:
    """The path below a drive's root that a uri names."""

    def __init__(self, top: str, path: str, fold: Callable[[str], str] = str) -> None:
        self._top, self._fold = top, fold
        self._parts = tuple(filter(None, path.split("/")))
        self.uri = "/".join((top, *self._parts))

    def reach(self, tree: Tree) -> Reach:
        """Each item once: by its own path if it has one here, or else by the oldest shortcut."""
        children = defaultdict(list)
        for key, item in sorted(tree.items.items(), key=lambda pair: (pair[1].created, pair[0])):
            children[item.parent].append(key)
        reach = Reach({tree.root: ()})
        direct = deque((key, tree.items[key].name, Parts()) for key in children[tree.root])
        linked: deque[tuple[str, str, Parts]] = deque()
        while direct or linked:
            key, name, above = (direct or linked).popleft()
            if key not in tree.items or key in reach.folders or key in reach.files or key in reach.shortcuts:
                continue
            item, depth, name = tree.items[key], len(above), name.replace("/", "%2F")
            if depth < len(self._parts) and self._fold(name) == self._fold(self._parts[depth]):
                name = self._parts[depth]
            # Files beside the last part are kept, since it may name one of several with the same name.
            elif is_ignored(name) or depth + (item.kind != FOLDER) < len(self._parts):
                continue
            if item.kind == SHORTCUT:
                reach.shortcuts[key] = item.version
                linked.append((item.version, name, above))
            elif item.kind == FOLDER:
                reach.folders[key] = (*above, name)
                direct.extend((child, tree.items[child].name, (*above, name)) for child in children[key])
            elif self._is_inside((*above, name)) or self._may_be_named(key, (*above, name)):
                reach.files[key] = (*above, name)
        return reach

    def listing(self, tree: Tree, known: Mapping[str, str] | None = None) -> dict[str, Listed]:
        """By id. Files that share a path keep the uri that they have in the tree, or in `known`."""
        reach = self.reach(tree)
        earlier = set(tree.paths.items())
        earlier |= {(item_of(was)[0], uri.removeprefix(f"{self._top}/")) for uri, was in (known or {}).items()}
        earlier |= {(key, "/".join(self._parts)) for key, parts in reach.files.items() if not self._is_inside(parts)}
        tree.paths = _distinct(tree, reach.files, earlier)
        found = {}
        for key, path in tree.paths.items():
            item, parts = tree.items[key], tuple(path.split("/"))
            if self._is_inside(parts):
                below = parts[len(self._parts) :]
                folder = below[0] if len(below) > 1 else None
                found[key] = Listed(
                    f"{self._top}/{path}", f"{key}:{item.version}", item.size, item.modified, folder, not below
                )
        if not found and self._parts not in reach.folders.values():
            raise SourceUnavailable(f"{self.uri} does not exist. Check the path, and whether it was renamed or moved.")
        return found

    def news(self, tree: Tree, wanted: Wanted) -> Polled:
        """A file that is not wanted now is not counted as reported, so it comes once it is."""
        listing = self.listing(tree)
        tree.reported = {key: version for key, version in tree.reported.items() if key in listing}
        new = [key for key in listing if tree.reported.get(key) != tree.items[key].version and wanted(listing[key])]
        tree.reported |= {key: tree.items[key].version for key in new}
        return Polled([listing[key] for key in new], tree.as_cursor())

    def _is_inside(self, parts: Parts) -> bool:
        return parts[: len(self._parts)] == self._parts

    def _may_be_named(self, key: str, parts: Parts) -> bool:
        return _marked("/".join(parts), key) == "/".join(self._parts)


def item_of(fingerprint: str) -> tuple[str, str]:
    """The id and the version."""
    key, _, version = fingerprint.partition(":")
    return key, version


def _distinct(tree: Tree, files: Mapping[str, Parts], earlier: set[tuple[str, str]]) -> dict[str, str]:
    """The bare path goes to the file that had it, or else to the oldest. A file once marked stays so."""
    bare = {key: "/".join(parts) for key, parts in files.items()}
    paths, taken = {}, set()
    for key in sorted(bare, key=lambda key: ((key, bare[key]) not in earlier, tree.items[key].created, key)):
        marked = _marked(bare[key], key)
        paths[key] = marked if bare[key] in taken or (key, marked) in earlier else bare[key]
        taken.add(paths[key])
    return paths


def _marked(path: str, key: str) -> str:
    suffix = PurePosixPath(path).suffix
    return f"{path.removesuffix(suffix)} ({key}){suffix}"
