"""Local copies of remote blobs, which last no longer than the process that uses them."""

import shutil
import tempfile
import weakref
from collections import OrderedDict
from collections.abc import Collection
from pathlib import Path, PosixPath
from threading import Lock

from filelock import FileLock, Timeout

from event_pipeline.archive import blob_checks


class _InUse(PosixPath):
    """Unlike a plain path, it can be referred to weakly. Readers open their file again for each pass."""


class BlobCache:
    """The least recently used copies go first. One that is in use stays, even if that exceeds the bound."""

    def __init__(self, parent: Path, max_bytes: int) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        self._parent, self._max_bytes, self._bytes = parent, max_bytes, 0
        self._sizes: OrderedDict[str, int] = OrderedDict()
        self._in_use: weakref.WeakValueDictionary[str, Path] = weakref.WeakValueDictionary()
        self._lock = Lock()
        with FileLock(parent / "lock"):
            self._clear_abandoned()
            self.folder = Path(tempfile.mkdtemp(prefix="copies-", dir=parent))
            owner = FileLock(self.folder / "lock", thread_local=False)
            owner.acquire()
        weakref.finalize(self, _remove, self.folder, owner)

    def get(self, content: str) -> Path | None:
        """None also for a copy that has been damaged here."""
        with self._lock:
            lent = self._lend(content) if content in self._sizes else None
        return None if lent is None or blob_checks.fault(lent, content) else lent

    def put(self, content: str, blob: Path) -> Path:
        """The blob is moved here."""
        with self._lock:
            size = blob.stat().st_size
            blob_checks.move(blob, self.folder / content, content)
            self._bytes += size - self._sizes.get(content, 0)
            self._sizes[content] = size
            lent = self._lend(content)
            self._make_room()
            return lent

    def erase(self, contents: Collection[str]) -> None:
        """In the caches of other processes too."""
        with FileLock(self._parent / "lock"):
            self._clear_abandoned()
        for copy in self._parent.glob("copies-*/" + "?" * 64):
            if copy.name in contents:
                copy.unlink(missing_ok=True)

    def _lend(self, content: str) -> Path:
        self._sizes.move_to_end(content)
        return self._in_use.setdefault(content, _InUse(self.folder / content))

    def _make_room(self) -> None:
        evicted = []
        for content, size in self._sizes.items():
            if self._bytes <= self._max_bytes:
                break
            if content not in self._in_use:
                (self.folder / content).unlink(missing_ok=True)
                self._bytes -= size
                evicted.append(content)
        for content in evicted:
            del self._sizes[content]

    def _clear_abandoned(self) -> None:
        for folder in self._parent.glob("copies-*"):
            owner = FileLock(folder / "lock")
            try:
                owner.acquire(blocking=False)
            except (Timeout, FileNotFoundError):
                continue
            _remove(folder, owner)


def _remove(folder: Path, owner: FileLock) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    owner.release()
