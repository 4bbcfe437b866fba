"""What the text that an xlsx cell stores means, by the cell's type and style."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pyarrow as pa

from event_pipeline.readers.spreadsheets.bulk_numbers import number_cells
from event_pipeline.readers.spreadsheets.cell_blocks import Values
from event_pipeline.readers.spreadsheets.cells import Display, Kind, Value, datetime_cell, number_cell
from event_pipeline.readers.spreadsheets.tags import all_unescaped, unescaped
from event_pipeline.readers.spreadsheets.zipped_xml import Attributes

TRUE = ("1", "true")
_PLAIN = Display()


@dataclass(frozen=True)
class Meanings:
    displays: Mapping[str, Display]  # by a cell's style number
    epoch_1904: bool
    strings: Callable[[], Values]
    zeros_are_placeholders: Callable[[], bool]  # whether a formula's stored 0 is no result
    _met: dict[str, Value] = field(default_factory=dict)  # many cells can share one long string

    def display(self, cell: Attributes) -> Display:
        return self.displays.get(cell.get("s", "0"), _PLAIN)

    def value(self, text: str, type: str, display: Display) -> Value:
        if type == "n":
            return number_cell(text, display, self.epoch_1904)
        if type == "s":
            return self._met.get(text) or self._met.setdefault(text, self.strings().at(int(text)))
        if type == "b":
            return str(text in TRUE).lower(), Kind.TEXT
        if type == "d" and "-" in text:
            return datetime_cell(datetime.fromisoformat(text), display.clock)
        return unescaped(text), Kind.TEXT

    def values(self, texts: pa.Array, type: str, display: Display) -> Values:
        if type == "n":
            return number_cells(texts, display, self.epoch_1904)
        if type in ("s", "b", "d"):
            return Values.of(self.value(text, type, display) for text in texts.to_pylist())
        return Values(all_unescaped(texts), np.full(len(texts), Kind.TEXT, np.int8))
