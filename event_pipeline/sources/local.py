"""A folder or a file on this machine."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import IO

from event_pipeline.sources.listing import Listed, SourceUnavailable, is_ignored

# How long a file system's clock may show one time, if it counts whole seconds and if it counts fractions.
_COARSE_SECONDS, _FINE_SECONDS = 2.1, 0.02


class LocalSource:
    def __init__(self, path: Path) -> None:
        self.path = path

    def list(self, quiet_seconds: float = 0, known: Mapping[str, str] | None = None) -> Iterator[Listed]:
        """Files under a folder may be left out if they have their `known` fingerprint and stamp, which saves time."""
        try:
            if self.path.is_file():
                yield _listed(str(self.path), self.path.stat(), None)._replace(named=True)
            else:
                yield from _walk(str(self.path), None, quiet_seconds, known or {})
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
            if _version(os.fstat(stream.fileno())) != fingerprint + stamp:
                raise SourceUnavailable("it changed while it was being read. Ingest it again once it is complete.")


def _walk(path: str, folder: str | None, quiet_seconds: float, known: Mapping[str, str]) -> Iterator[Listed]:
    prefix = f"{path.rstrip('/')}/"
    entries = list(_unknown_in(prefix, known))
    now = time.time()
    for name, status in entries:
        # Links are neither, since one could lead a partner's drop to any file on this machine.
        if S_ISDIR(status.st_mode):
            with suppress(FileNotFoundError):
                yield from _walk(prefix + name, folder or _storable(name), quiet_seconds, known)
        # Copying tools set the modified time as they please, but not the change time.
        elif S_ISREG(status.st_mode) and (not quiet_seconds or abs(now - status.st_ctime) >= quiet_seconds):
            yield _listed(prefix + name, status, folder)


def _unknown_in(prefix: str, known: Mapping[str, str]) -> Iterator[tuple[str, os.stat_result]]:
    """Listed through the folder's descriptor, so that the system does not look the folder up again for each file."""
    descriptor = os.open(prefix.rstrip("/") or "/", os.O_RDONLY | os.O_DIRECTORY)
    try:
        with os.scandir(descriptor) as entries:
            for entry in entries:
                was = known.get(prefix + entry.name)
                if was is None and is_ignored(entry.name):
                    continue
                try:
                    status = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                except OSError as error:
                    raise OSError(error.errno, error.strerror, prefix + entry.name) from None
                if was is None or (was != _version(status) and not is_ignored(entry.name)):
                    yield entry.name, status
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


def _version(status: os.stat_result) -> str:
    """The fingerprint and the stamp, made in one go since a tick needs them for every file."""
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ino}@{status.st_ctime_ns}"
