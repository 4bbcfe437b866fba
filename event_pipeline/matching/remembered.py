"""A bounded cache of answers that are cheaper to work out many at a time."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from threading import Lock
from typing import Generic, TypeVar

from cachetools import LRUCache

Key = TypeVar("Key", bound=Hashable)
Answer = TypeVar("Answer")


class Remembered(Generic[Key, Answer]):
    def __init__(self, limit: int) -> None:
        self._lock = Lock()
        self._answers = LRUCache[Key, Answer](limit)

    def answers(self, keys: Sequence[Key], work_out: Callable[[list[Key]], Iterable[Answer]]) -> list[Answer]:
        with self._lock:
            found = {key: self._answers[key] for key in keys if key in self._answers}
        if unseen := [key for key in dict.fromkeys(keys) if key not in found]:
            found.update(zip(unseen, work_out(unseen), strict=True))
            with self._lock:
                self._answers.update({key: found[key] for key in unseen})
        return [found[key] for key in keys]
