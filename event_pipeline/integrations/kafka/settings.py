"""The `kafka` section of the settings."""

import re
from typing import Annotated, Self

from pydantic import Field, SecretStr, model_validator

from event_pipeline.frozen import Frozen
from event_pipeline.settings import CONSUMER_NAME, TableName

# Order and acknowledgement depend on these.
GUARANTEES = {"enable.idempotence": True, "acks": "all"}
_RESERVED = {*GUARANTEES, "request.required.acks", "delivery.report.only.error", "transactional.id"}
_SECRET_NAME = re.compile(r"pass|secret|token|key\.pem|jaas|oauthbearer\.config", re.IGNORECASE)


class PublisherSettings(Frozen):
    table: TableName
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")
    append_only: bool = False


class KafkaSettings(Frozen):
    brokers: str = Field(pattern=r"^[^@]+$")  # HOST:PORT, with commas between
    username: str | None = None
    password: SecretStr | None = None
    timeout_seconds: float = Field(60, ge=1, le=3600)
    client: dict[str, str | int | float | bool] = Field(default_factory=dict, repr=False)  # for librdkafka
    publishers: dict[Annotated[str, Field(pattern=CONSUMER_NAME)], PublisherSettings] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("`username` and `password` go together")
        if fixed := _RESERVED & set(self.client):
            raise ValueError(f"client: {min(fixed)} cannot be set, since ordered and acknowledged delivery needs it")
        return self

    def without_secrets(self, text: str) -> str:
        secrets = [str(value) for name, value in self.client.items() if _SECRET_NAME.search(name)]
        secrets += [self.password.get_secret_value()] if self.password else []
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret, "***")
        return text
