"""The Kafka publishers, from your own Python code."""

from event_pipeline.api import Home
from event_pipeline.api.arguments import checked
from event_pipeline.integrations.kafka import publisher
from event_pipeline.integrations.kafka.publisher import Published

__all__ = ["Published", "publish"]


@checked
def publish(home: Home, *names: str) -> list[Published]:
    """Send the changes that are not yet in Kafka, for these publishers or else for all."""
    chosen = names or publisher.kafka_settings(home.settings).publishers
    return [publisher.publish(home.pipeline, name) for name in chosen]
