"""Named locks that die with the process that holds them."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout

from event_pipeline.ledger.lock_names import doing
from event_pipeline.lock_waits.engines import make_patient
from event_pipeline.lock_waits.patience import QUIET_SECONDS, Obstacle, Patience
from event_pipeline.lock_waits.postgresql import HOLDER_IS
from event_pipeline.lock_waits.processes import holder_among, locks_on

_Take = Callable[[str, bool], AbstractContextManager[bool]]


class Locks:
    """Not re-entrant: a holder that asks again waits for itself.

    A wait has no limit, since the holder is at work, and may be for hours.
    """

    @contextmanager
    def hold(self, name: str) -> Iterator[None]:
        with self._take(name, wait=True):
            yield

    @contextmanager
    def hold_all(self, names: Collection[str]) -> Iterator[None]:
        """It waits only while it holds none, so others may take them in any order."""
        busy: str | None = min(names)
        with self._taking_many() as take:
            while busy is not None:
                with ExitStack() as held:
                    held.enter_context(take(busy, True))
                    others = sorted(set(names) - {busy})
                    busy = next((name for name in others if not held.enter_context(take(name, False))), None)
                    if busy is None:
                        yield

    def attempt(self, name: str) -> AbstractContextManager[bool]:
        """Hold the lock if it is free, and say whether it was."""
        return self._take(name, wait=False)

    def is_held(self, name: str) -> bool:
        with self.attempt(name) as free:
            return not free

    def _take(self, name: str, wait: bool) -> AbstractContextManager[bool]:
        raise NotImplementedError

    def _taking_many(self) -> AbstractContextManager[_Take]:
        return nullcontext(self._take)


class FileLocks(Locks):
    """For one machine."""

    def __init__(self, folder: Path, patience: Patience) -> None:
        self._folder, self._patience = folder, patience

    @contextmanager
    def _take(self, name: str, wait: bool) -> Iterator[bool]:
        path = self._folder / hashlib.sha256(name.encode()).hexdigest()[:24]
        lock = FileLock(path)
        with suppress(Timeout):
            lock.acquire(timeout=QUIET_SECONDS, blocking=wait)
        if not lock.is_locked:
            if not wait:
                yield False
                return
            self._patience.tell(Obstacle(holder_among([held.pid for held in locks_on(path)]), doing(name)))
            lock.acquire()
        try:
            yield True
        finally:
            lock.release()


class AdvisoryLocks(Locks):
    """PostgreSQL's, for any number of machines. Each has a connection of its own, and ends with it."""

    def __init__(self, url: sa.URL, patience: Patience) -> None:
        engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
        self._engine = make_patient(engine, "the ledger", patience)

    @contextmanager
    def _take(self, name: str, wait: bool) -> Iterator[bool]:
        with self._taking_many() as take, take(name, wait) as is_taken:
            yield is_taken

    @contextmanager
    def _taking_many(self) -> Iterator[_Take]:
        with self._engine.connect() as db:
            yield partial(_take_advisory, db)


@contextmanager
def _take_advisory(db: sa.Connection, name: str, wait: bool) -> Iterator[bool]:
    key = advisory_key(name)
    if wait:
        db.execute(sa.select(sa.func.pg_advisory_lock(key)), execution_options={HOLDER_IS: doing(name)})
    elif not db.scalar(sa.select(sa.func.pg_try_advisory_lock(key))):
        yield False
        return
    try:
        yield True
    finally:
        # Closing would free it too, but a moment later. If the connection is lost, so is the lock.
        with suppress(sa.exc.DBAPIError, sa.exc.PendingRollbackError):
            db.execute(sa.select(sa.func.pg_advisory_unlock(key)))


def advisory_key(name: str) -> sa.ColumnElement[int]:
    return sa.cast(
        int.from_bytes(hashlib.sha256(f"event_pipeline {name}".encode()).digest()[:8], signed=True), sa.BigInteger
    )
