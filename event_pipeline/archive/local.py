"""Raw bytes, kept under their SHA-256 until their partner is forgotten, and checked against it on every read."""

import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from event_pipeline.archive import blob_checks
from event_pipeline.archive.copying import copy_and_hash
from event_pipeline.errors import UnreadableFile

_DAMAGE = {"missing": "are missing from", "corrupt": "have changed in"}
# Is given the archive, and a damaged copy's hash and fault. It may mend the copy, or raise an error that says more.
OnDamage = Callable[["Archive", str, str], None]


class OwnCopyDamaged(UnreadableFile):
    """The file fails, but is tried again once its copy is whole."""


class Archive:
    def __init__(self, folder: Path, fallback: "Archive | None" = None, on_damage: OnDamage | None = None) -> None:
        self._folder, self._fallback, self._on_damage = folder, fallback, on_damage
        self._incoming = folder / "incoming"
        self._incoming.mkdir(parents=True, exist_ok=True)
        # An empty file for each new blob, until a ledger is about to name it.
        self._unannounced = folder / "unannounced"

    def close(self) -> None:
        """A folder holds no connection."""

    def store(self, stream: IO[bytes], listed_size: int, max_bytes: int) -> str:
        """A blob is whole and on disk before it has its name. It replaces an earlier copy, which may be damaged."""
        handle, name = tempfile.mkstemp(dir=self._incoming)
        partial = Path(name)
        try:
            with os.fdopen(handle, "wb") as copy:
                content = copy_and_hash(stream, copy, listed_size, max_bytes)
                copy.flush()
                os.fsync(handle)
            self._put(content, partial)
        finally:
            partial.unlink(missing_ok=True)
        return content

    def sync_names(self, contents: Collection[str]) -> None:
        """Make these blobs' names survive a power cut too, before the ledger refers to them."""
        for content in contents:
            (self._unannounced / content).unlink(missing_ok=True)
        folders = {self._place(content).parent for content in contents}
        for folder in filter(Path.exists, [*folders, self._folder, self._unannounced]):
            handle = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)

    def path(self, content: str) -> Path:
        """A local file with exactly these bytes."""
        if self._fallback and not self._place(content).exists():
            return self._fallback.path(content)
        found = self._checked(content)
        if isinstance(found, str) and self._on_damage:
            self._on_damage(self, content, found)
            found = self._checked(content)
        if isinstance(found, str):
            raise self.unreadable(content, found)
        return found

    def unreadable(self, content: str, fault: str, name: str = "this file") -> UnreadableFile:
        return OwnCopyDamaged(
            f"the bytes of {name} {_DAMAGE[fault]} the archive ({self.location(content)}), by no fault of the file. "
            "Ingest it again, or restore that copy from a backup and run `event-pipeline verify --repair`."
        )

    def fault(self, content: str, deep: bool) -> str | None:
        """`missing`, `corrupt` or None. Only a deep check reads the bytes, and it relies on no earlier one."""
        if deep:
            return blob_checks.fault(self._place(content), content, afresh=True)
        return None if self._place(content).exists() else "missing"

    def location(self, content: str) -> str:
        return str(self._place(content))

    def discard(self, content: str) -> None:
        self._place(content).unlink()
        (self._unannounced / content).unlink(missing_ok=True)

    def unannounced(self) -> set[str]:
        """Blobs that no ledger can name, not even a later one than ours: mostly those of fetches that died."""
        return {mark.name for mark in self._unannounced.glob("*")}

    def contents(self, with_history: bool = False) -> set[str]:
        """`with_history` adds those of which only earlier versions are left."""
        return {blob.name for blob in self._folder.glob("??/*") if len(blob.name) == 64}

    @contextmanager
    def scratch(self) -> Iterator["Archive"]:
        """For bytes that may have to be turned away. What is not adopted goes when the block ends."""
        with tempfile.TemporaryDirectory(dir=self._incoming) as folder:
            yield Archive(Path(folder), fallback=self)

    def spool(self) -> IO[bytes]:
        """For bytes that nothing may see yet. The file has no name, so not even a killed process leaves it behind."""
        return tempfile.TemporaryFile(dir=self._incoming)

    def adopt(self, scratch: "Archive", contents: Collection[str]) -> None:
        for content in contents:
            self._put(content, scratch.path(content))

    def erase(self, contents: Collection[str]) -> None:
        """Also deletes what dead processes left half written, so nothing may be stored meanwhile."""
        for content in contents:
            self._place(content).unlink(missing_ok=True)
            (self._unannounced / content).unlink(missing_ok=True)
        for left in self._incoming.iterdir():
            shutil.rmtree(left) if left.is_dir() else left.unlink()

    def _checked(self, content: str) -> Path | str:
        """The blob, or its fault."""
        blob = self._place(content)
        return blob_checks.fault(blob, content) or blob

    def _put(self, content: str, hashed: Path) -> None:
        blob = self._place(content)
        blob.parent.mkdir(exist_ok=True)
        if not (self._fallback or blob.exists()):
            self._mark_unannounced(content)
        blob_checks.move(hashed, blob, content)

    def _mark_unannounced(self, content: str) -> None:
        self._unannounced.mkdir(exist_ok=True)
        (self._unannounced / content).touch()

    def _place(self, content: str) -> Path:
        return self._folder / content[:2] / content
