"""The pipeline, as sensors and launched runs get it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dagster as dg

from event_pipeline import plugins
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.defs.instance import note_host
from event_pipeline.defs.names import PARTITION_TAG, Names, batch_lock, home_tag, run_lock
from event_pipeline.defs.screen import screening
from event_pipeline.errors import PipelineError
from event_pipeline.settings import Settings

# Dagster cuts a tick off after a minute, and would not say what it was waiting for.
_TICK_WAIT_SECONDS = 30


def s3_client() -> Any:
    from dagster_aws.s3 import S3Resource

    # The next tick is the next try, so an outage should be reported and not waited out.
    return S3Resource(max_attempts=2).get_client()


@contextmanager
def opened(
    settings: Settings,
    context: dg.SensorEvaluationContext | dg.InitResourceContext | None = None,
    *,
    warn: Callable[[str], None] | None = None,
    read_only: bool = False,
) -> Iterator[Pipeline]:
    """The code server lives long, so each use gives its connections back. Loading definitions only reads."""
    if not isinstance(context, dg.InitResourceContext):
        seconds = min(settings.storage.lock_wait_seconds, _TICK_WAIT_SECONDS)
        settings = settings.replace(storage=settings.storage.replace(lock_wait_seconds=seconds))

    def log(message: str) -> None:
        # A tick opens its log when that is first asked for.
        ((context and context.log) or dg.get_dagster_logger()).warning(message)

    pipeline = Pipeline(settings, make_s3_client=s3_client, warn=warn or log, read_only=read_only)
    try:
        # A sensor reads no file, so its own messages hold no cell. An error of the ledger may quote a stored one.
        with screening(pipeline, sparing=(PipelineError, dg.Failure)):
            for each in () if read_only else plugins.in_use(settings):
                each.before_work(pipeline)
            yield pipeline
    finally:
        pipeline.close()


def pipeline_resource(settings: Settings, names: Names) -> dg.ResourceDefinition:
    @dg.resource(description="The home's ledger, archive and catalog. A run holds its own lock and its batch's.")
    def pipeline(context: dg.InitResourceContext) -> Iterator[Pipeline]:
        run, instance = context.run, context.instance
        assert run and instance
        with opened(settings, context) as made, ExitStack() as held:
            held.enter_context(made.ledger.locks.hold(run_lock(run.run_id)))
            instance.add_run_tags(run.run_id, {**home_tag(settings), names.tag: "true"})
            note_host(made.ledger, settings, names)
            for each in plugins.in_use(settings):
                each.before_run(made)
            if batch := run.tags.get(PARTITION_TAG):
                held.enter_context(made.ledger.locks.hold(batch_lock(batch)))
            yield made

    return pipeline
