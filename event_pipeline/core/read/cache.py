"""What a pipeline has already worked out about an archived file, kept in bounded memory for its next step."""

from collections.abc import Hashable
from threading import Lock
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from event_pipeline.convert.conversion import Conversion
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.recent_cache import RecentCache

Item = TypeVar("Item")


class BoundedCache(Generic[Item]):
    """Files come round again in the same order, so a full cache turns new items away and keeps its old ones."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes, self._bytes = max_bytes, 0
        self._items: dict[Hashable, Item] = {}
        self._lock = Lock()

    def get(self, key: Hashable) -> Item | None:
        return self._items.get(key)

    def put(self, key: Hashable, item: Item, size: int) -> bool:
        """Whether there was room."""
        with self._lock:
            if has_room := self._bytes + size <= self._max_bytes:
                self._items[key], self._bytes = item, self._bytes + size
        return has_room

    def clear(self) -> None:
        with self._lock:
            self._items, self._bytes = {}, 0


class Kept:
    def __init__(self) -> None:
        self.profiles = BoundedCache[FileProfile](96 << 20)
        self.trials = BoundedCache[Conversion](128 << 20)  # of the latest pass of planning, each with all its rows
        self.recent = RecentCache(192 << 20)  # what previews are made from
        self.last_profile: tuple[Hashable, FileProfile] | None = None  # whether or not there was room for it
        self.erasures: object = None  # the ledger's mark when these were last looked over

    def clear(self) -> None:
        self.profiles.clear()
        self.trials.clear()
        self.recent.clear()
        self.last_profile = None


_KEPT: WeakKeyDictionary[Pipeline, Kept] = WeakKeyDictionary()


def kept_by(pipeline: Pipeline) -> Kept:
    return _KEPT.get(pipeline) or _KEPT.setdefault(pipeline, Kept())
