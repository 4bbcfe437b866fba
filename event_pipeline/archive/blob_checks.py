"""Tells whether a local blob still has the bytes that its name is the hash of.

A finding is reused for a few minutes, and only while the file system shows that nothing has touched the blob. So one
load hashes a large file once, and a later operation still notices a write, a swap or a rotten disk.
"""

import hashlib
import os
from collections import OrderedDict
from pathlib import Path
from threading import Lock
from time import monotonic

REUSED_SECONDS = 300
ALWAYS_HASHED_BYTES = 64 * 2**10

_whole_until: OrderedDict[tuple[object, ...], float] = OrderedDict()  # the first to lapse comes first
_lock = Lock()


def fault(blob: Path, content: str, afresh: bool = False) -> str | None:
    """`missing`, `corrupt` or None."""
    try:
        with blob.open("rb", buffering=0) as stream:
            status = os.fstat(stream.fileno())
            if status.st_size <= ALWAYS_HASHED_BYTES:
                return None if hashlib.sha256(stream.read()).hexdigest() == content else "corrupt"
            if not afresh and _whole_until.get(_stamp(content, status), 0) > monotonic():
                return None
            with _lock:
                _whole_until.pop(_stamp(content, status), None)
            if hashlib.file_digest(stream, "sha256").hexdigest() != content:
                return "corrupt"
    except FileNotFoundError:
        return "missing"
    _note_whole(content, status)
    return None


def move(hashed: Path, blob: Path, content: str) -> None:
    """Put bytes that this process has just hashed in the blob's place, over any copy that is there."""
    with hashed.open("rb", buffering=0) as stream:
        hashed.replace(blob)
        status = os.fstat(stream.fileno())
    if status.st_size > ALWAYS_HASHED_BYTES:
        _note_whole(content, status)


def _note_whole(content: str, status: os.stat_result) -> None:
    with _lock:
        while _whole_until and next(iter(_whole_until.values())) <= monotonic():
            _whole_until.popitem(last=False)
        _whole_until[_stamp(content, status)] = monotonic() + REUSED_SECONDS


def _stamp(content: str, status: os.stat_result) -> tuple[object, ...]:
    """A writer can put the modified time back, but not the time of change."""
    return content, status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
