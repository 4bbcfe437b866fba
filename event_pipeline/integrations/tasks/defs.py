"""An asset for each task, and for each graph a job, which its root's schedule or sensor starts."""

import time
from collections.abc import Iterator
from contextlib import suppress

import dagster as dg

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.defs import markdown
from event_pipeline.defs.dead_runs import UNDER_WAY
from event_pipeline.defs.jobs import asset_job
from event_pipeline.defs.names import Names, home_tag, table_key
from event_pipeline.defs.resources import opened
from event_pipeline.defs.screen import screened
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.tasks import runner
from event_pipeline.integrations.tasks.settings import graphs, tasks_of
from event_pipeline.plans.summaries import counted
from event_pipeline.settings import Settings

# A task that starts on data still has that data after it fails.
RETRY_SECONDS = 300
_UNFINISHED = [dg.DagsterRunStatus.QUEUED, *UNDER_WAY]


def task_key(name: str) -> dg.AssetKey:
    """Three parts, so that it never collides with a feed's two."""
    return dg.AssetKey(["duckdb", "tasks", name])


def definitions(settings: Settings, names: Names) -> dg.Definitions:
    parts = [_graph(settings, names, root, tasks) for root, tasks in graphs(tasks_of(settings)).items()]
    return dg.Definitions.merge(
        dg.Definitions(assets=[_asset(settings, names, name) for name in tasks_of(settings)]), *parts
    )


def _graph(settings: Settings, names: Names, root: str, tasks: list[str]) -> dg.Definitions:
    task = tasks_of(settings)[root]
    job = asset_job(
        names.of(f"task_{root}"), [names.key(task_key(each)) for each in tasks], f"`{root}` and what follows it."
    )

    def request(instance: dg.DagsterInstance) -> dg.RunRequest | dg.SkipReason:
        if instance.get_run_ids(dg.RunsFilter(job_name=job.name, statuses=_UNFINISHED), limit=1):
            return dg.SkipReason("The last run has not finished.")
        for last in instance.get_run_records(dg.RunsFilter(job_name=job.name), limit=1) if task.is_triggered else ():
            if not last.dagster_run.is_success and time.time() < last.update_timestamp.timestamp() + RETRY_SECONDS:
                return dg.SkipReason("The last run failed, and will be tried again in a few minutes.")
        with opened(settings) as pipeline:
            is_due = runner.is_due(pipeline, root)
        return dg.RunRequest(tags=home_tag(settings)) if is_due else dg.SkipReason("Its stream has no data.")

    if task.cron:

        @dg.schedule(
            task.cron,
            name=names.of(f"run_task_{root}"),
            job=job,
            execution_timezone=task.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
        def schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
            return request(context.instance)

        return dg.Definitions(jobs=[job], schedules=[schedule])

    @dg.sensor(
        name=names.of(f"run_task_{root}"),
        job=job,
        minimum_interval_seconds=task.every_seconds or settings.sensors.interval_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        return request(context.instance)

    return dg.Definitions(jobs=[job], sensors=[sensor] if task.every_seconds or task.is_triggered else [])


def _asset(settings: Settings, names: Names, name: str) -> dg.AssetsDefinition:
    task, description = tasks_of(settings)[name], None
    # A missing file fails this task's runs, and not the loading of files.
    with suppress(PipelineError):
        description = markdown.sql(runner.read_sql(settings, task.sql).splitlines(), str(task.sql))
    after = [*map(task_key, dict.fromkeys(task.after)), *([table_key(task.stream)] if task.stream else [])]

    @dg.asset(
        key=names.key(task_key(name)),
        deps=list(map(names.key, after)),
        group_name=names.of("tasks"),
        kinds={"duckdb"},
        description=description,
        output_required=False,
    )
    @screened(names)
    def run(
        context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]
    ) -> Iterator[dg.MaterializeResult[None]]:
        done = runner.run_task(pipeline, name)
        if not done.ran:
            context.log.info("Its stream has no data.")
            return
        rows = [
            (each.line, each.kind, "" if each.rows is None else counted(each.rows, "row")) for each in done.statements
        ]
        for line, kind, count in rows:
            context.log.info(f"{task.sql}, line {line}: {kind} {count}".rstrip())
        yield dg.MaterializeResult(
            metadata={
                "rows changed": sum(each.rows or 0 for each in done.statements if each.kind != "SELECT"),
                "statements": dg.MetadataValue.md(markdown.table(("Line", "Kind", "Rows"), rows, "the run's log")),
                **({} if done.changes is None else {"changes read": done.changes}),
            }
        )

    return run
