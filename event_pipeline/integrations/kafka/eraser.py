"""What `forget` cannot reach in Kafka."""

from collections.abc import Iterator

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.forget.eraser import Eraser, Forgotten
from event_pipeline.integrations.kafka.settings import KafkaSettings


class KafkaEraser(Eraser):
    def notes(self, pipeline: Pipeline, forgotten: Forgotten) -> Iterator[str]:
        if pipeline.settings.section(KafkaSettings):
            yield "Out of reach: what has been published to Kafka. Its consumers are sent deletes."
