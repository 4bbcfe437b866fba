"""Takes a partner out of a DuckDB file. Deleted rows stay in its free blocks, so the file is then written afresh."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from event_pipeline.errors import Unavailable

_RELATIONS = """
    SELECT schema_name, name, is_table, EXISTS (
        FROM duckdb_columns() WHERE table_oid = oid AND database_name = current_database() AND column_name = '_partner'
    )
    FROM (
        SELECT database_name, schema_name, table_name AS name, table_oid AS oid, true AS is_table FROM duckdb_tables()
        UNION ALL SELECT database_name, schema_name, view_name, view_oid, false FROM duckdb_views() WHERE NOT internal
    )
    WHERE database_name = current_database() ORDER BY oid DESC
"""


@dataclass(frozen=True)
class Relation:
    schema: str
    name: str
    is_table: bool
    has_partner: bool

    @property
    def place(self) -> tuple[str, str]:
        return self.schema.lower(), self.name.lower()

    @property
    def quoted(self) -> str:
        return ".".join(map(_quoted, (self.schema, self.name)))


def relations(db: duckdb.DuckDBPyConnection) -> list[Relation]:
    """The newest first, so that a table comes before any that it refers to."""
    return [Relation(*row) for row in db.execute(_RELATIONS).fetchall()]


def drop(db: duckdb.DuckDBPyConnection, doomed: Iterable[Relation]) -> None:
    for each in doomed:
        db.execute(f"DROP {'TABLE' if each.is_table else 'VIEW'} {each.quoted}")


def empty(db: duckdb.DuckDBPyConnection, tables: Iterable[Relation]) -> None:
    for each in tables:
        db.execute(f"DELETE FROM {each.quoted}")


@contextmanager
def opened(path: Path, read_only: bool = False) -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        with duckdb.connect(config={"temp_directory": f"{path}.tmp"}) as db:
            # Views name their database, which is called after its file.
            db.execute(f"ATTACH {_text(path)} AS {_quoted(path.stem)} {'(READ_ONLY)' * read_only}")
            yield db.execute(f"USE {_quoted(path.stem)}; SET enable_progress_bar = false")
    except duckdb.Error as error:
        raise Unavailable(
            f"{path} cannot be erased from. Close any program that has it open, or delete it, and try again. {error}"
        ) from None


@contextmanager
def erasing(path: Path, partner: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """The block's changes are one transaction. Then the partner's rows leave each table that has `_partner`."""
    draft, spilled = path.with_name(f"{path.name}.new"), Path(f"{path}.tmp")
    for left in (draft, Path(f"{draft}.wal")):
        left.unlink(missing_ok=True)
    with opened(path) as db:
        shutil.rmtree(spilled, ignore_errors=True)  # by a process that died
        db.begin()
        yield db
        db.commit()
        for each in relations(db):
            if each.is_table and each.has_partner:
                db.execute(f"DELETE FROM {each.quoted} WHERE _partner::VARCHAR = ?", [partner])
        db.execute(f"CHECKPOINT; ATTACH {_text(draft)} AS _afresh")
        _copy(db, _quoted(path.stem), "_afresh")
    shutil.copymode(path, draft)
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _copy(db: duckdb.DuckDBPyConnection, source: str, target: str) -> None:
    """DuckDB's own copy may fill a table before the one that it refers to."""
    has_references = bool(db.execute("FROM duckdb_constraints() WHERE constraint_type = 'FOREIGN KEY'").fetchall())
    db.execute(f"COPY FROM DATABASE {source} TO {target} {'(SCHEMA)' * has_references}")
    for each in reversed(relations(db)) if has_references else ():
        if each.is_table:
            db.execute(f"INSERT INTO {target}.{each.quoted} FROM {source}.{each.quoted}")
    db.execute(f"CHECKPOINT {target}")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"
