"""A field's `Also called:` and `Not:` lists, read as people type them and written so that they read back."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from event_pipeline.matching.escapes import escaped, unescaped
from event_pipeline.schema.names import header_key

ALSO_CALLED, NOT = "Also called", "Not"
NAMES_LINE = re.compile(r"(\**)(also[\s_-]*called|not)(?:\1\s*:|\s*:\1)(.*)", re.IGNORECASE)
SEPARATORS = ",;，；、"

_QUOTED = r'"(?:[^"]|"")*"|`[^`]*`|[“„][^“”]*[”“]|«[^»]*»|\'[^\']*\'|‘[^’]*’'
_CONJUNCTION = r"(?:or|and)\s+"
# A quote counts only around a whole name, so that 12" Pipe and Payer's Name need none. Brackets keep their commas.
_NAME = re.compile(
    rf"(?:{_CONJUNCTION})?(?:(?P<quoted>{_QUOTED})(?=\s*(?:[{SEPARATORS}]|\.?$)|\s+{_CONJUNCTION})"
    rf"|(?P<bare>(?=\S)(?:&#[0-9]+;|\([^()]*\)|[^{SEPARATORS}])+))"
)
# A full stop ends the list, unless it ends initials such as P.O.
_FULL_STOP = re.compile(r"(?<!\.\w)\.\Z")
_LINE_LENGTH = 100


class OtherNames(NamedTuple):
    also_called: tuple[str, ...] = ()
    is_not: tuple[str, ...] = ()


def names_in(text: str) -> Iterator[str]:
    """A bare "or" splits nothing: half of the header "Debit or Credit" must not load unasked."""
    text = text.strip()
    if re.fullmatch(r"\[[^\[\]]*\]|`[^`]*,[^`]*`", text):  # around the whole list
        text = text[1:-1]
    for found in _NAME.finditer(_FULL_STOP.sub("", text)):
        quoted = found["quoted"]
        name = quoted[1:-1].replace('""', '"') if quoted else found["bare"].strip()
        if (name := unescaped(name)).strip():
            yield name


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """The first spelling of each header."""
    found: dict[str, str] = {}
    for name in names:
        found.setdefault(header_key(name), name)
    return tuple(found.values())


def lines_of(names: OtherNames) -> Iterator[str]:
    """Without indentation. A long list takes several lines, each with the key."""
    for key, listed in zip((ALSO_CALLED, NOT), names, strict=True):
        yield from (f"{key}: {line}" for line in _wrapped(list(map(_written, listed))))


def _written(name: str) -> str:
    plain = escaped(name)
    is_plain = re.fullmatch(r"\w(?:[\w #%&/+-]*[\w#%])?", plain) and list(names_in(plain)) == [name]
    return plain if is_plain else '"' + escaped(name, '"') + '"'


def _wrapped(names: Sequence[str]) -> list[str]:
    lines: list[str] = []
    for name in names:
        if lines and len(lines[-1]) + len(name) <= _LINE_LENGTH:
            lines[-1] += f", {name}"
        else:
            lines.append(name)
    return lines
