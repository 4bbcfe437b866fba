"""A folder or a file on this machine."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from event_pipeline.sources.listing import Listed, SourceUnavailable, is_ignored


class LocalSource:
    def __init__(self, path: Path) -> None:
        self.path = path

    def list(self, quiet_seconds: float = 0) -> Iterator[Listed]:
        try:
            if self.path.is_file():
                yield _listed(str(self.path), self.path.stat(), None)._replace(named=True)
            else:
                yield from _walk(str(self.path), None, quiet_seconds)
        except OSError as error:
            raise SourceUnavailable(f"{error.filename or self.path}: {error.strerror}.") from None

    @contextmanager
    def open(self, fingerprint: str) -> Iterator[IO[bytes]]:
        try:
            stream = self.path.open("rb", buffering=0)
        except OSError as error:
            raise SourceUnavailable(f"it cannot be opened: {error.strerror}.") from None
        with stream:
            yield stream
            if _fingerprint(os.fstat(stream.fileno())) != fingerprint:
                raise SourceUnavailable("it changed while it was being read. Ingest it again once it is complete.")


def _walk(path: str, folder: str | None, quiet_seconds: float) -> Iterator[Listed]:
    with os.scandir(path) as found:
        entries = [entry for entry in found if not is_ignored(entry.name)]
    now = time.time()
    for entry in entries:
        try:
            # A link could lead a partner's drop to any file on this machine.
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(entry.path, folder or _storable(entry.name), quiet_seconds)
            elif entry.is_file(follow_symlinks=False):
                status = entry.stat()
                # Copying tools set the modified time as they please, but not the change time.
                if not quiet_seconds or abs(now - status.st_ctime) >= quiet_seconds:
                    yield _listed(entry.path, status, folder)
        except FileNotFoundError:
            continue


def _listed(path: str, status: os.stat_result, folder: str | None) -> Listed:
    uri = path if path.isascii() or _storable(path) == path else Path(path).as_uri()
    return Listed(uri, _fingerprint(status), status.st_size, status.st_mtime, folder)


def _storable(name: str) -> str:
    """A name that is not valid UTF-8 cannot go in the ledger as it is."""
    return name.encode(errors="backslashreplace").decode()


def _fingerprint(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ino}"
