"""Copies on other people's servers, which follow the tables as far as they can."""

from collections.abc import Iterator

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.forget.eraser import Eraser, Forgotten


class Kafka(Eraser):
    def notes(self, pipeline: Pipeline, forgotten: Forgotten) -> Iterator[str]:
        if pipeline.settings.kafka:
            yield "Out of reach: what has been published to Kafka. Its consumers are sent deletes."


class Snowflake(Eraser):
    def notes(self, pipeline: Pipeline, forgotten: Forgotten) -> Iterator[str]:
        if pipeline.settings.snowflake:
            yield "Out of reach: Snowflake's own history, and what its tasks keep. The next sync removes the rows."
