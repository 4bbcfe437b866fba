"""Paths and transforms. Each works out text from a file's cells, which then fills a column as any header's would."""

import re
import shlex
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from event_pipeline.frozen import Frozen
from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.names import header_key

_STEP = re.compile(r"\.([^.\[\]]+)|\[(\d{1,6})\]")


class _OfOneHeader(Frozen):
    header: str

    @property
    def headers(self) -> tuple[str, ...]:
        return (self.header,)


# `kind` has no default, since stored mappings leave defaults out.
class NestedPath(_OfOneHeader):
    kind: Literal["path"]
    steps: tuple[str | int, ...]

    @property
    def is_in_list(self) -> bool:
        return any(isinstance(step, int) for step in self.steps)

    def __str__(self) -> str:
        return self.header + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.steps)


class RangePart(_OfOneHeader):
    """An end that is earlier in the day than its start falls on the next day."""

    kind: Literal["range"]
    part: Literal["start", "end"]

    def __str__(self) -> str:
        return f'the {self.part} of the range in "{self.header}"'


class SplitPart(_OfOneHeader):
    """The last part takes all the rest."""

    kind: Literal["split"]
    separator: str = Field(min_length=1)
    place: int
    parts: int

    def __str__(self) -> str:
        return f'part {self.place + 1} of "{self.header}", split at "{self.separator}"'


class Scaled(_OfOneHeader):
    kind: Literal["multiply"]
    factor: Decimal
    format: ValueFormat | None = None  # how the header's own numbers are spelled

    def __str__(self) -> str:
        return f'"{self.header}" times {self.factor:f}'


class ValueMap(_OfOneHeader):
    """Other values stay as written."""

    kind: Literal["values"]
    pairs: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        return f'"{self.header}" with {shlex.join(f"{old}={new}" for old, new in self.pairs)}'


class Joined(Frozen):
    """Empty cells are left out."""

    kind: Literal["join"]
    headers: tuple[str, ...]
    separator: str = " "

    def __str__(self) -> str:
        return " joined with ".join(f'"{header}"' for header in self.headers)


class FromPath(Frozen):
    """`{}` marks the value in the file's path, and `*` stands for anything within a name."""

    kind: Literal["from_path"]
    pattern: str

    @property
    def headers(self) -> tuple[str, ...]:
        return ()

    def value_in(self, path: str) -> str | None:
        wild = {"{}": "([^/]+)", "*": "[^/]*?"}
        parts = (wild.get(part) or re.escape(part) for part in re.split(r"(\{\}|\*)", self.pattern))
        found = re.findall("".join(parts), path)
        return found[-1] if found else None

    def __str__(self) -> str:
        return f"{self.pattern} in the path"


Derivation = Annotated[
    NestedPath | RangePart | SplitPart | Scaled | ValueMap | Joined | FromPath, Field(discriminator="kind")
]


def path_into(header: str, steps: tuple[str | int, ...]) -> NestedPath:
    return NestedPath(kind="path", header=header, steps=steps)


def range_parts(header: str) -> dict[str, Derivation]:
    """The start goes by the header's own name."""
    return {
        header: RangePart(kind="range", header=header, part="start"),
        f"{header} end": RangePart(kind="range", header=header, part="end"),
    }


def consumed_keys(derived: Iterable[Derivation]) -> set[str]:
    """The headers that transforms use up. A path leaves its header as it is."""
    return {header_key(header) for each in derived if each.kind != "path" for header in each.headers}


def parse_path(text: str, headers: Iterable[str]) -> NestedPath | None:
    """`a.b[0].c`, where `a` is one of the headers."""
    known = {header_key(header): header for header in headers}
    for start in reversed([found.start() for found in re.finditer(r"[.\[]", text)]):
        head, rest = text[:start], text[start:]
        if header_key(head) in known and not _STEP.sub("", rest):
            return path_into(known[header_key(head)], tuple(name or int(index) for name, index in _STEP.findall(rest)))
    return None
