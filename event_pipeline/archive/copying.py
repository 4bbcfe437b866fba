"""Copies a stream to a file, and hashes what was written."""

import hashlib
import io
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO

from event_pipeline.errors import UnreadableFile

BLOCK = 4 * 2**20
_MIN_BLOCK = 2**14  # each read reserves its whole size first
_UNAIDED_BYTES = 16 * 2**20
_BLOCKS_BETWEEN_SYNCS = 16


def copy_and_hash(stream: IO[bytes], copy: IO[bytes], listed_size: int, max_bytes: int) -> str:
    """A large file is hashed, and sent to the disk, on other threads while it is copied."""
    digest, size = hashlib.sha256(), 0
    blocks = _within(_copied(stream, copy, listed_size), listed_size, max_bytes)
    for block in blocks:
        digest.update(block)
        if (size := size + len(block)) >= _UNAIDED_BYTES:
            break
    else:
        return digest.hexdigest()
    with ThreadPoolExecutor(2, thread_name_prefix="archive") as helpers:
        hashing, syncing = helpers.submit(digest.update, b""), helpers.submit(os.fsync, copy.fileno())
        for count, block in enumerate(blocks, 1):
            hashing.result()
            hashing = helpers.submit(digest.update, block)
            if count % _BLOCKS_BETWEEN_SYNCS == 0 and syncing.done():
                syncing.result()  # the system reports a failed write only once
                syncing = helpers.submit(os.fsync, copy.fileno())
        hashing.result()
        syncing.result()
    return digest.hexdigest()


def _copied(stream: IO[bytes], copy: IO[bytes], listed_size: int) -> Iterator[bytes]:
    """Each block, once it is in the copy."""
    size = 0
    if sys.platform == "linux" and isinstance(stream, io.FileIO) and listed_size >= _UNAIDED_BYTES:
        # The kernel copies in half the time. Where it cannot, reading goes on from there, and meets any real fault.
        while sent := _send(stream, copy):
            yield os.pread(copy.fileno(), sent, size)
            size += sent
    while block := stream.read(min(BLOCK, max(listed_size, size) + _MIN_BLOCK)):
        copy.write(block)
        size += len(block)
        yield block


def _send(stream: io.FileIO, copy: IO[bytes]) -> int:
    with suppress(OSError):
        return os.sendfile(copy.fileno(), stream.fileno(), None, BLOCK)
    return 0


def _within(blocks: Iterator[bytes], listed_size: int, max_bytes: int) -> Iterator[bytes]:
    size = 0
    for block in blocks:
        if max(listed_size, size := size + len(block)) > max_bytes:
            raise UnreadableFile(f"it is larger than the limit of {max_bytes:,} bytes (limits.file_bytes).")
        yield block
