"""Converts a file without writing it, to see what a load would do."""

import math
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.convert.conversion import Conversion
from event_pipeline.convert.rows import Rows
from event_pipeline.plans.plan import Preview
from event_pipeline.values.spelling import spell

PREVIEW_ROWS = 5
SHOWN_LENGTH = 200
ALL = math.inf


@dataclass(frozen=True)
class Trial:
    conversion: Conversion
    first: Rows | None
    reasons: list[str]
    is_complete: bool
    still_bad: int

    @property
    def whole(self) -> Rows | None:
        """All the file's rows, if they came as one chunk."""
        first = self.first
        rows = len(first.lines) + len(first.bad) + first.chunk.filtered if first else -1
        return first if self.is_complete and rows == self.conversion.read else None

    @property
    def first_columns(self) -> dict[str, pa.Array]:
        return self.first.columns if self.first else {}

    @property
    def has_only_bad_rows(self) -> bool:
        return self.is_complete and 0 < self.conversion.bad == self.conversion.wanted

    def preview(self) -> Preview:
        counts = Preview(rows=self.conversion.wanted, quarantined=self.conversion.bad, reasons=tuple(self.reasons))
        counts = counts.replace(filtered=self.conversion.filtered)
        if self.first is None:
            return counts
        chunk, lines = self.first.chunk, self.first.lines[:PREVIEW_ROWS]
        before = pa.table(self.conversion.as_written(chunk)).take(pc.index_in(lines, chunk.lines)).to_pylist()
        spelled = {name: _spelled(values[:PREVIEW_ROWS]) for name, values in self.first.columns.items()}
        after = [{name: values[place] for name, values in spelled.items()} for place in range(len(lines))]
        return counts.replace(before=tuple(map(_shortened, before)), after=tuple(map(_shortened, after)))


def try_out(conversion: Conversion, cells: float = ALL, known_bad: Container[int] = ()) -> Trial:
    """It stops once it has a good row and is past so many `cells`, empty or not. `known_bad` lines get no reasons."""
    first, reasons, still_bad = None, list[str](), 0
    for rows in conversion:
        first = first or (rows if len(rows.lines) else None)
        newly_bad = [row for row in rows.bad if row.line not in known_bad]
        still_bad += len(rows.bad) - len(newly_bad)
        shown = newly_bad[: PREVIEW_ROWS - len(reasons)]
        reasons += [f"line {rows.chunk.line_in_file(row.line)}: {row.reason}" for row in shown]
        if first and conversion.read * len(conversion.headers) > cells:
            return Trial(conversion, first, reasons, is_complete=False, still_bad=still_bad)
    return Trial(conversion, first, reasons, is_complete=True, still_bad=still_bad)


def _spelled(values: pa.Array) -> list[Any]:
    """Decimals keep their scale, as the table will show them."""
    if pa.types.is_decimal(values.type):
        return [None if value is None else format(value, "f") for value in values.to_pylist()]
    return spell(values).to_pylist()


def _shortened(row: dict[str, Any]) -> dict[str, Any]:
    texts = {name: None if value is None else str(value) for name, value in row.items()}
    return {
        name: f"{text[:SHOWN_LENGTH]}…" if text and len(text) > SHOWN_LENGTH else text for name, text in texts.items()
    }
