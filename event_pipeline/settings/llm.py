"""The `llm` section of the settings."""

from typing import Literal

from pydantic import Field, SecretStr, field_validator

from event_pipeline.frozen import Frozen

# "shapes": where nobody has asked for cells to be sent, those that may be personal go only as their shapes.
SendValues = bool | Literal["shapes"]


class LlmSettings(Frozen):
    model: str
    base_url: str | None = Field(None, pattern=r"^https?://")
    api_key: SecretStr | None = None
    send_values: SendValues = "shapes"
    temperature: float = Field(0, ge=0, le=1)
    max_tokens: int = Field(8192, gt=0)
    attempts: int = Field(3, ge=1, le=10)
    timeout_seconds: float = Field(60, gt=0)  # for one attempt
    total_seconds: float = Field(120, gt=0)  # for all attempts, and the waits between them
    pause_seconds: float = Field(120, ge=0)

    @field_validator("model")
    @classmethod
    def _names_a_provider(cls, model: str) -> str:
        provider, _, name = model.partition(":")
        if not provider.strip() or not name.strip():
            raise ValueError("write PROVIDER:NAME, such as anthropic:claude-sonnet-5-6")
        return f"{provider.strip().lower()}:{name.strip()}"

    @property
    def provider(self) -> str:
        return self.model.partition(":")[0]

    @property
    def name(self) -> str:
        return self.model.partition(":")[2]
