"""The `ask` section of the settings."""

from pydantic import Field

from event_pipeline.frozen import Frozen
from event_pipeline.settings import Settings


class AskSettings(Frozen):
    max_rows: int = Field(200, ge=1, le=100_000)
    timeout_seconds: float = Field(30, gt=0, le=86_400)
    memory_mb: int = Field(1024, ge=256)
    passages: int = Field(8, ge=1, le=50)


def ask_settings(settings: Settings) -> AskSettings:
    return settings.section(AskSettings) or AskSettings()
