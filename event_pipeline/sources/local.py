"""A folder or a file on this machine."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import IO
from zlib import crc32

from event_pipeline.sources.listing import Listed, Overwritten, SourceUnavailable, is_ignored
from event_pipeline.sources.pieces import MOST_FILES, USUAL_FILES, Piece, digest_of, in_pieces

# How long a file system's clock may show one time, if it counts whole seconds and if it counts fractions.
_COARSE_SECONDS, _FINE_SECONDS = 2.1, 0.02
_MOST_OPEN_FOLDERS = 32

_CHANGED = (
    "it changed after it was found, so this version was not loaded. "
    "If its folder is watched, the sensor takes the new version. Otherwise ingest it again once it is complete."
)


class LocalSource:
    def __init__(self, path: Path) -> None:
        self.path = path

    def list(self, quiet_seconds: float = 0) -> Iterator[Listed]:
        for piece in self.pieces(quiet_seconds):
            yield from piece.files()

    def pieces(self, quiet_seconds: float) -> Iterator[Piece]:
        try:
            if self.path.is_file():
                yield from in_pieces([_listed(str(self.path), self.path.stat(), None)._replace(named=True)])
            else:
                yield from _Walk(str(self.path), quiet_seconds).pieces()
        except OSError as error:
            raise SourceUnavailable(f"{error.filename or self.path}: {error.strerror}.") from None

    @contextmanager
    def open(self, fingerprint: str) -> Iterator[IO[bytes]]:
        try:
            stream = self.path.open("rb", buffering=0)
        except OSError as error:
            raise SourceUnavailable(f"it cannot be opened: {error.strerror}.") from None
        with stream:
            stamp = _stamp(os.fstat(stream.fileno()))
            yield stream
            status = os.fstat(stream.fileno())
            if (_fingerprint(status), _stamp(status)) != (fingerprint, stamp):
                raise Overwritten(_CHANGED)


class _Walk:
    """A tick spends its time here, so a file gets no more than it takes to tell whether it has changed."""

    def __init__(self, top: str, quiet_seconds: float) -> None:
        self._top, self._quiet_seconds = f"{top.rstrip('/')}/", quiet_seconds
        self._versions: list[tuple[str, int, int, int, int]] = []
        self._statuses: list[os.stat_result] = []
        self._too_deep: list[str] = []

    def pieces(self) -> Iterator[Piece]:
        yield from self._folder(self._top, 1)
        while self._too_deep:
            with suppress(FileNotFoundError):
                yield from self._folder(self._too_deep.pop(), 1)
        if self._versions:
            yield self._cut()

    def _folder(self, prefix: str, open_folders: int) -> Iterator[Piece]:
        versions, statuses, quiet_seconds = self._versions, self._statuses, self._quiet_seconds
        with _entries(prefix) as entries:
            for entry in entries:
                path = prefix + entry.name
                try:
                    status = entry.stat(follow_symlinks=False)
                except OSError as error:
                    if isinstance(error, FileNotFoundError) or is_ignored(entry.name):
                        continue
                    raise OSError(error.errno, error.strerror, path) from None
                # Links are neither, since one could lead a partner's drop to any file on this machine.
                if S_ISREG(status.st_mode):
                    # Copying tools set the modified time as they please, but not the change time.
                    if quiet_seconds and abs(time.time() - status.st_ctime) < quiet_seconds:
                        continue
                    versions.append((path, status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns))
                    statuses.append(status)
                    if not crc32(path.encode("utf-8", "surrogatepass")) % USUAL_FILES or len(versions) == MOST_FILES:
                        yield self._cut()
                elif S_ISDIR(status.st_mode) and not is_ignored(entry.name):
                    if open_folders == _MOST_OPEN_FOLDERS:
                        self._too_deep.append(f"{path}/")
                        continue
                    with suppress(FileNotFoundError):
                        yield from self._folder(f"{path}/", open_folders + 1)

    def _cut(self) -> Piece:
        versions, statuses = self._versions.copy(), self._statuses.copy()
        self._versions.clear()
        self._statuses.clear()

        def files() -> list[Listed]:
            found = ((path, status) for (path, *_), status in zip(versions, statuses, strict=True))
            return [
                _listed(path, status, self._first_folder(path))
                for path, status in found
                if not is_ignored(path.rpartition("/")[2])
            ]

        return Piece(digest_of(versions), files)

    def _first_folder(self, path: str) -> str | None:
        first, slash, _ = path[len(self._top) :].partition("/")
        return _storable(first) if slash else None


@contextmanager
def _entries(prefix: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Listed through the folder's descriptor, so that the system does not look the folder up again for each file."""
    descriptor = os.open(prefix.rstrip("/") or "/", os.O_RDONLY | os.O_DIRECTORY)
    try:
        with os.scandir(descriptor) as entries:
            yield entries
    finally:
        os.close(descriptor)


def _listed(path: str, status: os.stat_result, folder: str | None) -> Listed:
    uri = path if path.isascii() or _storable(path) == path else Path(path).as_uri()
    is_settled = abs(time.time() - status.st_ctime) > (_FINE_SECONDS if status.st_ctime_ns % 10**9 else _COARSE_SECONDS)
    return Listed(uri, _fingerprint(status), status.st_size, status.st_mtime, folder, False, _stamp(status), is_settled)


def _storable(name: str) -> str:
    """A name that is not valid UTF-8 cannot go in the ledger as it is."""
    return name.encode(errors="backslashreplace").decode()


def _fingerprint(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ino}"


def _stamp(status: os.stat_result) -> str:
    return f"@{status.st_ctime_ns}"
