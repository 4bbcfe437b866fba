"""Runs one batch's chain in this process, and records it in the home's Dagster instance."""

import uuid
from collections.abc import Iterator

import dagster as dg

from event_pipeline.core.failures import bugs
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.defs.chain import feed_assets
from event_pipeline.defs.checks import feed_checks
from event_pipeline.defs.instance import add_partition, is_hosted, open_instance
from event_pipeline.defs.internals import reused_engines
from event_pipeline.defs.names import STANDALONE, home_tag, run_lock
from event_pipeline.defs.screen import unscreened
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import batches

_SILENT = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def warm_up(pipeline: Pipeline) -> None:
    """Opening the instance and the catalog imports much that a run needs."""
    with open_instance(pipeline.ledger, pipeline.settings):
        _ = pipeline.lake.catalog


def _lent(pipeline: Pipeline) -> dg.ResourceDefinition:
    @dg.resource
    def resource(context: dg.InitResourceContext) -> Iterator[Pipeline]:
        assert context.log
        with pipeline.patience.also_telling(context.log.warning):
            yield pipeline

    return resource


def run_batch(pipeline: Pipeline, batch: str) -> None:
    """The chain is built from the batch's own feed, which need no longer be in the settings."""
    with pipeline.ledger.read() as db:
        feed = batches.get(db, batch).feed
    job = dg.Definitions(
        assets=feed_assets(STANDALONE, feed),
        # A host does not see this run.
        asset_checks=feed_checks(STANDALONE, feed, marks_shown=not is_hosted(pipeline.settings)),
        jobs=[dg.define_asset_job(STANDALONE.load_job(feed))],
        resources={STANDALONE.resource: _lent(pipeline)},
    ).resolve_job_def(STANDALONE.load_job(feed))
    run_id = str(uuid.uuid4())
    with (
        open_instance(pipeline.ledger, pipeline.settings) as instance,
        pipeline.ledger.locks.hold(run_lock(run_id)),
        reused_engines(instance),
        bugs.collected_in(None),
    ):
        try:
            add_partition(pipeline.ledger, instance, feed, batch)
            with unscreened():
                job.execute_in_process(
                    _SILENT, instance=instance, partition_key=batch, run_id=run_id, tags=home_tag(pipeline.settings)
                )
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except PipelineError:
            raise
        except Exception as error:
            if bugs.is_bug(error):
                raise
            raise PipelineError(
                f"Batch {batch} stopped: {type(error).__name__}: {error}\n"
                f"Nothing is lost, and it can be run again. `event-pipeline up` shows the details in run {run_id}."
            ) from None
