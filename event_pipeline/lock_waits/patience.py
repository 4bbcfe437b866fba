"""How long a process waits for a lock, and what it says meanwhile."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from event_pipeline.errors import Locked

USUAL_SECONDS = 120
QUIET_SECONDS = 1.5  # a shorter wait is ordinary
_SAME_WAIT_SECONDS = 5

Warn = Callable[[str], None]

# The waits that this operation has given up, by database. Each request and each thread has its own.
_abandoned: ContextVar[dict[str, "Wait"]] = ContextVar("abandoned")

_log = logging.getLogger(__name__)
# Without a handler, Python would print the warnings.
_log.addHandler(logging.NullHandler())


class Obstacle(NamedTuple):
    holder: str
    doing: str  # follows "which"
    remedy: str = "Let it finish, or end it"


class Patience:
    """One for all of a pipeline's databases and locks."""

    def __init__(self, warn: Warn | None = None, seconds: float = USUAL_SECONDS) -> None:
        self.seconds = seconds
        self._listeners = [warn or _log.warning]

    def warn(self, message: str) -> None:
        for listener in list(self._listeners):
            listener(message)

    @contextmanager
    def also_telling(self, warn: Warn) -> Iterator[None]:
        self._listeners.append(warn)
        try:
            yield
        finally:
            self._listeners.remove(warn)

    def tell(self, obstacle: Obstacle, seconds: float | None = None) -> None:
        how_long = "as long as it takes" if seconds is None else f"up to {seconds:g} s"
        self.warn(f"Waiting {how_long} for {obstacle.holder}, which {obstacle.doing}. {obstacle.remedy}.")

    def wait_for(self, database: str, seconds: float | None = None) -> "Wait":
        """What tidies up after a wait that was given up meets the same lock, and must not wait all over again."""
        last = _abandoned.get({}).get(database)
        is_same = last and last._patience is self and time.monotonic() - last.ended < _SAME_WAIT_SECONDS
        return Wait(self, database, self.seconds if seconds is None else seconds, last if is_same else None)


class Wait:
    """One statement's wait for a database."""

    def __init__(self, patience: Patience, database: str, seconds: float, earlier: "Wait | None") -> None:
        self._patience, self._database, self._seconds = patience, database, seconds
        self._is_resumed = earlier is not None
        self._is_told = self._is_resumed
        self._started = self.ended = time.monotonic()
        self._first_started: float = earlier._first_started if earlier else self._started

    def check(self, look: Callable[[], Obstacle]) -> None:
        """Call it often. Raises Locked when the time is up."""
        waited = time.monotonic() - self._started
        if waited >= (min(self._seconds, QUIET_SECONDS) if self._is_resumed else self._seconds):
            obstacle = look()
            self.abandon()
            raise Locked(
                f"Gave up after {self.ended - self._first_started:.0f} s of waiting for {obstacle.holder}, "
                f"which {obstacle.doing}. Nothing is lost. {obstacle.remedy}, and then try again."
            )
        if waited >= QUIET_SECONDS and not self._is_told:
            self._patience.tell(look(), self._seconds)
            self._is_told = True

    def abandon(self) -> None:
        self.ended = time.monotonic()
        _abandoned.set(_abandoned.get({}) | {self._database: self})
