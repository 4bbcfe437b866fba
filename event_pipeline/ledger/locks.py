"""Named locks that die with the process that holds them."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout


class Locks:
    """Not re-entrant: a holder that asks again waits for itself."""

    @contextmanager
    def hold(self, name: str) -> Iterator[None]:
        with self._take(name, wait=True):
            yield

    def attempt(self, name: str) -> AbstractContextManager[bool]:
        """Hold the lock if it is free, and say whether it was."""
        return self._take(name, wait=False)

    def is_held(self, name: str) -> bool:
        with self.attempt(name) as free:
            return not free

    def _take(self, name: str, wait: bool) -> AbstractContextManager[bool]:
        raise NotImplementedError


class FileLocks(Locks):
    """For one machine."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def _take(self, name: str, wait: bool) -> Iterator[bool]:
        lock = FileLock(self._folder / hashlib.sha256(name.encode()).hexdigest()[:24])
        try:
            lock.acquire(blocking=wait)
        except Timeout:
            yield False
            return
        try:
            yield True
        finally:
            lock.release()


class AdvisoryLocks(Locks):
    """PostgreSQL's, for any number of machines. Each has a connection of its own, and ends with it."""

    def __init__(self, url: sa.URL) -> None:
        self._engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")

    @contextmanager
    def _take(self, name: str, wait: bool) -> Iterator[bool]:
        key = advisory_key(name)
        with self._engine.connect() as db:
            if wait:
                db.execute(sa.select(sa.func.pg_advisory_lock(key)))
            elif not db.scalar(sa.select(sa.func.pg_try_advisory_lock(key))):
                yield False
                return
            try:
                yield True
            finally:
                # Closing would free it too, but a moment later. If the connection is lost, so is the lock.
                with suppress(sa.exc.DBAPIError):
                    db.execute(sa.select(sa.func.pg_advisory_unlock(key)))


def advisory_key(name: str) -> sa.ColumnElement[int]:
    return sa.cast(
        int.from_bytes(hashlib.sha256(f"event_pipeline {name}".encode()).digest()[:8], signed=True), sa.BigInteger
    )
