"""Keeps the settings' secrets out of what other libraries have to say."""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import BaseModel, SecretStr

_SECRET_NAME = re.compile(r"secret|password|token|credential|key|authorization", re.IGNORECASE)
_SHORTEST = 6  # hiding every "1" or "true" would only garble the message


def secrets_in(settings: BaseModel) -> list[str]:
    """The longest first, since one may hold another."""
    return sorted({text for text in _secrets(settings) if len(text) >= _SHORTEST}, key=len, reverse=True)


def withheld(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return text


def _secrets(value: object, name: str = "") -> Iterator[str]:
    if isinstance(value, BaseModel):
        for each in vars(value).values():
            yield from _secrets(each)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _secrets(each, str(key))
    elif isinstance(value, tuple):
        for each in value:
            yield from _secrets(each)
    elif isinstance(value, SecretStr | str):
        text = value if isinstance(value, str) else value.get_secret_value()
        if name == "credential":  # ID:SECRET
            yield text.rpartition(":")[2]
        # A URL's other parts name the place, and are needed to understand the message.
        if _SECRET_NAME.search(name) or (isinstance(value, SecretStr) and "://" not in text[:20]):
            yield text
        with suppress(ValueError):
            url = urlsplit(text)
            yield from (url.password or "", unquote(url.password or ""))
            yield from (each for key, each in parse_qsl(url.query) if _SECRET_NAME.search(key))
