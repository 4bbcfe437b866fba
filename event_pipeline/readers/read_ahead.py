"""Reads a file's next chunk on a second thread, while the caller works on this one."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Piece = TypeVar("Piece")

_UNAIDED = 2


def read_ahead(chunks: Iterator[Piece], ahead: int = 2) -> Iterator[Piece]:
    """The same chunks, and any error in its place. A small file, or a look at the first rows, starts no thread."""
    for _ in range(_UNAIDED):
        if (chunk := next(chunks, None)) is None:
            return
        yield chunk
    reader = ThreadPoolExecutor(1, thread_name_prefix="reader")
    try:
        coming = deque(reader.submit(next, chunks, None) for _ in range(ahead))
        while (ready := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, chunks, None))
            yield ready
    finally:
        reader.shutdown(wait=False, cancel_futures=True)
