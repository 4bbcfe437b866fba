"""The tasks' results. A table that names each row's partner is filtered, and any other is made afresh."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import duckdb

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.forget import duckdb_files
from event_pipeline.core.repair.forget.duckdb_files import Relation
from event_pipeline.core.repair.forget.eraser import Eraser, Forgotten
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.tasks import database, runner
from event_pipeline.integrations.tasks.lineage import Restart, TaskSql, in_order, restart_for
from event_pipeline.integrations.tasks.settings import tasks_of
from event_pipeline.settings import Settings


class TasksEraser(Eraser):
    stores = ("tasks",)

    def notes(self, pipeline: Pipeline, forgotten: Forgotten) -> Iterator[str]:
        path = runner.database_path(pipeline.settings)
        if not (forgotten.tables and path.exists()):
            return
        with pipeline.ledger.locks.hold(runner.LOCK), duckdb_files.opened(path, read_only=True) as db:
            results = _results(db)
        restart = _restart(pipeline.settings, results, forgotten)
        cleared = {each.name for each in results if each.is_table and each.name.lower() in restart.tables}
        if filtered := sorted(
            each.name for each in results if each.is_table and each.has_partner and each.name not in cleared
        ):
            yield f"Its rows are deleted from the tasks' results {', '.join(filtered)}."
        if cleared:
            again = f" These tasks then run on today's rows: {', '.join(sorted(restart.tasks))}." * bool(restart.tasks)
            yield f"Lost: all that earlier runs of tasks left in {', '.join(sorted(cleared))}.{again}"
        yield "Out of reach: files that tasks have written themselves."

    def erase(self, pipeline: Pipeline, forgotten: Forgotten) -> None:
        path = runner.database_path(pipeline.settings)
        if not (forgotten.tables and path.exists()):
            return
        with pipeline.ledger.locks.hold(runner.LOCK), duckdb_files.erasing(path, forgotten.partner) as db:
            results = _results(db)
            restart = _restart(pipeline.settings, results, forgotten)
            cleared = [each for each in results if each.is_table and each.name.lower() in restart.tables]
            # One that no task creates was made by hand, and its tasks would fail without it.
            duckdb_files.empty(db, [each for each in cleared if each.name.lower() not in restart.created])
            duckdb_files.drop(db, [each for each in cleared if each.name.lower() in restart.created])
            database.mark_restarts(db, restart.tasks)

    def rebuild(self, pipeline: Pipeline) -> None:
        path, faults = runner.database_path(pipeline.settings), []
        if not path.exists():
            return
        with pipeline.ledger.locks.hold(runner.LOCK), database.attached(duckdb.connect(), path) as results:
            due = [each for each in _read(pipeline.settings) if results.must_restart(each.name)]
        failed: set[str] = set()
        for task in in_order(due):
            try:
                if failed.isdisjoint(task.after):
                    runner.run_task(pipeline, task.name)
                    continue
            except PipelineError as error:
                faults.append(f"{error} Mend it, then run: event-pipeline forget --finish")
            failed.add(task.name)
        if faults:
            raise PipelineError("\n".join(faults))


def _results(db: duckdb.DuckDBPyConnection) -> list[Relation]:
    return [each for each in duckdb_files.relations(db) if each.schema != database.OWN_SCHEMA]


def _restart(settings: Settings, results: Sequence[Relation], forgotten: Forgotten) -> Restart:
    return restart_for(_read(settings), results, forgotten.tables)


def _read(settings: Settings) -> list[TaskSql]:
    """What a task without its SQL has written counts as of unknown origin."""
    found = []
    for name, task in tasks_of(settings).items():
        with suppress(PipelineError):
            found.append(TaskSql.of(name, runner.read_sql(settings, task.sql), task.stream, task.after))
    return found
