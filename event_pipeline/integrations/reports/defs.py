"""An asset for each report, with a partition for each region."""

from collections import Counter
from collections.abc import Iterator

import dagster as dg

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.defs import markdown
from event_pipeline.defs.commits import When, on_change
from event_pipeline.defs.names import Names, regions_partitions
from event_pipeline.defs.screen import Screen, screened
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.reports.inputs import enrichers_of, last_manifest, tables_read
from event_pipeline.integrations.reports.sender import send_report
from event_pipeline.integrations.reports.settings import Report, ReportSettings
from event_pipeline.settings import Settings

_RETRY_CRON = "*/15 * * * *"
_LONGEST_MESSAGE = 2000


def definitions(settings: Settings, names: Names) -> dg.Definitions:
    section = settings.section(ReportSettings)
    assert section
    return dg.Definitions(assets=[_asset(settings, names, name, report) for name, report in section.send.items()])


def _asset(settings: Settings, names: Names, name: str, report: Report) -> dg.AssetsDefinition:
    manifest = last_manifest(settings, peek=True)
    inputs = [*(names.key(dg.AssetKey(["dbt", model])) for model in report.models), *map(names.table, report.tables)]
    enrichers = [dg.AssetKey(["processors", each]) for each in enrichers_of(settings, tables_read(report, manifest))]

    @dg.asset(
        key=names.key(dg.AssetKey(["reports", name])),
        deps=[*inputs, *map(names.key, enrichers)],
        description=markdown.text(f"E-mails each region its figures: {report.title}"),
        group_name=names.of("reports"),
        partitions_def=regions_partitions(settings),
        automation_condition=_condition(name, report, inputs),
        output_required=False,
    )
    @screened(names)
    def send(
        context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]
    ) -> Iterator[dg.MaterializeResult[None]]:
        outcome = send_report(pipeline, name, context.partition_key)
        # No change will start a held report that goes by the clock, so it has to be retried.
        if fault := " ".join(outcome.faults) or (report.cron and outcome.held):
            raise PipelineError(fault)
        if remark := outcome.held or outcome.note:
            context.log.warning(markdown.one_line(Screen(pipeline).message(remark), _LONGEST_MESSAGE))
        if not outcome.held:
            yield dg.MaterializeResult(metadata=dict(Counter(each.status for each in outcome.deliveries)))

    return send


def _condition(name: str, report: Report, inputs: list[dg.AssetKey]) -> dg.AutomationCondition[dg.AssetKey]:
    # A new region's model has to be built before its first report.
    is_ready = ~When.any_deps_missing().allow(dg.AssetSelection.assets(*inputs))
    if not report.cron:
        return on_change(_RETRY_CRON) & is_ready
    try:
        due = When.cron_tick_passed(report.cron) | (When.cron_tick_passed(_RETRY_CRON) & When.execution_failed())
    except Exception:  # Dagster raises an internal class
        raise PipelineError(f'reports.send.{name}.cron is not a cron schedule such as "0 7 * * 1".') from None
    return due.since(When.newly_requested() & ~due) & is_ready & ~When.any_deps_in_progress() & ~When.in_progress()
