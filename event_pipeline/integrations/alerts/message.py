"""A message as plain lines, before any service's format."""

import re

from pydantic import Field

from event_pipeline.frozen import Frozen

# Control codes, line separators, marks that reorder text, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_LINE = 400


class Message(Frozen):
    title: str
    lines: tuple[str, ...] = ()
    details: tuple[str, ...] = ()  # these may quote cell values
    steps: tuple[str, ...] = ()  # what to do next; never left out to make room
    link: str | None = None
    counts: dict[str, int] = Field(default_factory=dict)  # which a digest adds up

    def printable(self) -> "Message":
        """No name in it can start a line of its own."""
        parts = {part: tuple(map(one_line, getattr(self, part))) for part in ("lines", "details", "steps")}
        return self.replace(title=one_line(self.title), **parts)


def one_line(text: str, length: int = _LONGEST_LINE) -> str:
    text = _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text[: length + 1])
    return text if len(text) <= length else f"{text[: length - 1]}…"
