"""Cuts a listing into pieces that come out the same at each tick, apart from those in which a file has changed.

A piece ends at a file whose name has a certain hash, so a file that comes or goes does not shift the other pieces.
"""

import hashlib
import marshal
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, runtime_checkable
from zlib import crc32

from event_pipeline.sources.listing import Listed

USUAL_FILES, MOST_FILES = 256, 4096


class Piece(NamedTuple):
    digest: str  # of its files' names and versions
    files: Callable[[], Sequence[Listed]]


@runtime_checkable
class Piecewise(Protocol):
    """A source that lists so fast that describing each file would take most of the time."""

    def pieces(self, quiet_seconds: float) -> Iterator[Piece]:
        """The files of `list`."""


def in_pieces(listing: Iterable[Listed]) -> Iterator[Piece]:
    files = []
    for item in listing:
        files.append(item)
        if not crc32(item.uri.encode()) % USUAL_FILES or len(files) == MOST_FILES:
            yield _piece(files)
            files = []
    if files:
        yield _piece(files)


def digest_of(versions: Sequence[tuple[str | int, ...]]) -> str:
    # Later versions of marshal spell a value by how many refer to it.
    return hashlib.sha256(marshal.dumps(list(versions), 2)).hexdigest()[:20]


def _piece(files: list[Listed]) -> Piece:
    return Piece(digest_of([(item.uri, item.fingerprint, item.stamp) for item in files]), files.copy)
