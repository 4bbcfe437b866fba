"""Makes any text safe to print on a terminal, and fits it to a width."""

import re
import textwrap

# Control codes, line separators, marks that reorder text, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_QUOTED_COMMAND = re.compile(r"`event-pipeline [^`]*`")
_COMMAND_START = ": event-pipeline "


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def wrapped(text: str, width: int, first: str = "", later: str = "") -> list[str]:
    """No word or command is broken. A command that ends the text gets a line of its own."""
    prose, found, command = printable(text).rpartition(_COMMAND_START)
    prose = _QUOTED_COMMAND.sub(lambda quoted: quoted[0].replace(" ", "\0"), f"{prose}:" if found else command)
    lines = textwrap.wrap(
        prose, width, initial_indent=first, subsequent_indent=later, break_long_words=False, break_on_hyphens=False
    )
    lines = [line.replace("\0", " ") for line in lines] or [first.rstrip()]
    return [*lines, f"{later}  event-pipeline {command}"] if found else lines
