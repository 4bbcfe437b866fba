"""A cache for several threads, bounded in bytes. Once full, it drops what was used longest ago."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

from cachetools import LRUCache

Item = TypeVar("Item")


class RecentCache:
    def __init__(self, max_bytes: int) -> None:
        self._items = LRUCache[Hashable, tuple[Any, int]](max_bytes, getsizeof=lambda sized: sized[1])
        self._lock = Lock()

    @property
    def size(self) -> int:
        return int(self._items.currsize)

    def get(self, key: Hashable) -> Any:
        with self._lock:
            found = self._items.get(key)
        return found[0] if found else None

    def put(self, key: Hashable, item: object, size: int) -> None:
        with self._lock:
            if size <= self._items.maxsize:
                self._items[key] = item, size

    def made(self, key: Hashable, make: Callable[[], Item], size_of: Callable[[Item], int]) -> Item:
        """The key must hold all that the item depends on."""
        item: Item | None = self.get(key)
        if item is None:
            self.put(key, item := make(), size_of(item))
        return item

    def clear(self) -> None:
        with self._lock:
            self._items.clear()
