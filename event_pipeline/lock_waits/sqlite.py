"""SQLite connections that wait in Python. SQLite's own wait is silent, and deaf to Ctrl-C."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from event_pipeline.errors import Locked
from event_pipeline.lock_waits.patience import Obstacle, Patience
from event_pipeline.lock_waits.processes import holder_among, locks_on

_SLICE_SECONDS = 0.1
# Some refusals come at once, such as that of the switch to WAL.
_PAUSE_SECONDS = 0.005
# Not a snapshot that is out of date, which no wait can mend.
_MAY_PASS = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_BUSY_RECOVERY)
# The bytes of the -shm file that readers lock.
_READ_MARKS = range(123, 128)

Result = TypeVar("Result")


class Busy(sqlite3.OperationalError):
    """For a statement that says in its result that it was kept out."""

    sqlite_errorcode = sqlite3.SQLITE_BUSY


class Connection(sqlite3.Connection):
    def __init__(self, database: str, *, path: Path, role: str, patience: Patience, **options: Any) -> None:
        """`role` is what users call the database. A `timeout` takes the place of the usual wait."""
        self._path, self._role, self._patience = path, role, patience
        self._seconds = options.pop("timeout", None)
        options.pop("factory", None)
        super().__init__(database, timeout=_SLICE_SECONDS, **options)

    def cursor(self, factory: Any = None) -> Any:
        return super().cursor(factory or _Cursor)

    def execute(self, *arguments: Any) -> Any:
        return self.cursor().execute(*arguments)

    def commit(self) -> None:
        try:
            self.insist(super().commit)
        except Locked:
            self.rollback()  # or the connection's next commit would land it
            raise

    def insist(self, attempt: Callable[..., Result], *arguments: Any) -> Result:
        """A statement that was kept out has done nothing, so it can be tried again."""
        wait = None
        try:
            while True:
                try:
                    return attempt(*arguments)
                except sqlite3.OperationalError as error:
                    if getattr(error, "sqlite_errorcode", None) not in _MAY_PASS:
                        raise
                wait = wait or self._patience.wait_for(str(self._path), self._seconds)
                wait.check(self._obstacle)
                time.sleep(_PAUSE_SECONDS)
        except BaseException as error:
            if wait and not isinstance(error, Exception):  # an interrupt
                wait.abandon()
            raise

    def _obstacle(self) -> Obstacle:
        shared_memory = self._path.with_name(f"{self._path.name}-shm")
        on_file, on_log = locks_on(self._path), locks_on(shared_memory)
        writers = [lock for lock in (*on_file, *on_log) if lock.is_exclusive]
        if self.in_transaction:  # its own lock is among them
            writers = [lock for lock in writers if lock.pid != os.getpid()]
        # With a write-ahead log, even an idle connection has a lock on the file.
        readers = [lock for lock in on_log if lock.offset in _READ_MARKS] if on_log else on_file
        verb = "keeps reading" if readers and not writers else "has locked"
        holder = holder_among([lock.pid for lock in writers or readers])
        return Obstacle(holder, f"{verb} {self._role} {self._path}", "Let it finish, or end its transaction")


class _Cursor(sqlite3.Cursor):
    connection: Connection

    def execute(self, *arguments: Any) -> Any:
        return self.connection.insist(super().execute, *arguments)

    def executemany(self, statement: str, rows: Any, /) -> Any:
        """Inside a transaction only the first row can be kept out, so none is written twice."""
        return self.connection.insist(super().executemany, statement, list(rows))


def factory(path: Path, role: str, patience: Patience) -> Any:
    """For `sqlite3.connect`."""
    return partial(Connection, path=path, role=role, patience=patience)


def connected(path: Path, role: str, patience: Patience, *, read_only: bool = False) -> closing[Connection]:
    """Each statement is a transaction of its own."""
    uri = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
    return closing(Connection(uri, path=path, role=role, patience=patience, uri=True, isolation_level=None))


def await_writers(path: Path, role: str, patience: Patience) -> None:
    """For a database whose connections a library makes, and would wait on in silence."""
    # Any other fault is the library's to report.
    with suppress(sqlite3.DatabaseError), connected(path, role, patience) as db:
        db.execute("BEGIN IMMEDIATE")
