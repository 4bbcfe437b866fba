"""The connection to a Dask cluster, and the pipeline that its tasks run in."""

import logging
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

from event_pipeline.archive.local import Archive
from event_pipeline.core.failures.bugs import is_bug
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import UnreadableFile, install_step
from event_pipeline.integrations.dask.settings import WorkerSettings
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.settings import Settings, StorageSettings

_PACKAGE = "event-pipeline"
_POLL_SECONDS = 1
_TASKS_PER_THREAD = 4


class WorkersUnavailable(OSError):
    """Like a fault of storage, it blames no file: the run fails, and is tried again."""


class Workers:
    def __init__(self, settings: Settings) -> None:
        given = settings.section(WorkerSettings)
        assert given
        self._address, self._wait = given.scheduler, given.wait_seconds
        # Built up and not pared down, so that no secret can travel.
        storage = StorageSettings(archive=settings.storage.archive)
        self._settings = Settings(home=settings.home, limits=settings.limits, storage=storage)
        try:
            from distributed import Client
        except ImportError:
            raise WorkersUnavailable(f"workers.scheduler needs Dask. {install_step('dask')}") from None
        try:
            self._client = Client(self._address, timeout=self._wait, set_as_default=False)
        except (OSError, TypeError, RuntimeError) as error:
            cause = "does not answer" if isinstance(error, OSError) else f"cannot be used: {error}"
            raise self._unavailable(f"{cause}. Start it, or correct workers.scheduler") from None
        self.close = weakref.finalize(self, self._client.close)
        self.most_ahead = _TASKS_PER_THREAD * self._threads()
        self._check_versions()

    @property
    def is_connected(self) -> bool:
        return self._client.status == "running"

    def submit(self, task: Callable[..., Any], file: FileRecord, *arguments: Any) -> Any:
        """The future of `task(pipeline, file, *arguments)`."""
        with self._connected():
            key = f"{task.__name__}-{uuid4().hex}"
            return self._client.submit(_run, task, self._settings, file, *arguments, key=key)

    def result(self, future: Any, file: FileRecord) -> Any:
        """None if the file made its task fail. The caller then does the work, and meets the fault in the usual way."""
        from distributed import KilledWorker

        self.wait(future)
        with self._connected():
            error = future.exception()
            if error is None:
                return future.result()
        if isinstance(error, KilledWorker):
            logging.getLogger(__name__).warning("Workers keep dying on %s, so it is read here.", file.uri)
            return None
        if isinstance(error, CancelledError):
            raise self._unavailable("has dropped a task. Try again")
        raise WorkersUnavailable(
            f"A worker could not handle {file.uri}: {str(error).rstrip('.')}. Workers need the same archive and "
            "warehouse, on S3 or mounted at the same path, and credentials of their own."
        )

    def wait(self, future: Any) -> None:
        from distributed import wait

        while not future.done():
            with self._connected(), self._client.as_current():
                try:
                    wait(future, timeout=_POLL_SECONDS)
                except TimeoutError:
                    self._threads()

    def _threads(self) -> int:
        """Dask itself would wait for a worker for ever."""
        deadline = time.monotonic() + self._wait
        with self._connected():
            while not (threads := sum(self._client.nthreads().values())):
                if time.monotonic() > deadline:
                    raise self._unavailable(f"has had no workers for {self._wait:g} s. Start some")
                time.sleep(0.1)
        return threads

    def _check_versions(self) -> None:
        with self._connected():
            found = self._client.run(version, _PACKAGE, on_error="return")
        for worker, theirs in found.items():
            if isinstance(theirs, str | ImportError) and theirs != version(_PACKAGE):
                raise WorkersUnavailable(f"The worker {worker} lacks {_PACKAGE} {version(_PACKAGE)}. Install it there.")

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except WorkersUnavailable:
            raise
        except Exception as error:
            raise self._unavailable(f"has stopped answering ({type(error).__name__}). Check it") from error

    def _unavailable(self, why: str) -> WorkersUnavailable:
        return WorkersUnavailable(f"The Dask scheduler at {self._address} {why}.")


_CONNECTED: weakref.WeakKeyDictionary[Pipeline, Workers] = weakref.WeakKeyDictionary()


def workers_of(pipeline: Pipeline) -> Workers:
    if pipeline not in _CONNECTED or not _CONNECTED[pipeline].is_connected:
        _CONNECTED[pipeline] = Workers(pipeline.settings)
    return _CONNECTED[pipeline]


def is_for_workers(settings: Settings, file: FileRecord) -> bool:
    given = settings.section(WorkerSettings)
    return given is not None and file.size >= given.min_file_bytes


def outcome(pipeline: Pipeline, future: Any, file: FileRecord) -> Any:
    """`Workers.result`, where bytes that are lost to everyone are the file's fault and not the workers'."""
    try:
        return workers_of(pipeline).result(future, file)
    except WorkersUnavailable:
        if file.content and future.status == "error" and pipeline.archive.fault(file.content, deep=True):
            raise UnreadableFile("its bytes are missing from the archive, or have changed. Run `verify`.") from None
        raise


class _OnWorker(Pipeline):
    """It has an archive, and neither ledger nor catalog."""

    def __init__(self, settings: Settings, scratch: Path) -> None:
        self.settings, self.progress = settings, lambda what, done, total: None
        if settings.storage.archive:
            from event_pipeline.archive.s3 import S3Archive

            self.archive = S3Archive(settings.storage.archive, scratch, 0, _s3_client())
        elif (folder := settings.state / "archive").is_dir():
            self.archive = Archive(folder)
        else:
            raise FileNotFoundError(f"it cannot see the archive {folder}")


@cache
def _s3_client() -> Any:
    from event_pipeline.archive.s3 import connect

    return connect()


def _run(task: Callable[..., Any], settings: Settings, file: FileRecord, *arguments: Any) -> Any:
    from distributed import get_worker

    assert file.content
    # No copy of a partner's bytes outlasts its task. Dask clears the folder of a worker that has died.
    with tempfile.TemporaryDirectory(dir=get_worker().local_directory) as scratch:
        pipeline = _OnWorker(settings, Path(scratch))
        try:
            pipeline.archive.path(file.content)
        except UnreadableFile:
            raise FileNotFoundError("it cannot see the file in the archive") from None
        try:
            return task(pipeline, file, *arguments)
        except OSError:
            raise
        except Exception as error:
            level = logging.ERROR if is_bug(error) else logging.INFO
            logging.getLogger(__name__).log(level, "%s is left to the committer", file.uri, exc_info=True)
            return None
