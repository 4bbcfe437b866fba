"""The `reports` section of the settings."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from event_pipeline.errors import PipelineError
from event_pipeline.frozen import Frozen
from event_pipeline.schema.names import check_table_name
from event_pipeline.settings.mail import Mailbox, Mailboxes, SmtpSettings


def _region(name: str) -> str:
    """It also names a partition and a prompt's file."""
    if not re.fullmatch(r"\w(?:[\w &'.-]{0,58}[\w.])?", name) or ".." in name:
        raise ValueError(
            "a region has up to 60 letters, digits, spaces and _ & ' . -, and starts with a letter or digit"
        )
    return name


def _as_list(written: Any) -> Any:
    return [written] if isinstance(written, str) else written


Region = Annotated[str, BeforeValidator(lambda v: str(v) if type(v) is int else v), AfterValidator(_region)]
Names = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], BeforeValidator(_as_list)]


class Report(Frozen):
    title: str = Field(min_length=1)
    models: Names = ()
    tables: Names = ()
    region_column: str = "region"
    figures: str = Field(min_length=1)
    show: dict[str, str] = Field(default_factory=dict)  # a label, and a format string over the figures
    chart: str | None = None
    chart_title: str = ""
    chart_format: str | None = None
    template: str | None = None
    commentary: bool = True
    cron: str | None = None
    recipients: dict[Region, Mailboxes]

    @field_validator("tables")
    @classmethod
    def _are_table_names(cls, tables: tuple[str, ...]) -> tuple[str, ...]:
        try:
            return tuple(map(check_table_name, tables))
        except PipelineError as error:
            raise ValueError(str(error)) from None

    @model_validator(mode="after")
    def _reads_one_kind(self) -> Self:
        if bool(self.models) == bool(self.tables):
            raise ValueError("list what the queries read: either dbt `models` or `tables`")
        return self


class ReportSettings(Frozen):
    regions: tuple[Region, ...] = Field(min_length=1)
    sender: Mailbox | None = None
    smtp: SmtpSettings | None = None
    folder: str = "outbox"
    send: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")], Report] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if len({region.casefold() for region in self.regions}) < len(self.regions):
            raise ValueError("a region is listed twice")
        if self.smtp and not self.sender:
            raise ValueError("`smtp` needs a `sender`, such as Reports <reports@example.com>")
        return self
