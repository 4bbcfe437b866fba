"""The part of a drive that a uri names, and the paths that items have in it."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from event_pipeline.sources.drive.tree import FOLDER, SHORTCUT, Item, Tree
from event_pipeline.sources.listing import Listed, is_ignored

Parts = tuple[str, ...]


@dataclass
class Reach:
    """What a walk from the root came to."""

    folders: dict[str, Parts] = field(default_factory=dict)
    shortcuts: dict[str, str] = field(default_factory=dict)  # id: target
    linked_files: dict[str, Parts] = field(default_factory=dict)  # those that have their paths from shortcuts


class Place:
    def __init__(self, top: str, path: str, fold: Callable[[str], str] = str) -> None:
        self._top, self._fold = top, fold
        self.parts = tuple(filter(None, path.split("/")))
        self.uri = "/".join((top, *self.parts))

    def reach(self, tree: Tree) -> Reach:
        """Each item once: by its own path if it has one here, or else by the oldest shortcut."""
        children = defaultdict(list)
        for key, branch in sorted(tree.branches.items(), key=lambda pair: (pair[1].created, pair[0])):
            children[branch.parent].append(key)
        reach = Reach({tree.root: ()})
        direct = deque((key, tree.branches[key].name, Parts()) for key in children[tree.root])
        linked: deque[tuple[str, str, Parts]] = deque()
        while direct or linked:
            key, name, above = (direct or linked).popleft()
            if key in reach.folders or key in reach.shortcuts or not (item := tree.get(key)):
                continue
            if not (parts := self._below(above, name, item)):
                continue
            if item.kind == SHORTCUT:
                reach.shortcuts[key] = item.version
                linked.append((item.version, parts[-1], above))
            elif item.kind == FOLDER:
                reach.folders[key] = parts
                direct.extend((child, tree.branches[child].name, parts) for child in children[key])
            elif not self.parts_of(key, item, reach) and self._may_hold(key, parts):
                reach.linked_files[key] = parts
        return reach

    def parts_of(self, key: str, file: Item, reach: Reach) -> Parts | None:
        """None if the file is not here."""
        if key in reach.linked_files:
            return reach.linked_files[key]
        parts = self._below(reach.folders[file.parent], file.name, file) if file.parent in reach.folders else None
        return parts if parts and self._may_hold(key, parts) else None

    def listed(self, key: str, file: Item, path: str) -> Listed | None:
        if not self.is_inside(parts := tuple(path.split("/"))):
            return None
        below = parts[len(self.parts) :]
        folder = below[0] if len(below) > 1 else None
        return Listed(f"{self._top}/{path}", f"{key}:{file.version}", file.size, file.modified, folder, not below)

    def is_inside(self, parts: Parts) -> bool:
        return parts[: len(self.parts)] == self.parts

    def _below(self, above: Parts, name: str, item: Item) -> Parts | None:
        depth, name = len(above), name.replace("/", "%2F")
        if depth < len(self.parts) and self._fold(name) == self._fold(self.parts[depth]):
            return *above, self.parts[depth]
        # Files beside the last part are kept, since it may name one of several with the same name.
        return None if is_ignored(name) or depth + (item.kind != FOLDER) < len(self.parts) else (*above, name)

    def _may_hold(self, key: str, parts: Parts) -> bool:
        return self.is_inside(parts) or marked("/".join(parts), key) == "/".join(self.parts)


def marked(path: str, key: str) -> str:
    """The path of a file that shares its name with another."""
    suffix = PurePosixPath(path).suffix
    return f"{path.removesuffix(suffix)} ({key}){suffix}"
