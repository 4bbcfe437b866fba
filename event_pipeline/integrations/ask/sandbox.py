"""Runs a model's query in a process of its own, since DuckDB's limits do not reach inside a function call."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from concurrent.futures import Future, wait
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from threading import Thread
from typing import Any

import psutil

from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.query import TableStorage, view_statements
from event_pipeline.iceberg.table import LakeTable
from event_pipeline.integrations.ask import worker as ask_worker
from event_pipeline.integrations.ask.settings import AskSettings
from event_pipeline.integrations.ask.worker import Job, Rows

_WATCH_SECONDS = 0.02


def run(sql: str, tables: Mapping[str, LakeTable], limits: AskSettings) -> Rows:
    """Raises Unusable if it does not bind."""
    storage = TableStorage()
    views = list(view_statements(tables, storage.path_for))
    job = Job(sql, views, storage.paths, limits.max_rows, limits.memory_mb, limits.timeout_seconds)
    ours, theirs = Pipe()
    with theirs:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {ask_worker.__name__} import main; main()", str(theirs.fileno())],
            env=_environment(),
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
    outcome: Future[Rows] = Future()
    try:
        Thread(target=_serve, args=(ours, job, storage, outcome), name="ask", daemon=True).start()
        return _watched(psutil.Process(worker.pid), outcome, limits)
    except MemoryError:
        raise _stopped(f"needed more than {limits.memory_mb:,} MB", "memory_mb") from None
    except (EOFError, ConnectionError):
        raise PipelineError("The query's process ended with no result. Try a simpler question.") from None
    finally:
        worker.kill()
        worker.wait()


def _environment() -> dict[str, str]:
    """Just enough to start this Python."""
    kept = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME") if name in os.environ}
    return kept | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


def _watched(worker: psutil.Process, outcome: Future[Rows], limits: AskSettings) -> Rows:
    deadline = time.monotonic() + limits.timeout_seconds
    while not wait([outcome], _WATCH_SECONDS).done:
        if time.monotonic() > deadline:
            raise _stopped(f"ran for more than {limits.timeout_seconds:g} s", "timeout_seconds")
        try:
            if worker.memory_info().rss > limits.memory_mb * 10**6:
                raise MemoryError
        except psutil.NoSuchProcess:  # it has ended, and its result is on the way
            continue
    return outcome.result()


def _serve(worker: Connection, job: Job, storage: TableStorage, outcome: Future[Rows]) -> None:
    """Until the result comes, each message asks for a data file's size or for a range of its bytes."""
    size = cache(storage.size)
    try:
        with worker:
            worker.send(job)
            message: Any
            while isinstance(message := worker.recv(), tuple):
                worker.send(storage.cat_file(*message) if message[1:] else size(*message))
        if isinstance(message, Exception):
            raise message
        outcome.set_result(message)
    except Exception as error:
        outcome.set_exception(error)


def _stopped(cause: str, setting: str) -> PipelineError:
    return PipelineError(f"The query {cause}, and was stopped. Narrow the question, or raise ask.{setting}.")
