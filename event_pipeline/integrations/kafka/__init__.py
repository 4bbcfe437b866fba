"""Publishes the tables' changes to Kafka."""

from __future__ import annotations

from typing import TYPE_CHECKING

from event_pipeline.plugins import Command, Integration

if TYPE_CHECKING:
    from dagster import Definitions
    from pydantic import BaseModel

    from event_pipeline.core.repair.forget.eraser import Eraser
    from event_pipeline.defs.names import Names
    from event_pipeline.settings import Settings


class Kafka(Integration):
    section = "kafka"
    commands = (Command("publish", f"{__name__}.commands", "Send tables' changes to Kafka."),)

    def section_model(self) -> type[BaseModel]:
        from event_pipeline.integrations.kafka.settings import KafkaSettings

        return KafkaSettings

    def definitions(self, settings: Settings, names: Names) -> Definitions:
        from event_pipeline.integrations.kafka.defs import definitions

        return definitions(settings, names)

    def eraser(self) -> Eraser:
        from event_pipeline.integrations.kafka.eraser import KafkaEraser

        return KafkaEraser()


integration = Kafka()
