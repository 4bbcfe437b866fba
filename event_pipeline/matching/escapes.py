"""Markdown's own ways to write any character, as `&#10;`, and to write a remark that says nothing."""

import re
import sys
from collections.abc import Sequence

_REFERENCE = re.compile(r"&#([0-9]{1,7});")
_COMMENT = re.compile(r"<!--.*?-->")
_SURROGATES = range(0xD800, 0xE000)
# What would be read as one of the two, or be trimmed.
_MISREAD = re.compile(r"&(?=#[0-9]+;)|<(?=!--)|\A | \Z")


def escaped(text: str, also: str | None = None) -> str:
    """On one line. `also` is a pattern for further single characters that must not be written plainly."""
    places = {found.start() for pattern in (_MISREAD, also) if pattern for found in re.finditer(pattern, text)}
    return "".join(
        each if each.isprintable() and place not in places else f"&#{ord(each)};" for place, each in enumerate(text)
    )


def unescaped(text: str) -> str:
    return _REFERENCE.sub(_character, text)


def prose_of(text: str) -> str:
    return unescaped(_COMMENT.sub("", text).strip())


def without_remarks(lines: Sequence[str]) -> list[str]:
    """A remark may run over several lines. Each line keeps its place."""
    joined = re.sub(_COMMENT.pattern, lambda found: "\n" * found[0].count("\n"), "\n".join(lines), flags=re.DOTALL)
    return [line.strip() for line in joined.split("\n")]


def _character(found: re.Match[str]) -> str:
    number = int(found[1])
    return chr(number) if number <= sys.maxunicode and number not in _SURROGATES else found[0]
