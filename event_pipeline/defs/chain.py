"""One feed's four assets. Each batch is a partition."""

from collections.abc import Iterator
from functools import partial

import dagster as dg

from event_pipeline.core import run
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.views.plans import BatchView, batch_view
from event_pipeline.defs import markdown, metadata
from event_pipeline.defs.commits import report_commits
from event_pipeline.defs.names import Names
from event_pipeline.defs.screen import Screen, screened

Result = dg.MaterializeResult[None]


def feed_assets(names: Names, feed: str) -> list[dg.AssetsDefinition]:
    batches = dg.DynamicPartitionsDefinition(name=names.batches(feed))
    asset = partial(
        dg.asset, key_prefix=names.key(dg.AssetKey(feed)).path, group_name=names.of(feed), partitions_def=batches
    )

    @asset()
    @screened(names)
    def raw_feed(context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> Result:
        """The batch's files, archived as they came."""
        run.take_in(pipeline, context.partition_key)
        return dg.MaterializeResult(
            metadata=metadata.of_arrivals(batch_view(pipeline.ledger, pipeline.settings, context.partition_key))
        )

    @asset(deps=[raw_feed])
    @screened(names)
    def inferred_schema(context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> Result:
        """A plan for each layout: its mapping and DDL."""
        run.plan(pipeline, context.partition_key)
        view = batch_view(pipeline.ledger, pipeline.settings, context.partition_key)
        _log_failures(context, view, Screen(pipeline))
        return dg.MaterializeResult(metadata=metadata.of_proposals(view, Screen(pipeline)))

    @asset(deps=[inferred_schema], output_required=False)
    @screened(names)
    def approved_evolution(context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> Iterator[Result]:
        """The DDL that may run, and who approved it."""
        view = batch_view(pipeline.ledger, pipeline.settings, context.partition_key)
        if view.released or metadata.with_status(view, "loaded"):
            yield dg.MaterializeResult(metadata=metadata.of_approvals(view, Screen(pipeline)))

    @asset(deps=[approved_evolution], output_required=False)
    @screened(names)
    def iceberg_table(context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> Iterator[Result]:
        """The released files' rows, committed once."""
        before = batch_view(pipeline.ledger, pipeline.settings, context.partition_key)
        run.load(pipeline, context.partition_key)
        view = batch_view(pipeline.ledger, pipeline.settings, context.partition_key)
        _log_failures(context, view, Screen(pipeline), since=before)
        filled = sorted({receipt.table for receipt in metadata.with_status(view, "loaded") if receipt.table})
        if filled:
            yield dg.MaterializeResult(metadata=metadata.of_load(view, Screen(pipeline)))
        for name in filled:
            report_commits(pipeline, context.instance, name, names)

    return [raw_feed, inferred_schema, approved_evolution, iceberg_table]


def _log_failures(
    context: dg.AssetExecutionContext, view: BatchView, screen: Screen, since: BatchView | None = None
) -> None:
    logged = {receipt.id for receipt in metadata.with_status(since, "failed")} if since else set()
    failed = [receipt for receipt in metadata.with_status(view, "failed") if receipt.id not in logged]
    if failed:
        said = (f"{each.file}: {metadata.reason(each, screen)}" for each in failed[: markdown.MAX_ROWS])
        lines = [*(markdown.one_line(line, 1000) for line in said), f"See: {screen.settings.review.files_link()}"]
        context.log.warning("\n".join([f"{len(failed):,} of {len(view.receipts):,} files failed.", *lines]))
