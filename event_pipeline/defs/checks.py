"""The checks on one feed's assets. They show how a batch stands; core/gate.py is what enforces approval."""

import warnings

import dagster as dg

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.views import tables
from event_pipeline.core.views.feeds import foremost_batch
from event_pipeline.core.views.plans import BatchView, batch_view
from event_pipeline.defs import markdown, metadata
from event_pipeline.defs.names import Names
from event_pipeline.defs.review import launchpad_path
from event_pipeline.defs.screen import Screen, screened
from event_pipeline.ledger import batches
from event_pipeline.ledger.file_record import State
from event_pipeline.plans.summaries import counted

WARN, ERROR = dg.AssetCheckSeverity.WARN, dg.AssetCheckSeverity.ERROR

# Dagster repeats this each time it copies a check, so a filter around the definitions would not do.
warnings.filterwarnings("ignore", ".*partitions_def on an AssetCheckSpec", dg.PreviewWarning)


def feed_checks(names: Names, feed: str, *, marks_shown: bool = True) -> list[dg.AssetChecksDefinition]:
    """Without `marks_shown`, a batch stays due for the sensor, which runs it again in its own instance."""
    partitions = dg.DynamicPartitionsDefinition(name=names.batches(feed))

    def batch_of(context: dg.AssetCheckExecutionContext, pipeline: Pipeline, state: State) -> str:
        # The UI's "Execute all" button names no partition.
        return context.partition_key if context.has_partition_key else foremost_batch(pipeline.ledger, feed, state)

    @dg.asset_check(asset=names.step(feed, "inferred_schema"), partitions_def=partitions, blocking=True)
    @screened(names)
    def approval(context: dg.AssetCheckExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> dg.AssetCheckResult:
        """Amber while files wait for a decision, and red when the whole batch is rejected."""
        view = batch_view(pipeline.ledger, pipeline.settings, batch_of(context, pipeline, State.HELD))
        result = _approval(view, Screen(pipeline), launchpad_path(names, context.run))
        if marks_shown and context.has_partition_key:
            with pipeline.ledger.write() as db:
                batches.mark_shown(db, view.batch.key, view.batch.revision)
        return result

    @dg.asset_check(asset=names.step(feed, "inferred_schema"), partitions_def=partitions)
    @screened(names)
    def readable(context: dg.AssetCheckExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> dg.AssetCheckResult:
        """Amber when a file could not be fetched or read. The other files go on."""
        failed = metadata.with_status(
            batch_view(pipeline.ledger, pipeline.settings, batch_of(context, pipeline, State.FAILED)), "failed"
        )
        return dg.AssetCheckResult(
            passed=not failed,
            severity=WARN,
            description=f"{counted(len(failed), 'file')} failed.",
            metadata={"failures": metadata.of_receipts(failed, Screen(pipeline))} if failed else {},
        )

    @dg.asset_check(asset=names.step(feed, "iceberg_table"), partitions_def=partitions)
    @screened(names)
    def reconciled(context: dg.AssetCheckExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> dg.AssetCheckResult:
        """Each file's rows read equal its rows in the table, in quarantine and left out on purpose."""
        found = tables.reconcile(pipeline.ledger, pipeline.lake, batch_of(context, pipeline, State.LOADED))
        shown: metadata.Metadata = {"read": found.read, "loaded": found.loaded, "quarantined": found.quarantined}
        shown |= {"omitted": found.omitted} if found.omitted else {}
        shown |= {"filtered": found.filtered} if found.filtered else {}
        if found.faults:
            faults = markdown.table(("Fault",), [(fault,) for fault in found.faults], "event-pipeline files")
            shown["faults"] = dg.MetadataValue.md(faults)
        return dg.AssetCheckResult(passed=not found.faults, severity=ERROR, metadata=shown)

    return [approval, readable, reconciled]


def is_wholly_rejected(view: BatchView) -> bool:
    return {receipt.status for receipt in view.receipts} == {"rejected"}


def _approval(view: BatchView, screen: Screen, launchpad: str) -> dg.AssetCheckResult:
    shown = metadata.of_waiting(view, screen, launchpad)
    if is_wholly_rejected(view):
        return dg.AssetCheckResult(passed=False, severity=ERROR, description="Every file was rejected.", metadata=shown)
    waiting = len(metadata.with_status(view, "held")) - len(view.released)
    if not waiting:
        return dg.AssetCheckResult(passed=True, severity=WARN, description="No file waits.", metadata=shown)
    cause = f"a decision on {counted(len(view.pending), 'plan')}" if view.pending else "a plan"
    description = f"Waiting for {cause}: {counted(waiting, 'file')}."
    return dg.AssetCheckResult(passed=False, severity=WARN, description=description, metadata=shown)
