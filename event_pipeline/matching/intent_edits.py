"""Adds lines of other names to an intent's text, and leaves every line that it has as it is."""

import re
from collections.abc import Mapping

from event_pipeline.matching.intent import BULLET, Intent, is_key
from event_pipeline.matching.other_names import OtherNames, lines_of

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def with_names(text: str, intent: Intent, added: Mapping[str, OtherNames]) -> str:
    """`intent` was read from `text`. The new lines end each field, in the style of its other keys."""
    lines: list[str] = _LINE.findall(text)
    for field in reversed(intent.fields):
        if field.name not in added:
            continue
        last, start = field.lines[-1], _start([lines[number - 1] for number in field.lines])
        # The file's last line may have no end, and then the new last line has none.
        own_end = _end(lines[last - 1])
        end = own_end or _end(lines[0]) or "\n"
        new = "".join(end + start + line for line in lines_of(added[field.name]))
        lines[last - 1] = lines[last - 1].removesuffix(own_end) + new + own_end
    return "".join(lines)


def _start(lines: list[str]) -> str:
    """What stands before a key among a field's lines, or else enough to line up with its name."""
    for line in lines[1:]:
        before, text = _split(line)
        if is_key(text):
            return before
    return re.sub(r"\S", " ", _split(lines[0])[0])


def _split(line: str) -> tuple[str, str]:
    bullet = BULLET.fullmatch(line.strip())
    text = bullet[1] if bullet else line.strip()
    return line.rstrip().removesuffix(text), text


def _end(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
