"""Watches PostgreSQL statements that take long, and asks the server who is in their way."""

import math
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from event_pipeline.errors import Locked
from event_pipeline.lock_waits.patience import QUIET_SECONDS, Obstacle, Patience, Wait
from event_pipeline.lock_waits.processes import clock_time, plain, this_process

# The execution option of a statement that takes a named lock: what its holder is doing. Such a wait has no limit.
HOLDER_IS = "holder_is"

_LOOK_SECONDS = 0.25
_ASK_SECONDS = 1
_IDLE_LOOKS = 40
# Follows the queue to the session at its head. That one's query is not read, since it may hold secrets.
_HOLDER = sa.text("""
    WITH RECURSIVE ahead (pid, waiter, depth) AS (
        SELECT unnest(pg_blocking_pids(:pid)), CAST(:pid AS integer), 1
        UNION SELECT unnest(pg_blocking_pids(pid)), pid, depth + 1 FROM ahead WHERE depth < 5
    )
    SELECT pid, application_name, usename, host(client_addr) AS address, coalesce(xact_start, state_change) AS since,
        (SELECT min(CAST(CAST(relation AS regclass) AS text)) FROM pg_locks WHERE pid = waiter AND NOT granted) AS table
    FROM ahead LEFT JOIN pg_stat_activity USING (pid)
    ORDER BY cardinality(pg_blocking_pids(pid)), depth, since LIMIT 1
""")


def address_of(url: sa.URL) -> str:
    """Without its password, and without the query, where one may stand too."""
    return sa.URL.create(
        url.get_backend_name(), url.username, None, url.host, url.port, url.database
    ).render_as_string()


@dataclass(eq=False)
class _Statement:
    connection: Any
    holder_is: str | None
    wait: Wait
    next_look: float
    failure: Locked | None = None


class Watch:
    """One thread for all of an engine's statements, which ends when they do. A quick one costs no extra call."""

    def __init__(self, engine: sa.Engine, role: str, patience: Patience) -> None:
        self._url, self._patience, self._name = engine.url, patience, f"{role} {address_of(engine.url)}"
        self._running: set[_Statement] = set()
        self._guard, self._thread = threading.RLock(), threading.Thread()
        sa.event.listen(engine, "do_connect", _introduce)
        for event in ("do_execute", "do_executemany", "do_execute_no_params"):
            sa.event.listen(engine, event, self._watching(getattr(engine.dialect, event)))

    def _watching(self, execute: Callable[..., None]) -> Callable[..., bool]:
        def watched(cursor: Any, *arguments: Any) -> bool:
            if sys.is_finalizing():  # no thread runs any more
                return False
            holder_is = arguments[-1].execution_options.get(HOLDER_IS) if arguments[-1] else None
            first_look = time.monotonic() + min(QUIET_SECONDS, self._patience.seconds)
            statement = _Statement(cursor.connection, holder_is, self._patience.wait_for(self._name), first_look)
            self._add(statement)
            try:
                execute(cursor, *arguments)
            except Exception:
                if statement.failure:
                    statement.wait.abandon()  # the watch gave it up in a thread of its own
                    raise statement.failure from None
                raise
            except BaseException:  # an interrupt
                statement.wait.abandon()
                raise
            finally:
                with self._guard:
                    self._running.remove(statement)
            return True

        return watched

    def _add(self, statement: _Statement) -> None:
        with self._guard:
            self._running.add(statement)
            if not self._thread.is_alive():
                self._thread = threading.Thread(target=self._keep_watch, name="lock watch", daemon=True)
                with suppress(RuntimeError):  # the process is ending
                    self._thread.start()

    def _keep_watch(self) -> None:
        idle_looks = 0
        while True:
            time.sleep(_LOOK_SECONDS)
            with self._guard:
                running = list(self._running)
                idle_looks = 0 if running else idle_looks + 1
                if idle_looks > _IDLE_LOOKS:
                    self._thread = threading.Thread()
                    return
            for statement in running:
                # The statement goes on whatever fails here, such as a connection to a server that has none to spare.
                with suppress(Exception):
                    self._check(statement)

    def _check(self, statement: _Statement) -> None:
        if time.monotonic() < statement.next_look:
            return
        statement.next_look = time.monotonic() + _ASK_SECONDS
        if statement.holder_is:
            self._patience.tell(self._obstacle(statement))
            statement.next_look = math.inf
            return
        try:
            statement.wait.check(lambda: self._obstacle(statement))
        except Locked as failure:
            # Under the guard, so that the connection cannot have gone on to another statement.
            with self._guard:
                if statement in self._running:
                    statement.failure = failure
                    statement.connection.cancel()

    def _obstacle(self, statement: _Statement) -> Obstacle:
        """Raises NoResultFound if the statement is merely slow."""
        with sa.create_engine(self._url, poolclass=sa.NullPool).connect() as db:
            found = db.execute(_HOLDER, {"pid": statement.connection.info.backend_pid}).one()
        facts = [
            found.application_name,
            found.usename and f"user {found.usename}",
            found.address and f"from {found.address}",
            found.since and f"since {clock_time(found.since)}",
        ]
        known = plain(", ".join(filter(None, facts)))
        holder = f"PostgreSQL session {found.pid}" + f" ({known})" * bool(known)
        if statement.holder_is:
            return Obstacle(holder, statement.holder_is)
        doing = f"has locked the table {plain(found.table)} of" if found.table else "has locked"
        remedy = f"Let it finish, or end it with `SELECT pg_terminate_backend({found.pid})`"
        return Obstacle(holder, f"{doing} {self._name}", remedy)


def _introduce(dialect: Any, record: Any, arguments: Any, options: dict[str, Any]) -> None:
    """So that whoever waits for this process can name it."""
    options.setdefault("fallback_application_name", this_process())
