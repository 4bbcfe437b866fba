"""One feed's four assets. Each batch is a partition."""

from collections.abc import Iterator
from functools import partial

import dagster as dg

from event_pipeline.core import run
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.views.plans import BatchView, batch_view
from event_pipeline.defs import internals, markdown, metadata, outcomes
from event_pipeline.defs.commits import report_commits
from event_pipeline.defs.launchpad import launchpad_path
from event_pipeline.defs.names import OPTIONAL_STEPS, PARTITION_TAG, Names
from event_pipeline.defs.screen import Screen, screened

Result = dg.MaterializeResult[None]


def feed_assets(names: Names, feed: str) -> list[dg.AssetsDefinition]:
    batches = dg.DynamicPartitionsDefinition(name=names.batches(feed))
    asset = partial(
        dg.asset, key_prefix=names.key(dg.AssetKey(feed)).path, group_name=names.of(feed), partitions_def=batches
    )

    def standing(context: dg.AssetExecutionContext, pipeline: Pipeline) -> BatchView:
        """How the batch stands now, which its run's tags then say."""
        view = batch_view(pipeline.ledger, pipeline.settings, context.partition_key)
        whose = (receipt.partner for receipt in view.receipts)
        outcomes.tag_run(context.instance, context.run.run_id, names, whose, outcomes.outcome(view.receipts))
        return view

    optional = [names.step(feed, step) for step in OPTIONAL_STEPS]

    @asset()
    @screened(names)
    def raw_feed(context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> Result:
        """The batch's files, archived as they came."""
        run.take_in(pipeline, context.partition_key)
        return dg.MaterializeResult(metadata=metadata.of_arrivals(standing(context, pipeline)))

    @asset(deps=[raw_feed])
    @screened(names)
    def inferred_schema(context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> Result:
        """A plan for each layout: its mapping and DDL."""
        run.plan(pipeline, context.partition_key)
        view, screen = standing(context, pipeline), Screen(pipeline)
        _log_failures(context, view, screen)
        launchpad = launchpad_path(names, internals.repository_address(context.run))
        return dg.MaterializeResult(metadata=metadata.of_proposals(view, screen, launchpad))

    @asset(deps=[inferred_schema], output_required=False)
    @screened(names)
    def approved_evolution(context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> Iterator[Result]:
        """The DDL that may run, and who approved it."""
        view = standing(context, pipeline)
        if view.released or metadata.with_status(view, "loaded"):
            yield dg.MaterializeResult(metadata=metadata.of_approvals(view, Screen(pipeline)))
        else:
            _say_why_not(context, view, Screen(pipeline), optional)

    @asset(deps=[approved_evolution], output_required=False)
    @screened(names)
    def iceberg_table(context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> Iterator[Result]:
        """The released files' rows, committed once."""
        before = batch_view(pipeline.ledger, pipeline.settings, context.partition_key)
        run.load(pipeline, context.partition_key)
        view = standing(context, pipeline)
        _log_failures(context, view, Screen(pipeline), since=before)
        filled = sorted({receipt.table for receipt in metadata.with_status(view, "loaded") if receipt.table})
        if filled:
            yield dg.MaterializeResult(metadata=metadata.of_load(view, Screen(pipeline)))
        else:
            _say_why_not(context, view, Screen(pipeline), [context.asset_key])
        for name in filled:
            report_commits(pipeline, context.instance, name, names)

    return [raw_feed, inferred_schema, approved_evolution, iceberg_table]


def _say_why_not(context: dg.AssetExecutionContext, view: BatchView, screen: Screen, assets: list[dg.AssetKey]) -> None:
    """The assets stay missing. An observation shows on their partition, and starts nothing downstream."""
    lines = [f"Nothing is loaded: {outcomes.in_words(view.receipts)}."]
    for each in view.plans(view.pending_ids[: markdown.MAX_ROWS]):
        partner, link = markdown.one_line(each.plan.partner), screen.settings.review.link(each.id)
        lines.append(f"Plan {each.id} of {partner} needs a decision: {link}")
    if is_unplanned := any(each.detail == "loading" for each in view.receipts):
        lines.append("A file must be archived and planned first. Materialize the earlier assets too.")
    shown = metadata.of_outcome(view, screen)
    for key in assets:
        context.log_event(dg.AssetObservation(key, lines[0], shown, partition=view.batch.key))
    (context.log.warning if view.pending_ids or is_unplanned else context.log.info)("\n".join(lines))
    failed = dg.RunsFilter(tags={PARTITION_TAG: view.batch.key}, statuses=[dg.DagsterRunStatus.FAILURE])
    if context.instance.get_runs_count(failed):
        internals.recount_partitions(context.instance, assets)


def _log_failures(
    context: dg.AssetExecutionContext, view: BatchView, screen: Screen, since: BatchView | None = None
) -> None:
    logged = {receipt.id for receipt in metadata.with_status(since, "failed")} if since else set()
    failed = [receipt for receipt in metadata.with_status(view, "failed") if receipt.id not in logged]
    if failed:
        said = (f"{each.file}: {metadata.reason(each, screen)}" for each in failed[: markdown.MAX_ROWS])
        lines = [*(markdown.one_line(line, 1000) for line in said), f"See: {screen.settings.review.files_link()}"]
        context.log.warning("\n".join([f"{len(failed):,} of {len(view.receipts):,} files failed.", *lines]))
