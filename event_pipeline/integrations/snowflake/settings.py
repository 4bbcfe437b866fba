"""The `snowflake` section of the settings."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from event_pipeline.errors import PipelineError
from event_pipeline.frozen import Frozen
from event_pipeline.schema.names import check_table_name
from event_pipeline.settings import Settings

_SECRET_NAME = re.compile("pass|secret|token", re.IGNORECASE)


def _table_name(name: str) -> str:
    try:
        return check_table_name(name)
    except PipelineError as error:
        raise ValueError(str(error)) from None


class SnowflakeTable(Frozen):
    mode: Literal["link", "copy"]


class LinkSettings(Frozen):
    volume: str = Field("EVENT_PIPELINE_VOLUME", min_length=1)
    volume_url: str | None = Field(None, pattern=r"^[a-z0-9]+://[^/]+(/.*)?$")  # else the catalog's warehouse
    catalog_integration: str = Field("EVENT_PIPELINE_CATALOG", min_length=1)
    # Only `snowflake setup` reads these two.
    aws_role_arn: str | None = Field(None, pattern=r"^arn:[\w-]+:iam::\d{12}:role/.+$")
    storage_integration: str | None = None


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
    tables: dict[Annotated[str, AfterValidator(_table_name)], SnowflakeTable] = Field(default_factory=dict)
    link: LinkSettings = LinkSettings()

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if bool(self.private_key) == bool(self.private_key_path):
            raise ValueError("give either `private_key` or `private_key_path`")
        return self

    @model_validator(mode="after")
    def _tables_have_a_place(self) -> Self:
        if self.tables and not self.database:
            raise ValueError("`tables` needs a `database`")
        return self

    def without_secrets(self, text: str) -> str:
        secrets = [secret.get_secret_value() for secret in (self.private_key, self.private_key_password) if secret]
        secrets += [str(value) for name, value in self.connection.items() if _SECRET_NAME.search(name)]
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


def snowflake_settings(settings: Settings) -> SnowflakeSettings:
    if given := settings.section(SnowflakeSettings):
        return given
    raise PipelineError("Snowflake is not set up. Add a `snowflake` section to the settings.")
