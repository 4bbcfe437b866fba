"""A warehouse on the local disk: its location, and files that survive a power cut."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from pyiceberg.io import OutputStream
from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_SENT_AT_ONCE = 8 << 20


def local_path(location: str) -> Path | None:
    """The path of a location in table metadata, which Iceberg never percent-encodes. None if it is remote."""
    if location.startswith("file:"):
        return Path("/", location.removeprefix("file:").lstrip("/"))
    return Path(location) if location.startswith("/") else None


def local_warehouse(warehouse: str) -> str | None:
    """How table metadata spells a warehouse given as an absolute path or a file URI. None if it is remote."""
    path = local_path(unquote(warehouse) if warehouse.startswith("file:") else warehouse)
    if path is None:
        return None
    # Readers would cut or decode a URI at these characters, but they take a bare path as it is.
    return str(path) if set("#?%;") & set(str(path)) else f"file://{path}"


class DurableFileIO(PyArrowFileIO):
    """Syncs each local file as it is closed, so that the catalog never points to bytes that are not on the disk."""

    def new_output(self, location: str) -> PyArrowFile:
        path = local_path(location)
        if path is None:
            return super().new_output(location)
        return _DurableFile(location, str(path), self.fs_by_scheme("file", ""))


class _DurableFile(PyArrowFile):
    def create(self, overwrite: bool = False) -> OutputStream:
        path = Path(self._path)
        _make_folder(path.parent)
        return _SyncedStream(io.FileIO(path, "w" if overwrite else "x"))


class _SyncedStream(io.BufferedWriter):
    _sent = 0

    def write(self, data: "ReadableBuffer") -> int:
        count = super().write(data)
        if hasattr(os, "posix_fadvise") and (unsent := self.tell() - self._sent) >= _SENT_AT_ONCE:
            # This starts the disk on these bytes without waiting, so that little is left for the sync.
            os.posix_fadvise(self.fileno(), self._sent, unsent, os.POSIX_FADV_DONTNEED)
            self._sent += unsent
        return count

    def close(self) -> None:
        if self.closed:
            return
        try:
            self.flush()
            os.fsync(self.fileno())
            _sync_folder(Path(self.name).parent)
        finally:
            super().close()


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
