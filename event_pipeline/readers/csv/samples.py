"""The top of a text file as one dialect reads it, and how much like a table that looks."""

from dataclasses import dataclass
from functools import cached_property

from event_pipeline.readers.csv.records import Dialect, Record, is_rule
from event_pipeline.readers.rows import Ambiguity
from event_pipeline.readers.tables.headers import are_labels, heads_values, usual_width

_MAX_FOOTERS = 2


@dataclass(frozen=True)
class Sample:
    dialect: Dialect
    rows: list[Record]  # the first that are not empty
    ambiguity: Ambiguity | None = None
    notes: tuple[str, ...] = ()

    @cached_property
    def lines(self) -> list[Record]:
        """The rows, but for ruled lines and comments."""
        return [row for row in self.rows if not (row.raw.startswith(("# ", "```")) or is_rule(row.raw))] or self.rows

    @cached_property
    def table(self) -> list[Record]:
        """The well-formed rows of the usual width. It has one column only if few rows have more."""
        sound = [row for row in self.lines if not row.fault] or self.lines
        split = [row for row in sound if len(row.cells) > 1]
        width = usual_width(split) if len(split) * 3 > len(sound) else 1
        return [row for row in sound if len(row.cells) == width]

    @cached_property
    def width(self) -> int:
        """Not counting the columns that are empty from top to bottom."""
        return sum(any(map(str.strip, column)) for column in zip(*(row.cells for row in self.table), strict=True))

    @property
    def fit(self) -> float:
        """The share of rows that are in the table, from its top down to any footer."""
        below = [row for row in self.lines if row.line >= self.table[0].line]
        footers = sum(len(row.cells) == 1 < self.width for row in below[-_MAX_FOOTERS:])
        return len(self.table) / (len(below) - footers)

    @property
    def is_labelled(self) -> bool:
        return are_labels(self.table[0].cells)

    @property
    def is_headed(self) -> bool:
        """Whether labels stand above numbers or dates."""
        return len(self.table) > 1 and self.is_labelled and heads_values(self.table, 0)
