"""The `drive` section of the settings."""

from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from event_pipeline.frozen import Frozen


def _is_safe_for_tokens(url: str) -> str:
    parts = urlsplit(url)
    is_local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "::1", "localhost")
    if not parts.hostname or not (parts.scheme == "https" or is_local):
        raise ValueError("it should start with https:// and name a host")
    return url.rstrip("/")


Endpoint = Annotated[str, AfterValidator(_is_safe_for_tokens)]
# With one more request's timeout, the most still ends within a sensor's tick.
RetrySeconds = Annotated[float, Field(ge=0, le=30)]


class DriveSettings(Frozen):
    key: SecretStr | None = None  # a service account's JSON key
    key_path: Path | None = None  # relative to the home
    subject: str | None = None  # the user to act as, with domain-wide delegation
    follow_shortcuts: bool = True
    sheets_quiet_seconds: float = Field(120, ge=0)
    retry_seconds: RetrySeconds = 25
    endpoint: Endpoint = "https://www.googleapis.com/drive/v3"

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if bool(self.key) == bool(self.key_path):
            raise ValueError("give either `key` or `key_path`")
        return self
