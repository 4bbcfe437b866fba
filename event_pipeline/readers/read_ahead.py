"""Reads a file's next chunk on a second thread, while the caller works on this one."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Piece = TypeVar("Piece")


def read_ahead(chunks: Iterator[Piece], ahead: int = 2) -> Iterator[Piece]:
    """The same chunks, and any error in its place. A small file, or a look at the first rows, starts no thread."""
    if (first := next(chunks, None)) is None:
        return
    yield first
    del first
    if (ready := next(chunks, None)) is None:
        return
    reader = ThreadPoolExecutor(1, thread_name_prefix="reader")
    try:
        coming = deque(reader.submit(next, chunks, None) for _ in range(ahead))
        yield ready
        while (ready := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, chunks, None))
            yield ready
    finally:
        reader.shutdown(wait=False, cancel_futures=True)
