"""Raw bytes, kept under their SHA-256 until their partner is forgotten."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from event_pipeline.errors import UnreadableFile

BLOCK = 4 * 2**20
_LEAST_BLOCK = 2**14  # each read reserves its whole size first
_UNAIDED_BYTES = 16 * 2**20
_BLOCKS_BETWEEN_SYNCS = 16


def _blocks(stream: IO[bytes], listed_size: int, most_bytes: int) -> Iterator[bytes]:
    size = 0
    while block := stream.read(min(BLOCK, max(listed_size, size) + _LEAST_BLOCK)):
        if max(listed_size, size := size + len(block)) > most_bytes:
            raise UnreadableFile(f"it is larger than the limit of {most_bytes:,} bytes (limits.file_bytes).")
        yield block


def _copy(blocks: Iterator[bytes], copy: IO[bytes]) -> str:
    """Returns the digest. A large file is hashed, and sent to the disk, on other threads while it is copied."""
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
        copy.write(block)
        if copy.tell() >= _UNAIDED_BYTES:
            break
    else:
        return digest.hexdigest()
    with ThreadPoolExecutor(2, thread_name_prefix="archive") as helpers:
        hashing, syncing = helpers.submit(digest.update, b""), helpers.submit(os.fsync, copy.fileno())
        for count, block in enumerate(blocks, 1):
            hashing.result()
            hashing = helpers.submit(digest.update, block)
            copy.write(block)
            if count % _BLOCKS_BETWEEN_SYNCS == 0 and syncing.done():
                syncing.result()  # the system reports a failed write only once
                syncing = helpers.submit(os.fsync, copy.fileno())
        hashing.result()
        syncing.result()
    return digest.hexdigest()


class Archive:
    def __init__(self, folder: Path, fallback: "Archive | None" = None) -> None:
        self._folder, self._fallback = folder, fallback
        self._incoming = folder / "incoming"
        self._incoming.mkdir(parents=True, exist_ok=True)

    def store(self, stream: IO[bytes], listed_size: int, most_bytes: int) -> str:
        """A blob is whole and on disk before it has its name."""
        handle, name = tempfile.mkstemp(dir=self._incoming)
        partial = Path(name)
        try:
            with os.fdopen(handle, "wb") as copy:
                content = _copy(_blocks(stream, listed_size, most_bytes), copy)
                blob = self._place(content)
                if not blob.exists():
                    copy.flush()
                    os.fsync(handle)
                    blob.parent.mkdir(exist_ok=True)
                    partial.replace(blob)
        finally:
            partial.unlink(missing_ok=True)
        return content

    def sync_names(self, contents: Collection[str]) -> None:
        """Make these blobs' names survive a power cut too, before the ledger refers to them."""
        folders = {self._place(content).parent for content in contents}
        for folder in filter(Path.exists, [*folders, self._folder]):
            handle = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)

    def path(self, content: str) -> Path:
        blob = self._place(content)
        if not blob.exists():
            if self._fallback:
                return self._fallback.path(content)
            raise UnreadableFile(f"its bytes are missing from the archive ({blob}). Restore them from a backup.")
        return blob

    def fault(self, content: str, deep: bool) -> str | None:
        """`missing`, `corrupt` or None. Only a deep check reads the bytes."""
        try:
            path = self.path(content)
        except UnreadableFile:
            return "missing"
        if not deep:
            return None
        with path.open("rb") as blob:
            return None if hashlib.file_digest(blob, "sha256").hexdigest() == content else "corrupt"

    def discard(self, content: str) -> None:
        self._place(content).unlink()

    def contents(self) -> set[str]:
        return {blob.name for blob in self._folder.glob("??/*") if len(blob.name) == 64}

    @contextmanager
    def scratch(self) -> Iterator["Archive"]:
        """For bytes that may have to be turned away. What is not adopted goes when the block ends."""
        with tempfile.TemporaryDirectory(dir=self._incoming) as folder:
            yield Archive(Path(folder))

    def adopt(self, scratch: "Archive", contents: Collection[str]) -> None:
        for content in contents:
            blob = self._place(content)
            blob.parent.mkdir(exist_ok=True)
            if not blob.exists():
                scratch.path(content).replace(blob)

    def keep_only(self, contents: set[str]) -> None:
        """Also deletes what dead processes left half written, so nothing may be stored meanwhile."""
        for content in self.contents() - contents:
            self._place(content).unlink()
        for left in self._incoming.iterdir():
            shutil.rmtree(left) if left.is_dir() else left.unlink()

    def _place(self, content: str) -> Path:
        return self._folder / content[:2] / content
