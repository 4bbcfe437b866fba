"""Values that are worked out from a file's cells. They then fill a column as any header's would."""

import re
from collections.abc import Iterable
from typing import Literal

from event_pipeline.frozen import Frozen
from event_pipeline.schema.names import header_key

_STEP = re.compile(r"\.([^.\[\]]+)|\[(\d{1,6})\]")


class NestedPath(Frozen):
    kind: Literal["path"] = "path"
    header: str
    steps: tuple[str | int, ...]

    @property
    def headers(self) -> tuple[str, ...]:
        return (self.header,)

    @property
    def is_in_list(self) -> bool:
        return any(isinstance(step, int) for step in self.steps)

    def __str__(self) -> str:
        return self.header + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.steps)


Derivation = NestedPath


def parse_path(text: str, headers: Iterable[str]) -> NestedPath | None:
    """`a.b[0].c`, where `a` is one of the headers."""
    known = {header_key(header): header for header in headers}
    for start in reversed([found.start() for found in re.finditer(r"[.\[]", text)]):
        head, rest = text[:start], text[start:]
        if header_key(head) in known and not _STEP.sub("", rest):
            steps = tuple(name or int(index) for name, index in _STEP.findall(rest))
            return NestedPath(header=known[header_key(head)], steps=steps)
    return None
