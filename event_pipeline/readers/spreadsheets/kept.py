"""The sheets that were read last. Planning, checking and loading each open a file, and parsing is most of the cost."""

from collections.abc import Callable, Hashable
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from event_pipeline.readers.archives.expansion import Allowance
from event_pipeline.recent_cache import RecentCache
from event_pipeline.schema.formats import FileFormat, Limits

_MAX_BYTES = 192 << 20
_SMALL_BYTES = 1 << 20


class Source(NamedTuple):
    """All that a workbook's cells depend on."""

    path: Path
    size: int
    version: int | bytes
    edition: int
    encoding: str | None
    limits: Limits

    @classmethod
    def of(cls, path: Path, file_format: FileFormat, limits: Limits) -> "Source":
        status = path.stat()
        # A small file can be written twice within one tick of the clock.
        version = sha256(path.read_bytes()).digest() if status.st_size < _SMALL_BYTES else status.st_mtime_ns
        return cls(path, status.st_size, version, file_format.edition, file_format.encoding, limits)

    def allowance(self) -> Allowance:
        return Allowance(self.size, self.limits, "document_bytes")


class Sized(Protocol):
    nbytes: int


Item = TypeVar("Item", bound=Sized)
_items = RecentCache(_MAX_BYTES)


def kept(key: Hashable, make: Callable[[], Item]) -> Item:
    """A sheet that is larger than the whole cache is kept alone."""
    return _items.made(key, make, lambda item: min(item.nbytes, _MAX_BYTES))
