"""What a pass over one column has shown."""

from dataclasses import dataclass, field

from event_pipeline.schema.sketch import Sketch
from event_pipeline.schema.types import ColumnType
from event_pipeline.values.evidence import Evidence
from event_pipeline.values.findings import Fit


@dataclass(frozen=True)
class ColumnProfile:
    header: str
    native: ColumnType | None
    rows: int
    filled: int  # neither empty nor blank
    type: ColumnType  # what a new column gets, which keeps every value
    examples: tuple[str, ...]  # distinct, and as written
    sketch: Sketch
    evidence: Evidence = field(repr=False, compare=False)
    # By what was asked. Each preview asks nearly the same again.
    fits: dict[object, Fit] = field(default_factory=dict, init=False, repr=False, compare=False)
