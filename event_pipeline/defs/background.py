"""Work that may take longer than Dagster allows a tick. It goes on in the code server, and later ticks ask after it."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from threading import Lock, Thread
from typing import Generic, TypeVar

from event_pipeline.lock_waits.patience import Warn

T = TypeVar("T")


class Background(Generic[T]):
    """The work must be safe to cut short, since the server does not wait for it when it stops."""

    def __init__(self, work: Callable[[Warn], T]) -> None:
        self._work, self._lock = work, Lock()
        self._running: Future[T] | None = None
        self._started = 0.0
        self._warnings = deque[str]()  # a tick's log closes with the tick

    @property
    def seconds(self) -> float:
        """Since the work last started."""
        return time.monotonic() - self._started

    def result(self, seconds: float, warn: Warn) -> T | None:
        """Starts the work, unless an earlier start's result or error is still to be given. None if it goes on."""
        with self._lock:
            if self._running is None:
                self._running, self._started = Future(), time.monotonic()
                Thread(target=copy_context().run, args=(self._run, self._running), daemon=True).start()
            running = self._running
        has_ended = bool(wait([running], seconds).done)
        with self._lock:
            while self._warnings:
                warn(self._warnings.popleft())
            if has_ended and self._running is running:
                self._running = None
        return running.result() if has_ended else None

    def _run(self, future: Future[T]) -> None:
        try:
            future.set_result(self._work(self._warnings.append))
        except BaseException as error:
            future.set_exception(error)
