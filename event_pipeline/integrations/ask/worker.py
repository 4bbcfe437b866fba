"""The process that runs a model's query. It has no credentials: its parent reads remote data files for it."""

import math
import signal
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from multiprocessing.connection import Connection
from threading import Lock
from typing import Any

import duckdb
from fsspec import AbstractFileSystem

from event_pipeline.errors import PipelineError
from event_pipeline.integrations.ask.guard import Unusable, lock, new_database

# Python's values for these would lose months or nanoseconds.
_AS_TEXT = frozenset({"interval", "timestamp_ns", "time_ns", "blob"})
_ORPHAN_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Job:
    sql: str
    views: list[str]
    paths: list[str]
    max_rows: int
    memory_mb: int
    timeout_seconds: float


@dataclass(frozen=True)
class Rows:
    columns: list[str]
    rows: list[tuple[Any, ...]]
    has_more: bool


def main() -> None:
    parent = Connection(int(sys.argv[1]))
    job: Job = parent.recv()
    signal.alarm(math.ceil(job.timeout_seconds) + _ORPHAN_GRACE_SECONDS)
    outcome: Rows | Exception
    try:
        outcome = _rows(job, _ParentStorage(parent))
    except Unusable as error:
        outcome = error
    except (duckdb.OutOfMemoryException, MemoryError):
        outcome = MemoryError()
    except duckdb.Error as error:
        outcome = PipelineError(f"The query failed: {_cause(error)}")
    parent.send(outcome)


def _rows(job: Job, storage: "_ParentStorage") -> Rows:
    connection = new_database()
    connection.register_filesystem(storage)
    connection.execute(f"SET GLOBAL TimeZone = 'UTC'; SET memory_limit = '{job.memory_mb}MB'")
    lock(connection, job.paths)
    for statement in job.views:
        connection.execute(statement)
    try:
        relation = connection.sql(job.sql)
    except duckdb.Error as error:
        raise Unusable(_cause(error)) from None
    casts = (f"#{place}{'::VARCHAR' * (kind.id in _AS_TEXT)}" for place, kind in enumerate(relation.types, 1))
    rows = relation.limit(job.max_rows + 1).project(", ".join(casts)).fetchall()
    return Rows(relation.columns, rows[: job.max_rows], len(rows) > job.max_rows)


def _cause(error: duckdb.Error) -> str:
    return " ".join(str(error).strip().partition("\n\n")[0].split())[:1000]


class _ParentStorage(AbstractFileSystem):  # type: ignore[misc]
    protocol = "lake"
    cachable = False

    def __init__(self, parent: Connection) -> None:
        super().__init__()
        self._parent, self._turn = parent, Lock()

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "type": "file", "size": self._request(path)}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def cat_file(self, path: str, start: int, end: int) -> bytes:
        return self._request(path, start, end)

    def _open(self, path: str, *_: Any, **__: Any) -> Any:
        return super()._open(path, cache_type="none")

    def _request(self, *request: str | int) -> Any:
        with self._turn:
            self._parent.send(request)
            return self._parent.recv()
