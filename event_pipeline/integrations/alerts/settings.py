"""The `alerts` section of the settings."""

from collections.abc import Collection
from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field, SecretStr, field_validator

from event_pipeline.errors import PipelineError
from event_pipeline.frozen import Frozen
from event_pipeline.schema.names import check_table_name
from event_pipeline.settings import Settings
from event_pipeline.settings.mail import Mailbox, Mailboxes, SmtpSettings

Event = Literal["plan_waiting", "plan_overdue", "batch_loaded", "file_failed", "file_late", "check_failed"]
Hours = Annotated[float, Field(gt=0, le=100_000)]


class Channel(Frozen):
    url: SecretStr
    events: tuple[Event, ...] = get_args(Event)
    tables: tuple[str, ...] = ()  # none: all
    send_values: bool = False

    @field_validator("url")
    @classmethod
    def _has_a_scheme(cls, url: SecretStr) -> SecretStr:
        if "://" not in url.get_secret_value():
            raise ValueError("expected an apprise URL, such as slack://..., workflows://... or mailtos://...")
        return SecretStr(url.get_secret_value().strip())

    @field_validator("tables")
    @classmethod
    def _are_table_names(cls, tables: tuple[str, ...]) -> tuple[str, ...]:
        try:
            return tuple(map(check_table_name, tables))
        except PipelineError as error:
            raise ValueError(str(error)) from None

    def wants(self, event: Event, tables: Collection[str]) -> bool:
        """An event whose table is unknown may concern anyone."""
        return event in self.events and (not self.tables or not tables or not set(tables).isdisjoint(self.tables))


class FeedbackSettings(Frozen):
    sender: Mailbox
    smtp: SmtpSettings
    partners: dict[Annotated[str, BeforeValidator(str)], Annotated[Mailboxes, Field(min_length=1)]] = Field(
        default_factory=dict
    )
    note: str = Field("", max_length=5000)  # the last paragraph of each mail
    quote_rules: bool = True
    max_rows: int = Field(10_000, gt=0, le=100_000)
    max_attachment_bytes: int = Field(5_000_000, ge=50_000)  # one row always fits


class AlertSettings(Frozen):
    channels: dict[Annotated[str, Field(pattern=r"^[\w-]{1,40}$")], Channel] = Field(default_factory=dict)
    overdue_hours: Hours = 24
    expected_hours: dict[str, Hours] = Field(default_factory=dict)  # by partner: the longest gap between files
    wait_seconds: float = Field(5, ge=0, le=60)  # at the end of `ingest`
    feedback: FeedbackSettings | None = None


def alert_settings(settings: Settings) -> AlertSettings:
    return settings.section(AlertSettings) or AlertSettings()


def addressed_partners(settings: Settings) -> set[str]:
    feedback = alert_settings(settings).feedback
    return set(feedback.partners) if feedback else set()
