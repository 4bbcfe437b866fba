"""Sends one message through apprise. A channel's URL is a secret, so no text of the library's gets out."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pydantic import SecretStr

from event_pipeline.integrations.alerts.layouts import lay_out
from event_pipeline.integrations.alerts.message import Message

BAD_URL = "its URL is not one that apprise accepts. Check the scheme, and that no token is missing"

_heard: ContextVar[list[str] | None] = ContextVar("heard", default=None)


def is_usable(url: SecretStr) -> bool:
    with _logs_withheld():
        return _service(url) is not None


def send(url: SecretStr, message: Message) -> str | None:
    """Why it failed, if it did."""
    with _logs_withheld() as heard:
        try:
            service = _service(url)
            if service is None:
                return BAD_URL
            title, body = lay_out(service, message)
            if service.notify(title=title, body=body, body_format="text"):
                return None
        except Exception as error:
            return f"sending raised {type(error).__name__}"
    # apprise tells the cause to its log alone.
    if status := re.search(r"error=(\d{3})\b", " ".join(heard)):
        return f"the service refused it (HTTP {status[1]})"
    if "connection error" in " ".join(heard).lower():
        return "the service could not be reached, did not answer in time, or refused the sign-in"
    return "the service refused it"


def _service(url: SecretStr) -> Any:
    from apprise import Apprise, AppriseAsset

    asset = AppriseAsset(app_id="event-pipeline", app_desc="event-pipeline", image_url_mask="", image_url_logo="")
    try:
        return Apprise.instantiate(url.get_secret_value(), asset=asset)
    except Exception:
        return None


def _withhold(record: logging.LogRecord) -> bool:
    heard = _heard.get()
    if heard is not None and record.levelno >= logging.WARNING:
        heard.append(record.getMessage())
    return heard is None


@contextmanager
def _logs_withheld() -> Iterator[list[str]]:
    """In this thread only."""
    for name in (
        "apprise",
        "urllib3.connectionpool",
        "urllib3.connection",
        "urllib3.poolmanager",
        "urllib3.util.retry",
    ):
        logging.getLogger(name).addFilter(_withhold)
    heard: list[str] = []
    token = _heard.set(heard)
    try:
        yield heard
    finally:
        _heard.reset(token)
