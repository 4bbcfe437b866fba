"""Paths and transforms. Each works out text from a file's cells, which then fills a column as any header's would."""

import re
import shlex
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from event_pipeline.errors import PipelineError
from event_pipeline.frozen import Frozen
from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.names import header_key

_STEP = re.compile(r"\.([^.\[\]]+)|\[(\d{1,6})\]")
# An escape, a set of characters, or the start of a group that captures.
_PATTERN_PART = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|(\((?!\?)|\(\?P?<\w+>)", re.DOTALL)
_DATE_CODES = "YymbBdjaAHIpMSfz"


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


class Constant(Frozen):
    kind: Literal["constant"]
    value: str = Field(min_length=1)

    @property
    def headers(self) -> tuple[str, ...]:
        return ()

    def __str__(self) -> str:
        return f'"{self.value}" in every row'


class Sum(Frozen):
    """An empty cell counts as 0, unless all are empty."""

    kind: Literal["add", "subtract"]
    headers: tuple[str, ...] = Field(min_length=2, max_length=24)
    format: ValueFormat | None = None  # how the headers' numbers are spelled

    def __str__(self) -> str:
        return (" plus " if self.kind == "add" else " minus ").join(f'"{header}"' for header in self.headers)


class FirstOf(Frozen):
    kind: Literal["first_of"]
    headers: tuple[str, ...] = Field(min_length=2)

    def __str__(self) -> str:
        return " or else ".join(f'"{header}"' for header in self.headers)


class Retyped(_OfOneHeader):
    kind: Literal["trim", "upper", "lower"]

    def __str__(self) -> str:
        return f'"{self.header}" {"without outer spaces" if self.kind == "trim" else f"in {self.kind} case"}'


class Extracted(_OfOneHeader):
    """What the pattern's one group matches, or all that it matches if it has none."""

    kind: Literal["extract"]
    pattern: str = Field(min_length=1)

    @property
    def with_named_group(self) -> str:
        """As Arrow wants it."""
        named = _PATTERN_PART.sub(lambda found: "(?P<text>" if found[1] else found[0], self.pattern)
        return named if any(_PATTERN_PART.findall(self.pattern)) else f"(?P<text>{named})"

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        from event_pipeline.values.rule_checks import pattern_fault

        if cause := pattern_fault(self.pattern):
            raise ValueError(f"the pattern cannot be used: {cause}")
        if sum(map(bool, _PATTERN_PART.findall(self.pattern))) > 1:
            raise ValueError("only one pair of brackets may mark what to take. Write the others as (?:...)")
        return self

    def __str__(self) -> str:
        return f'what {self.pattern} finds in "{self.header}"'


class DateRead(_OfOneHeader):
    """A missing day is the first of the month."""

    kind: Literal["date"]
    layout: str  # as for strptime

    @property
    def has_time(self) -> bool:
        return not set(re.findall("%(.)", self.layout)).isdisjoint("HIMSfz")

    @model_validator(mode="after")
    def _gives_a_date(self) -> Self:
        codes = [code for code in re.findall("%(.?)", self.layout) if code != "%"]
        if len(set(codes)) < len(codes) or not set(codes) <= set(_DATE_CODES):
            raise ValueError(f"use each of {' '.join(f'%{code}' for code in _DATE_CODES)} once at most")
        if not {"Y", "y"} & set(codes):
            raise ValueError("a date needs its year, as %Y or %y. If another header has the year, join that first")
        return self

    def __str__(self) -> str:
        return f'"{self.header}" as a date written {self.layout}'


class Filter(_OfOneHeader):
    """It changes no cell, and leaves rows out. Case and outer spaces do not count."""

    kind: Literal["keep", "drop"]
    values: tuple[str, ...] = Field(min_length=1)

    def __str__(self) -> str:
        rows = "keeping only" if self.kind == "keep" else "dropping"
        return f'"{self.header}", {rows} the rows with {shlex.join(self.values)}'


class Unpivot(Frozen):
    """Each filled cell under a matching header is a row. Two made-up headers then stand for all that match."""

    kind: Literal["unpivot"]
    patterns: tuple[str, ...] = Field(min_length=1)
    part: Literal["value", "header"]

    @property
    def written(self) -> str:
        return shlex.join(self.patterns)

    @property
    def values_header(self) -> str:
        return f"cells under {self.written}"

    @property
    def names_header(self) -> str:
        return f"headers like {self.written}"

    @property
    def headers(self) -> tuple[str, ...]:
        return (self.values_header if self.part == "value" else self.names_header,)

    def matching(self, headers: Iterable[str]) -> list[str]:
        patterns = [pattern.casefold() for pattern in self.patterns]
        return [header for header in headers if any(fnmatchcase(header.casefold(), each) for each in patterns)]

    def __str__(self) -> str:
        return f"the {self.headers[0]}, one to a row"


Step = (
    RangePart | SplitPart | Scaled | ValueMap | Joined | FromPath | Constant
    | Sum | FirstOf | Retyped | Extracted | DateRead | Filter | Unpivot
)  # fmt: skip


class Chain(Frozen):
    """Each later step takes what the one before gave, under the label."""

    kind: Literal["chain"]
    label: str
    steps: tuple[Annotated[Step, Field(discriminator="kind")], ...] = Field(min_length=2)

    @property
    def headers(self) -> tuple[str, ...]:
        later = (h for step in self.steps[1:] for h in step.headers if header_key(h) != header_key(self.label))
        return tuple(dict.fromkeys([*self.steps[0].headers, *later]))

    @model_validator(mode="after")
    def _each_follows(self) -> Self:
        if not all(header_key(self.label) in map(header_key, step.headers) for step in self.steps[1:]):
            raise ValueError(f'each step after the first must take "{self.label}"')
        return self

    def __str__(self) -> str:
        return ", then ".join(
            [str(self.steps[0]), *(str(s).replace(f'"{self.label}"', "that") for s in self.steps[1:])]
        )


Derivation = Annotated[NestedPath | Step | Chain, Field(discriminator="kind")]


def steps_of(derived: Derivation | None) -> tuple[Step, ...]:
    """A path has none."""
    if derived is None or isinstance(derived, NestedPath):
        return ()
    return derived.steps if isinstance(derived, Chain) else (derived,)


def chained(label: str, steps: Sequence[Step]) -> Derivation:
    return Chain(kind="chain", label=label, steps=tuple(steps)) if steps[1:] else steps[0]


def followed_by(before: Derivation | None, label: str, step: Step) -> Derivation:
    return chained(label, (*steps_of(before), step))


def without_formats(derived: Derivation | None) -> object:
    """Numbers' spelling is stored with a transform, and left open by an edit."""
    return [step.model_dump(exclude={"format"}) for step in steps_of(derived)] or derived


def leaves_rows_out(derived: Derivation | None) -> bool:
    return any(isinstance(s, Filter) or (isinstance(s, Unpivot) and s.part == "value") for s in steps_of(derived))


def unpivot_among(derived: Iterable[Derivation | None]) -> Unpivot | None:
    found = {step.patterns: step for each in derived for step in steps_of(each) if isinstance(step, Unpivot)}
    if len(found) > 1:
        raise PipelineError("A layout can have only one unpivot. Give that one several patterns.")
    return next(iter(found.values()), None)


def path_into(header: str, steps: tuple[str | int, ...]) -> NestedPath:
    return NestedPath(kind="path", header=header, steps=steps)


def range_parts(header: str) -> dict[str, Step]:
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
