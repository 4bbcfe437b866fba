"""Raw bytes, kept for good under their SHA-256."""

import hashlib
import os
import tempfile
from pathlib import Path
from typing import IO

from event_pipeline.errors import UnreadableFile

BLOCK = 4 * 2**20


class Archive:
    def __init__(self, folder: Path, fallback: "Archive | None" = None) -> None:
        self._folder, self._fallback = folder, fallback
        self._incoming = folder / "incoming"
        self._incoming.mkdir(parents=True, exist_ok=True)

    def store(self, stream: IO[bytes], listed_size: int, most_bytes: int) -> str:
        """A blob is whole and on disk before it has its name."""
        digest, size = hashlib.sha256(), 0
        handle, name = tempfile.mkstemp(dir=self._incoming)
        partial = Path(name)
        try:
            with os.fdopen(handle, "wb") as copy:
                while block := stream.read(BLOCK):
                    if max(listed_size, size := size + len(block)) > most_bytes:
                        raise UnreadableFile(
                            f"it is larger than the limit of {most_bytes:,} bytes (limits.file_bytes)."
                        )
                    digest.update(block)
                    copy.write(block)
                blob = self._place(digest.hexdigest())
                if not blob.exists():
                    copy.flush()
                    os.fsync(handle)
                    blob.parent.mkdir(exist_ok=True)
                    partial.replace(blob)
        finally:
            partial.unlink(missing_ok=True)
        return digest.hexdigest()

    def path(self, content: str) -> Path:
        blob = self._place(content)
        if not blob.exists():
            if self._fallback:
                return self._fallback.path(content)
            raise UnreadableFile(f"its bytes are missing from the archive ({blob}). Restore them from a backup.")
        return blob

    def _place(self, content: str) -> Path:
        return self._folder / content[:2] / content
