"""The `reports` section of the settings."""

import re
from email.errors import HeaderParseError
from email.headerregistry import Address
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator, model_validator

from event_pipeline.errors import PipelineError
from event_pipeline.frozen import Frozen
from event_pipeline.schema.names import check_table_name

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_MAILBOX = re.compile(r"(?:([^<>@]*)<([^<>]*)>|([^<>]*))")


def parse_address(text: str) -> Address:
    """Raises ValueError."""
    found = _MAILBOX.fullmatch(text.strip()) if text.isprintable() else None
    try:
        if found and re.fullmatch(r"[\w.+'=&%-]+@[\w.-]+", spec := (found[2] or found[3] or "").strip(), re.ASCII):
            return Address((found[1] or "").strip().strip('"'), addr_spec=spec)
    except (ValueError, HeaderParseError):
        pass
    raise ValueError("expected one address in ASCII, as ada@example.com or Ada Lovelace <ada@example.com>")


def _address(text: str) -> str:
    parse_address(text)
    return text


def _region(name: str) -> str:
    """It also names a partition and a prompt's file."""
    if not re.fullmatch(r"\w(?:[\w &'.-]{0,58}[\w.])?", name) or ".." in name:
        raise ValueError(
            "a region has up to 60 letters, digits, spaces and _ & ' . -, and starts with a letter or digit"
        )
    return name


def _as_list(written: Any) -> Any:
    return [written] if isinstance(written, str) else written


Mailbox = Annotated[str, AfterValidator(_address)]
Region = Annotated[str, BeforeValidator(lambda v: str(v) if type(v) is int else v), AfterValidator(_region)]
Names = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], BeforeValidator(_as_list)]


class SmtpSettings(Frozen):
    host: str = Field(min_length=1)
    port: int | None = Field(None, gt=0, lt=65536)
    security: Literal["starttls", "tls", "none"] = "starttls"
    user: str | None = None
    password: SecretStr | None = None
    timeout_seconds: float = Field(30, gt=0)

    @model_validator(mode="after")
    def _signs_in_safely(self) -> Self:
        if (self.user is None) != (self.password is None):
            raise ValueError("`user` and `password` go together")
        if self.password and self.security == "none":
            raise ValueError("a password is not sent without TLS. Set `security` to starttls or tls")
        if self.password and not f"{self.user}{self.password.get_secret_value()}".isascii():
            raise ValueError("`user` and `password` must be ASCII")
        return self

    @property
    def chosen_port(self) -> int:
        return self.port or _PORTS[self.security]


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
    recipients: dict[Region, Annotated[tuple[Mailbox, ...], BeforeValidator(_as_list)]]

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
