"""What profiling and casting report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from event_pipeline.schema.formats import EDITION, ValueFormat
from event_pipeline.schema.types import ColumnType
from event_pipeline.values.shapes import Vector


@dataclass(frozen=True)
class Ambiguity:
    """A spelling that the column's own values do not settle, or that contradicts what is stored."""

    kind: str  # date_order, century, decimal_mark, zone, clock_change, language, credit, meaning
    text: str  # about the values alone: '"03/04/2025" reads as both 3 April and 4 March'
    options: Mapping[str, Mapping[str, Any]]  # each answer, and the ValueFormat fields that it sets
    suggested: str | None = None
    contradicts: bool = False  # the values go against the stored format, so the answer is about this file alone


@dataclass(frozen=True)
class Fit:
    """How a profiled column's values would fill a column."""

    type: ColumnType  # the wanted type, widened if valid values are finer or larger than it allows
    format: ValueFormat
    invalid_values: int = 0  # cells that are not of this type at all, whose rows would be quarantined
    invalid_examples: tuple[str, ...] = ()
    ambiguities: tuple[Ambiguity, ...] = ()
    nulled: int = 0  # cells such as N/A, which would be null
    nulled_examples: tuple[str, ...] = ()
    why_text: str = ""  # where the values also read as another type


@dataclass(frozen=True)
class Misfit:
    position: int
    reason: str  # '"TBD" is not a number'
    needs_plan: bool = False  # the value is valid, and it is the type or the format that must change


@dataclass(frozen=True)
class Cast:
    values: pa.Array  # null at each misfit, except that text keeps every cell
    misfits: Sequence[Misfit] = ()
    nulled: Vector = field(default_factory=lambda: np.zeros(0, np.intp))  # the position of each mark such as N/A


@dataclass(frozen=True)
class Origin:
    """Where cells come from."""

    header: str | None = None
    edition: int = EDITION  # the first knew no null marks, and fewer spellings
