"""What `forget` cannot reach in Snowflake."""

from collections.abc import Iterator

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.forget.eraser import Eraser, Forgotten
from event_pipeline.integrations.snowflake.settings import SnowflakeSettings


class SnowflakeEraser(Eraser):
    def notes(self, pipeline: Pipeline, forgotten: Forgotten) -> Iterator[str]:
        if pipeline.settings.section(SnowflakeSettings):
            yield "Out of reach: Snowflake's own history, and what its tasks keep. The next sync removes the rows."
