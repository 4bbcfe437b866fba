"""Opens the ledger, keeps it at the current format, and hands out transactions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from event_pipeline.errors import PipelineError, install_step
from event_pipeline.ledger.locks import AdvisoryLocks, FileLocks, Locks, advisory_key
from event_pipeline.lock_waits.engines import make_patient
from event_pipeline.lock_waits.patience import Patience
from event_pipeline.lock_waits.postgresql import address_of

FORMAT = "0011"
VERSION_TABLE = "ledger_version"
MIGRATIONS = Path(__file__).parent / "migrations"

Item = TypeVar("Item")


def now() -> datetime:
    return datetime.now(UTC)


def in_groups(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Few enough at a time for an IN clause."""
    return (items[start : start + 5000] for start in range(0, len(items), 5000))


class Ledger:
    def __init__(
        self, url: str | None, state: Path, patience: Patience | None = None, *, read_only: bool = False
    ) -> None:
        """With `read_only` nothing is created or migrated, and a ledger that does not exist reads as an empty one."""
        self.is_outdated, self.patience = False, patience or Patience()
        try:
            self.engine = sa.create_engine(
                url or sa.URL.create("sqlite", database=str(state / "ledger.db")), pool_pre_ping=bool(url)
            )
        except ImportError:
            raise PipelineError(f"A PostgreSQL ledger needs the postgres extra. {install_step('postgres')}") from None
        except (sa.exc.ArgumentError, ValueError):
            raise PipelineError("storage.ledger is not a database URL such as postgresql://host/name.") from None
        if "@" in (self.engine.url.host or ""):  # the rest of the password, which an error would show
            raise PipelineError("storage.ledger has an @ in its password. Write that as %40.")
        make_patient(self.engine, "the ledger", self.patience)
        self.locks: Locks
        if self.engine.dialect.name == "postgresql":
            sa.event.listen(self.engine, "begin", _begin_postgresql)
            self.locks = AdvisoryLocks(self.engine.url, self.patience)
        elif self.engine.dialect.name == "sqlite":
            sa.event.listen(self.engine, "connect", _prepare_sqlite)
            sa.event.listen(self.engine, "begin", _begin_sqlite)
            self.locks = FileLocks(state / "locks", self.patience)
        else:
            raise PipelineError("storage.ledger must be a SQLite or PostgreSQL URL.")
        try:
            self._inspect() if read_only else self._migrate()
        except sa.exc.DBAPIError as error:
            raise PipelineError(f"The ledger at {address_of(self.engine.url)} cannot be opened: {error.orig}") from None

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self.engine.connect() as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with self.engine.connect().execution_options(writes=True) as db, db.begin():
            yield db

    def _format(self) -> str | None:
        with self.read() as db:
            exists = sa.inspect(db).has_table(VERSION_TABLE)
            found = db.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}")) if exists else None
        if found and found > FORMAT:
            raise PipelineError(f"The ledger has format {found}, from a newer event-pipeline. Upgrade to open it.")
        return found

    def _inspect(self) -> None:
        # Connecting to SQLite would create the file, or race with whoever is creating it.
        path = Path(self.engine.url.database or "")
        is_missing = self.engine.dialect.name == "sqlite" and not (path.is_file() and path.stat().st_size)
        if found := None if is_missing else self._format():
            self.is_outdated = found != FORMAT
            return
        from event_pipeline.ledger.tables import metadata

        self.engine.dispose()
        self.engine = sa.create_engine("sqlite://", poolclass=sa.StaticPool)
        metadata.create_all(self.engine)

    def _migrate(self) -> None:
        # Also keeps processes from switching a new SQLite file to WAL at once.
        with self.locks.hold("migration"):
            if self._format() == FORMAT:
                return
            from alembic import command
            from alembic.config import Config

            with self.write() as db:
                config = Config(attributes={"connection": db})
                config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
                command.upgrade(config, "head")


def _prepare_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA journal_mode = WAL")


def _begin_postgresql(db: sa.Connection) -> None:
    # Writes are short. Taking them one at a time, as SQLite does, gives the ledger one behaviour on both.
    if db.get_execution_options().get("writes"):
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(advisory_key("write"))))


def _begin_sqlite(db: sa.Connection) -> None:
    # A reader that turns writer fails at once when another has written; taking the lock first makes it wait.
    db.exec_driver_sql("BEGIN IMMEDIATE" if db.get_execution_options().get("writes") else "BEGIN")
