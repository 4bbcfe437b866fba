"""The SQL tasks, from your own Python code."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from event_pipeline.api import Home
from event_pipeline.api.arguments import checked
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.tasks.runner import TaskRun, reading_results, run_task

__all__ = ["TaskRun", "results", "run"]


@checked
def run(home: Home, name: str) -> TaskRun:
    """Run one task now."""
    return run_task(home.pipeline, name)


@checked
@contextmanager
def results(home: Home, sql: str) -> Iterator[duckdb.DuckDBPyRelation]:
    """A query of the tasks' results, as a DuckDB relation. No task runs until the block ends."""
    with reading_results(home.pipeline, sql) as db:
        if (rows := db.sql(sql)) is None:
            raise PipelineError("--query takes a query, such as SELECT or SHOW TABLES.")
        yield rows
