"""Keeps files' excerpts and profiles in the state folder, for the process that shows the review page.

All of it can be made again from the archive, so an entry that cannot be written or read is simply not there.
"""

import hashlib
import os
import pickle
import tempfile
import time
import zlib
from collections.abc import Hashable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import event_pipeline
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.ledger import files
from event_pipeline.ledger.file_record import Cause, FileRecord
from event_pipeline.schema.formats import FileFormat
from event_pipeline.settings import Settings

FOLDER = "excerpts"
MAX_BYTES = 256 << 20
_UNFINISHED, _ABANDONED_SECONDS = "tmp", 600

# The file's hash comes first.
Key = tuple[Hashable, ...]


def key_of(settings: Settings, file: FileRecord, file_format: FileFormat) -> Key:
    """All that decides what its reader gives. Nothing of a table, an intent or a fix does."""
    reading = file_format.model_dump_json(), settings.limits.model_dump_json()
    return file.content, file.sheet, file.member, file.origin, *reading


def has(settings: Settings, key: Key) -> bool:
    return _path(settings, key).exists()


def load(settings: Settings, key: Key) -> Any:
    if not (settings.state / FOLDER).exists():
        return None
    try:
        stored = memoryview((path := _path(settings, key)).read_bytes())
        os.utime(path)
    except OSError:
        return None
    return pickle.loads(stored[4:]) if len(stored) > 4 and stored[:4] == _checksum(stored[4:]) else None


def save(pipeline: Pipeline, key: Key, item: object) -> None:
    path = _path(pipeline.settings, key)
    with suppress(OSError, pickle.PicklingError, AttributeError, TypeError):  # the last three: it cannot be pickled
        pickled = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
        path.parent.mkdir(exist_ok=True)
        handle, name = tempfile.mkstemp(prefix=_UNFINISHED, dir=path.parent)
        try:
            with os.fdopen(handle, "wb") as written:
                written.writelines([_checksum(pickled), pickled])
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)
    # Only now: `forget` marks its files before it empties the folder, so it cannot miss an entry that this keeps.
    tidy(pipeline)


def tidy(pipeline: Pipeline) -> None:
    """Deletes what is of forgotten files, and past the bound what was used longest ago."""
    found = {}
    for path in (pipeline.settings.state / FOLDER).glob("*"):
        with suppress(OSError):
            found[path] = path.stat()
    if not found:
        return
    with pipeline.ledger.read() as db:
        named = files.among(db, "content", {path.stem for path in found})
    known, room = {file.content for file in named if file.cause is not Cause.BEING_FORGOTTEN}, MAX_BYTES
    for path, status in sorted(found.items(), key=lambda pair: -pair[1].st_mtime_ns):
        if path.name.startswith(_UNFINISHED):
            is_wanted = time.time() - status.st_mtime < _ABANDONED_SECONDS
        else:
            is_wanted = path.stem in known and (room := room - status.st_size) >= 0
        if not is_wanted:
            with suppress(OSError):
                path.unlink()


def empty(settings: Settings) -> None:
    for path in (settings.state / FOLDER).glob("*"):
        path.unlink(missing_ok=True)


def _path(settings: Settings, key: Key) -> Path:
    return settings.state / FOLDER / f"{key[0]}.{hashlib.sha256(repr((key, _program())).encode()).hexdigest()[:32]}"


def _checksum(pickled: bytes | memoryview) -> bytes:
    return zlib.crc32(pickled).to_bytes(4)


@cache
def _program() -> str:
    """Another program may read a file otherwise, and has other classes, so it finds none of this one's entries."""
    package = Path(event_pipeline.__file__).parent
    digest = hashlib.sha256(f"{pa.__version__} {np.__version__}".encode())
    for part in ("readers", "values", "convert", "schema", "plans", "processors", "core/read"):
        for path in sorted((package / part).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
