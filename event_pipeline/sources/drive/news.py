"""Gives the files that have changed in a tree their paths, and says which of them are news."""

from collections.abc import Callable, Iterator

from event_pipeline.sources.drive.place import Parts, Place, Reach, marked
from event_pipeline.sources.drive.tree import Item, Kept, Tree
from event_pipeline.sources.listing import Listed, Polled, SourceUnavailable
from event_pipeline.sources.pages import Pages
from event_pipeline.sources.scratch import Spool

Wanted = Callable[[Listed], bool]


class News:
    """Those of one poll. Bring `tree` up to date, and then `gather`."""

    def __init__(self, place: Place, cursor: str | None, pages: Pages, *, keeps_neighbours: bool = False) -> None:
        """With `keeps_neighbours` the tree keeps each file of the folders that it reaches, even if it is not here."""
        self.tree, self.files = Tree(cursor, pages), Spool()
        self._place, self._keeps_neighbours = place, keeps_neighbours
        self._reach = place.reach(self.tree)

    def gather(self, wanted: Wanted) -> None:
        """A file that is not wanted now is not counted as reported, so it comes once a change makes it so."""
        tree, place, before = self.tree, self._place, self._reach
        self._reach = reach = place.reach(tree)
        moved = {key for key, parts in before.folders.items() if reach.folders.get(key) != parts}
        tree.count_as_changed(tree.waiting | _relinked(before, reach), moved)
        self._free_paths()
        self.files.extend(self._placed(wanted))
        tree.clear_changes()
        tree.waiting = set()
        if place.parts not in reach.folders.values() and not tree.holders.get("/".join(place.parts)):
            raise SourceUnavailable(f"{place.uri} does not exist. Check the path, and whether it was renamed or moved.")

    def polled(self) -> Polled:
        return Polled(self.files, self.tree.save())

    def _free_paths(self) -> None:
        for key, item in self.tree.changed():
            if (was := self.tree.kept(key)) and was.path and not _still_fits(was.path, key, self._parts(key, item)):
                self.tree.holders.put(was.path, None)

    def _placed(self, wanted: Wanted) -> Iterator[Listed]:
        tree, targets = self.tree, set(self._reach.shortcuts.values())
        for key, item in tree.changed():
            if not (item and (parts := self._parts(key, item))):
                is_kept = item and (key in targets or (self._keeps_neighbours and item.parent in self._reach.folders))
                tree.keep(key, Kept(item) if item and is_kept else None)
                continue
            was = tree.kept(key) or Kept(item)
            file = self._place.listed(key, item, path := self._path(key, parts, was.path))
            reported = was.reported if file else None
            if file and reported != item.version and wanted(file):
                reported = item.version
                yield file
            tree.keep(key, Kept(item, reported, path))

    def _parts(self, key: str, item: Item | None) -> Parts | None:
        return self._place.parts_of(key, item, self._reach) if item else None

    def _path(self, key: str, parts: Parts, earlier: str | None) -> str:
        """The bare path goes to the file that had it, or else to the oldest. A file once marked stays so."""
        if earlier and _still_fits(earlier, key, parts):
            return earlier
        bare = "/".join(parts)
        return marked(bare, key) if not self._place.is_inside(parts) or self.tree.holders.get(bare) else bare


def _still_fits(path: str, key: str, parts: Parts | None) -> bool:
    return parts is not None and (path == (bare := "/".join(parts)) or path == marked(bare, key))


def _relinked(before: Reach, now: Reach) -> set[str]:
    """The files that shortcuts have come to, left or given another path."""
    repathed = {key for key, _ in before.linked_files.items() ^ now.linked_files.items()}
    return repathed | (set(before.shortcuts.values()) ^ set(now.shortcuts.values()))
