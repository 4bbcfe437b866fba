"""The sheets that were read last. Planning, checking and loading each open a file, and parsing is most of the cost."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, Protocol, TypeVar

from cachetools import LRUCache

_MAX_BYTES = 192 << 20


class Sized(Protocol):
    nbytes: int


Item = TypeVar("Item", bound=Sized)
# A sheet that is larger than the whole cache is kept alone.
_items: LRUCache[Hashable, Any] = LRUCache(_MAX_BYTES, lambda item: min(item.nbytes, _MAX_BYTES))
_lock = Lock()


def kept(key: Hashable | None, make: Callable[[], Item]) -> Item:
    """Without a key, nothing is kept."""
    with _lock:
        item = _items.get(key)
    if item is None:
        item = make()
        if key is not None:
            with _lock:
                _items[key] = item
    return item
