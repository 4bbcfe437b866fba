"""The `dbt` section of the settings."""

from pathlib import Path
from typing import Self

from pydantic import Field, JsonValue, model_validator

from event_pipeline.frozen import Frozen


class FreshnessSettings(Frozen):
    warn_hours: int = Field(26, gt=0)
    error_hours: int | None = Field(None, gt=0)
    schedule: str = "0 * * * *"


class DbtSettings(Frozen):
    project: Path = Path("dbt")  # relative to the home, as is `profiles_dir`
    profile: str | None = Field(None, min_length=1)  # else one is generated, for DuckDB
    target: str | None = Field(None, min_length=1)
    profiles_dir: Path | None = None
    vars: dict[str, JsonValue] = Field(default_factory=dict)
    freshness: FreshnessSettings = FreshnessSettings()

    @model_validator(mode="after")
    def _names_a_profile(self) -> Self:
        if (self.target or self.profiles_dir) and not self.profile:
            raise ValueError("`target` and `profiles_dir` need a `profile`")
        return self
