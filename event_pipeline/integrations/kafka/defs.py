"""An asset for each publisher, which runs when its table changes."""

import dagster as dg

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.defs import markdown
from event_pipeline.defs.commits import on_change
from event_pipeline.defs.names import Names
from event_pipeline.defs.screen import screened
from event_pipeline.integrations.kafka.publisher import publish
from event_pipeline.integrations.kafka.settings import KafkaSettings, PublisherSettings
from event_pipeline.settings import Settings

_RETRY_CRON = "*/5 * * * *"


def publisher_key(name: str) -> dg.AssetKey:
    return dg.AssetKey(["kafka", "publishers", name])


def definitions(settings: Settings, names: Names) -> dg.Definitions:
    kafka = settings.section(KafkaSettings)
    assert kafka
    return dg.Definitions(assets=[_asset(names, name, given) for name, given in kafka.publishers.items()])


def _asset(names: Names, name: str, given: PublisherSettings) -> dg.AssetsDefinition:
    @dg.asset(
        key=names.key(publisher_key(name)),
        deps=[names.table(given.table)],
        group_name=names.of("kafka"),
        kinds={"kafka"},
        description=markdown.text(f"The changes of {given.table}, in the topic {given.topic}."),
        automation_condition=on_change(_RETRY_CRON),
    )
    @screened(names)
    def published(pipeline: dg.ResourceParam[Pipeline]) -> dg.MaterializeResult[None]:
        done = publish(pipeline, name)
        return dg.MaterializeResult(metadata={"topic": done.topic, "messages": done.messages})

    return published
