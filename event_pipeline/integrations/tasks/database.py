"""The DuckDB file in which tasks keep their results, and one task's transaction in it."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from event_pipeline.errors import PipelineError, Unavailable
from event_pipeline.schema.names import QUARANTINE_SUFFIX

OWN_SCHEMA = "_event_pipeline"
_RUNS = f"_results.{OWN_SCHEMA}.runs"
_RESTARTS = f"_results.{OWN_SCHEMA}.restarts"


@dataclass(frozen=True)
class Executed:
    line: int
    kind: str
    rows: int | None


@dataclass(frozen=True)
class Applied:
    """Changes that are in the results, and that the consumer's offset may not have passed yet."""

    start: str
    snapshot_id: int


@contextmanager
def attached(db: duckdb.DuckDBPyConnection, path: Path, read_only: bool = False) -> Iterator["TaskDatabase"]:
    """`db` holds the tables' views, and is closed afterwards. New tables go to the file."""
    with tempfile.TemporaryDirectory() as folder, db:
        views = db.execute("SELECT schema_name, view_name FROM duckdb_views() WHERE NOT internal").fetchall()
        try:
            db.execute(f"ATTACH {_text(str(path))} AS _results {'(READ_ONLY)' if read_only else ''}")
        except (duckdb.IOException, duckdb.BinderException) as error:
            raise Unavailable(f"{path} cannot be opened. Close any program that has it open. {error}") from None
        _refuse_name_clashes(db, views)
        schemas = ["_results.main", *(f"memory.{_name(each)}" for each in ["main", *{schema for schema, _ in views}])]
        db.execute(f"SET search_path = {_text(','.join(schemas))}; SET temp_directory = {_text(folder)}")
        db.execute("SET enable_progress_bar = false")
        if not read_only:
            db.execute(f"CREATE SCHEMA IF NOT EXISTS _results.{OWN_SCHEMA}")
            db.execute(f"CREATE TABLE IF NOT EXISTS {_RESTARTS} (task TEXT)")
            db.execute(f"CREATE TABLE IF NOT EXISTS {_RUNS} (task TEXT, stream TEXT, start TEXT, snapshot_id BIGINT)")
        yield TaskDatabase(db, Path(folder))


def mark_restarts(db: duckdb.DuckDBPyConnection, tasks: Iterable[str]) -> None:
    """In the transaction that clears their tables. Each then reads its stream from the start, once."""
    db.execute(
        f"CREATE SCHEMA IF NOT EXISTS {OWN_SCHEMA}; CREATE TABLE IF NOT EXISTS {OWN_SCHEMA}.restarts (task TEXT)"
    )
    for task in tasks:
        db.execute(f"INSERT INTO {OWN_SCHEMA}.restarts VALUES (?)", [task])


class TaskDatabase:
    def __init__(self, db: duckdb.DuckDBPyConnection, scratch: Path) -> None:
        self.db, self._scratch = db, scratch

    def show_changes(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> int:
        """As the view `changes`, which can be read many times. Returns their number."""
        path, count = self._scratch / "changes.parquet", 0
        with pq.ParquetWriter(path, schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
                count += len(batch)
        self.db.execute(f"CREATE TEMP VIEW changes AS FROM read_parquet({_text(str(path))}, hive_partitioning = false)")
        return count

    def applied(self, task: str, stream: str) -> Applied | None:
        query = f"SELECT start, snapshot_id FROM {_RUNS} WHERE task = ? AND stream = ?"
        row = self.db.execute(query, [task, stream]).fetchone()
        return Applied(*row) if row else None

    def must_restart(self, task: str) -> bool:
        return bool(self.db.execute(f"FROM {_RESTARTS} WHERE task = ?", [task]).fetchall())

    def settle(self, task: str) -> None:
        self.db.execute(f"DELETE FROM {_RUNS} WHERE task = ?", [task])

    def execute(self, task: str, file: Path, sql: str, stream: str | None, applied: Applied | None) -> list[Executed]:
        """All of it, and the note of what was applied, or nothing."""
        done, place, line, end = [], str(file), 1, 0
        self.db.begin()
        try:
            # A transaction writes to one database only, so from here on the tables' views cannot be changed.
            self.settle(task)
            self.db.execute(f"DELETE FROM {_RESTARTS} WHERE task = ?", [task])
            if applied:
                row = [task, stream, applied.start, applied.snapshot_id]
                self.db.execute(f"INSERT INTO {_RUNS} VALUES (?, ?, ?, ?)", row)
            statements = self.db.extract_statements(sql)
            if not statements:
                raise PipelineError(f"{file} has no statements. Write the task's SQL there.")
            for statement in statements:
                tokens = duckdb.tokenize(statement.query)
                text = statement.query.encode()[tokens[0][0] if tokens else 0 :].decode(errors="ignore").strip()
                if (start := sql.find(text, end)) >= 0:
                    line, end = line + sql.count("\n", end, start), start
                place = f"{file}, line {line}"
                if statement.type == duckdb.StatementType.TRANSACTION:
                    raise PipelineError(f"{place}: a task is one transaction already. Remove this statement.")
                done.append(Executed(line, statement.type.name, self._count(statement)))
                if start >= 0:
                    line, end = line + text.count("\n"), start + len(text)
        except BaseException as error:
            self.db.rollback()
            if isinstance(error, duckdb.Error):
                raise PipelineError(f"{place}: {error}\nThe task {task} changed nothing.") from None
            raise
        try:
            self.db.commit()
        except duckdb.Error as error:
            raise PipelineError(f"{file}: the task {task} could not commit: {error}") from None
        return done

    def _count(self, statement: duckdb.Statement) -> int | None:
        result = self.db.execute(statement)
        if statement.type != duckdb.StatementType.SELECT and [each[0] for each in result.description] == ["Count"]:
            row = result.fetchone()
            return row[0] if row else None
        # Read to the end, so that a query that raises an error on some row does.
        count = sum(map(len, result.to_arrow_reader(65_536)))
        return count if count or statement.type == duckdb.StatementType.SELECT else None


def _refuse_name_clashes(db: duckdb.DuckDBPyConnection, views: Sequence[tuple[str, str]]) -> None:
    """Every namespace is on the search path, where a bare name would find the first table that has it."""
    names = Counter(name for schema, name in views if not schema.endswith(QUARANTINE_SUFFIX))
    for name in {name for name, count in names.items() if count > 1 and ("main", name) not in views}:
        message = _text(f"several tables are called {name}. Write NAMESPACE.{name}")
        db.execute(f"CREATE VIEW memory.main.{_name(name)} AS SELECT 1 AS ambiguous_name WHERE error({message})")


def _name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
