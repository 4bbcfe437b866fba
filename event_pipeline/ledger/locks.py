"""Named locks that die with the process that holds them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


class Locks:
    """Not re-entrant: a holder that asks again waits for itself."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def hold(self, name: str) -> Iterator[None]:
        with self._lock(name):
            yield

    @contextmanager
    def attempt(self, name: str) -> Iterator[bool]:
        """Hold the lock if it is free, and say whether it was."""
        lock = self._lock(name)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            yield False
            return
        try:
            yield True
        finally:
            lock.release()

    def is_held(self, name: str) -> bool:
        with self.attempt(name) as free:
            return not free

    def _lock(self, name: str) -> FileLock:
        return FileLock(self._folder / hashlib.sha256(name.encode()).hexdigest()[:24])
