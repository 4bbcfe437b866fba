"""Reads a transform as a reviewer writes it: HEADER: KIND ARGUMENTS."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Context, Decimal, Inexact, InvalidOperation
from zoneinfo import available_timezones

from event_pipeline.errors import PipelineError
from event_pipeline.plans.derivations import Derivation, FromPath, Joined, Scaled, SplitPart, ValueMap, range_parts
from event_pipeline.schema.names import header_key

FORMS = {
    "range": "HEADER: range",
    "join": "HEADER: join OTHER... [with SEPARATOR]",
    "split": "HEADER: split SEPARATOR NAME NAME...",
    "multiply": "HEADER: multiply FACTOR",
    "divide": "HEADER: divide DIVISOR",
    "zone": "HEADER: zone Europe/Paris",
    "values": "HEADER: values OLD=NEW...",
    "from_path": "NAME: from_path 'folder/{}/'",
    "none": "HEADER: none",
}
_FACTOR_DIGITS = 18
_MAX_WILDCARDS = 4


@dataclass(frozen=True)
class Transform:
    derived: dict[str, Derivation | None] = field(default_factory=dict)  # by label; None: as written
    zones: dict[str, str] = field(default_factory=dict)  # by header key


def parse_transform(written: str | tuple[str, str], headers: Mapping[str, str]) -> Transform:
    """It is one text, or a header and the rest. `headers` are the file's own, by key."""
    text = written if isinstance(written, str) else ": ".join(written)
    label = ".+?" if isinstance(written, str) else re.escape(written[0].lstrip())
    found = re.fullmatch(rf"({label}):\s*({'|'.join(FORMS)})(\s.*)?", text.strip(), re.DOTALL)
    if not found:
        raise PipelineError(f'"{text}" is not a transform. The forms are: {"; ".join(FORMS.values())}.')
    try:
        return _parsed(found[1].strip(), found[2], shlex.split(found[3] or ""), headers)
    except (ValueError, InvalidOperation):
        raise PipelineError(f'"{text}" should be written as {FORMS[found[2]]}.') from None


def _parsed(label: str, kind: str, words: list[str], headers: Mapping[str, str]) -> Transform:
    def known(name: str) -> str:
        if header_key(name) not in headers:
            raise PipelineError(f'The file has no header "{name}". It has: {", ".join(headers.values())}.')
        return headers[header_key(name)]

    def fresh(name: str) -> str:
        if not name.strip() or header_key(name) in headers:
            raise PipelineError(f'"{name}" cannot name a new value: the file has such a header. Choose another name.')
        return name

    match kind, words:
        case "none", []:
            return Transform({label: None})
        case "range", []:
            parts = range_parts(known(label))
            fresh(list(parts)[1])
            return Transform(dict(parts))
        case "join", [*others, "with", separator] if others:
            return Transform(
                {known(label): Joined(kind="join", headers=tuple(map(known, [label, *others])), separator=separator)}
            )
        case "join", [_, *_]:
            return _parsed(label, kind, [*words, "with", " "], headers)
        case "split", [separator, *names] if len(set(map(header_key, names))) == len(names) > 1:
            part = SplitPart(kind="split", header=known(label), separator=separator, place=0, parts=len(names))
            return Transform({fresh(name): part.replace(place=place) for place, name in enumerate(names)})
        case "multiply" | "divide", [number]:
            return Transform({known(label): Scaled(kind="multiply", header=known(label), factor=_factor(kind, number))})
        case "values", [_, *_] if all("=" in word for word in words):
            pairs = tuple((old.strip(), new) for old, _, new in (word.partition("=") for word in words))
            return Transform({known(label): ValueMap(kind="values", header=known(label), pairs=pairs)})
        case "from_path", [pattern] if pattern.count("{}") == 1 and pattern.count("*") <= _MAX_WILDCARDS:
            return Transform({fresh(label): FromPath(kind="from_path", pattern=pattern)})
        case "zone", [zone]:
            if zone not in available_timezones():
                raise PipelineError(f'"{zone}" is not a time zone. Use a name such as Europe/Paris or UTC.')
            return Transform(zones={header_key(label): zone})
    raise ValueError


def _factor(kind: str, text: str) -> Decimal:
    exact = Context(prec=_FACTOR_DIGITS, traps=[Inexact, InvalidOperation])
    number = Decimal(text)
    if not number.is_finite() or not number or abs(number.adjusted()) > _FACTOR_DIGITS:
        raise ValueError
    try:
        factor = exact.divide(1, number) if kind == "divide" else exact.plus(number)
    except Inexact:
        raise PipelineError(
            f"To {kind} by {text} would round the values. Multiply by a shorter factor instead."
        ) from None
    return Decimal(format(factor, "f"))
