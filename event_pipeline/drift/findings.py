"""What a comparison of a file's values with a column's earlier ones can find."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from event_pipeline.schema.sketch import Sketch


@dataclass(frozen=True)
class Compared:
    header: str
    column: str
    now: Sketch  # this file's values
    before: Sketch  # the partner's earlier values, or else the column's
    is_own_history: bool = True


@dataclass(frozen=True)
class Drift:
    kind: Literal["scale", "empty", "swap", "vocabulary"]
    header: str
    text: str  # follows the header's name: 'values are about 100 times those of price before (1,250 against 12.50)'
    factor: Decimal | None = None  # multiplying by it would bring the values back in line
    value_map: tuple[tuple[str, str], ...] = ()  # new words, and the old ones that they evidently stand for
    other_header: str | None = None  # the one it has changed places with
