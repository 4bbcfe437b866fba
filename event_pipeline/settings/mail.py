"""E-mail addresses and a mail server, for the sections that send mail."""

import re
from email.errors import HeaderParseError
from email.headerregistry import Address
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from event_pipeline.frozen import Frozen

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


Mailbox = Annotated[str, AfterValidator(_address)]
Mailboxes = Annotated[tuple[Mailbox, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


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
