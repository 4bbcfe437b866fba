"""Fits a message to each service, so that names stay text and only our own link is a link."""

import re
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

from event_pipeline.integrations.alerts.message import Message, one_line

_TEMPLATES = Path(__file__).parent
_SLACK_HEADER = 150
_SLACK_SECTION = 3000
_TEAMS_TEXT = 4000  # a card may have 28 KB, and JSON spends six bytes on most characters outside ASCII
_CUT = "(Shortened.)"


def lay_out(service: Any, message: Message) -> tuple[str, str]:
    """Set apprise's plugin up for this message, and return the title and body to give it as text."""
    message = message.printable()
    kind = type(service).__name__
    if kind == "NotifySlack" and not service.template and service.mode not in ("workflow", "trigger"):
        service.use_blocks = True
        heading = _for_slack(message.title)
        if len(heading) > _SLACK_HEADER:
            heading = re.sub(r"&[a-z]*$", "", heading[: _SLACK_HEADER - 1]) + "…"
        footer = f"<{_for_slack(message.link)}|Open the review page>" if message.link else "event-pipeline"
        _use(service, "slack.json", heading=heading, text=_body(message, _SLACK_SECTION, _for_slack), footer=footer)
        return "", "event-pipeline"
    if kind == "NotifyWorkflows" and not service.template:
        footer = f"[Open the review page]({message.link})" if message.link else "event-pipeline"
        _use(service, "teams.json", heading=message.title, text=_body(message, _TEAMS_TEXT), footer=footer)
        return "", "event-pipeline"
    linked = message.replace(steps=(*message.steps, message.link)) if message.link else message
    if kind == "NotifyEmail":
        # A mail reader would decode =?utf-8?q?...?= in a subject.
        return one_line(message.title.replace("=?", "= ?"), 200), _body(linked, service.body_maxlen)
    # apprise escapes a body for each service, but not a title.
    return re.sub(r"[^\w .,:'-]", " ", message.title), _body(linked, min(service.body_maxlen, _SLACK_SECTION))


def _for_slack(text: str) -> str:
    return escape(text, quote=False)


def _use(service: Any, template: str, **tokens: str) -> None:
    service.template.add(str(_TEMPLATES / template))
    service.tokens.update(tokens)


def _body(message: Message, length: int, escaped: Callable[[str], str] = str) -> str:
    steps = list(map(escaped, message.steps))
    room, kept = length - sum(len(line) + 1 for line in (*steps, _CUT)), []
    for line in map(escaped, (*message.lines, *message.details)):
        room -= len(line) + 1
        if room < 0:
            kept.append(_CUT)
            break
        kept.append(line)
    return "\n".join((*kept, *steps) or (escaped(message.title),))[:length]
