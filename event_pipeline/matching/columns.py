"""What the matcher is given and what it answers."""

from dataclasses import dataclass
from typing import Literal

from event_pipeline.frozen import Frozen
from event_pipeline.schema.sketch import Sketch


@dataclass(frozen=True)
class SourceColumn:
    header: str
    sketch: Sketch
    cannot_fill: frozenset[str] = frozenset()  # columns whose type these values do not fit, even widened


@dataclass(frozen=True)
class TargetColumn:
    name: str
    sketch: Sketch
    description: str = ""
    aliases: tuple[str, ...] = ()  # headers, as written, that have filled this column
    refused: tuple[str, ...] = ()  # headers that a reviewer has kept out of it
    also_called: tuple[str, ...] = ()  # other names that the intent gives it
    is_not: tuple[str, ...] = ()  # names of things that the intent says it is not


class ColumnMatch(Frozen):
    source: str
    decision: Literal["map", "ask", "new", "other"]  # other: it fills no field of a declared table
    target: str | None
    confidence: float
    evidence: tuple[str, ...] = ()


class Match(Frozen):
    columns: tuple[ColumnMatch, ...]  # one for each source column, in order
    related: bool  # the file belongs to the table
    share: float  # matched columns, of the file's or the table's, whichever are fewer
    coverage: float  # matched columns, of the table's
    absent: tuple[str, ...] = ()  # columns that the file surely has no header for
    notes: tuple[str, ...] = ()
