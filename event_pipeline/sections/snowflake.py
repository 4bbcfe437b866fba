"""The `snowflake` section of the settings."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, model_validator

from event_pipeline.frozen import Frozen

# Opens a snowflake-connector connection whose placeholder is `?`.
ConnectSnowflake = Callable[[], AbstractContextManager[Any]]


class SnowflakeSettings(Frozen):
    account: str = Field(min_length=1)
    user: str = Field(min_length=1)
    private_key: SecretStr | None = None  # PEM, or PEM in base64
    private_key_path: Path | None = None  # relative to the home
    private_key_password: SecretStr | None = None
    role: str | None = None
    warehouse: str | None = None
    database: str | None = None
    schema_name: str | None = Field(None, alias="schema")
    connection: dict[str, str | int | float | bool] = Field(default_factory=dict, repr=False)  # for the connector

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if bool(self.private_key) == bool(self.private_key_path):
            raise ValueError("give either `private_key` or `private_key_path`")
        return self
