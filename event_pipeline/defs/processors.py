"""An asset for each processor of the settings."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from event_pipeline.core.enrich import runner
from event_pipeline.core.enrich.rows import Enrichment
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.reader_processors import make_reader
from event_pipeline.defs import markdown
from event_pipeline.defs.commits import on_change, report_commits
from event_pipeline.defs.names import Names
from event_pipeline.defs.resources import opened
from event_pipeline.defs.screen import screened
from event_pipeline.errors import PipelineError
from event_pipeline.processors.base import Processor
from event_pipeline.processors.properties import shown_properties
from event_pipeline.settings import Settings

_RETRY_CRON = "*/10 * * * *"


def processor_key(name: str) -> dg.AssetKey:
    return dg.AssetKey(["processors", name])


def definitions(settings: Settings, names: Names) -> dg.Definitions:
    with opened(settings, read_only=True) as pipeline:
        readers = [_reader(pipeline.settings, names, name) for name, given in settings.processors.items() if given.feed]
        found = {name: _made(pipeline, name) for name in runner.enrichers(pipeline.settings)}
    return dg.Definitions(assets=[*readers, *(_enricher(settings, names, name, found) for name in found)])


def _made(pipeline: Pipeline, name: str) -> Enrichment | PipelineError:
    """A broken enricher fails its own runs, and does not keep files from loading."""
    try:
        return runner.enrichment_of(pipeline, name)
    except PipelineError as error:
        return error


def _about(processor: Processor) -> dict[str, Any]:
    properties = dg.MetadataValue.json(shown_properties(processor))
    return {
        "description": markdown.text(processor.description),
        "metadata": {"processor": processor.name, "version": str(processor.version), "properties": properties},
    }


def _reader(settings: Settings, names: Names, name: str) -> dg.AssetSpec:
    """It runs within its feed's runs."""
    given = settings.processors[name]
    feed = settings.feed(given.feed or "").name
    try:
        about = _about(make_reader(settings, name, given))
    except PipelineError as error:
        about = {"description": markdown.text(error, 2000)}
    return dg.AssetSpec(
        names.key(processor_key(name)),
        deps=[names.step(feed, "raw_feed")],
        group_name=names.of("processors"),
        kinds={"python"},
        **about,
    )


def _enricher(
    settings: Settings, names: Names, name: str, found: dict[str, Enrichment | PipelineError]
) -> dg.AssetsDefinition:
    table, own = settings.processors[name].table or "", found[name]
    about: dict[str, Any]
    if isinstance(own, Enrichment):
        about = _about(own.enricher) | {"code_version": own.fingerprint}
        before = [key for key, each in found.items() if isinstance(each, Enrichment) and runner.feeds_into(each, own)]
    else:
        about, before = {"description": markdown.text(own, 2000)}, []
    changed = dg.AutomationCondition.code_version_changed().since(dg.AutomationCondition.newly_requested())

    @dg.asset(
        key=names.key(processor_key(name)),
        deps=[names.table(table), *(names.key(processor_key(each)) for each in before)],
        group_name=names.of("processors"),
        kinds={"python"},
        automation_condition=on_change(_RETRY_CRON) | changed,
        output_required=False,
        description=about["description"],
        metadata=about.get("metadata"),
        code_version=about.get("code_version"),
    )
    @screened(names)
    def enriched(
        context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]
    ) -> Iterator[dg.MaterializeResult[None]]:
        [done] = runner.enrich(pipeline, name)
        context.log.info(str(done))
        if done.written:
            report_commits(pipeline, context.instance, table, names)
        if done.status == "done":
            counts = {"processed": done.processed, "rows written": done.written, "rows failed": done.failed}
            yield dg.MaterializeResult(metadata=counts)

    return enriched
