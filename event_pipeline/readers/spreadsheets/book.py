"""What every kind of workbook gives."""

from collections.abc import Iterator, Mapping
from typing import Protocol

from event_pipeline.readers.spreadsheets.cell_blocks import Found


class Book(Protocol):
    @property
    def hidden(self) -> Mapping[str, bool]:
        """Every sheet, in order."""

    def has_cells(self, sheet: str) -> bool: ...

    def cells(self, sheet: str) -> Iterator[Found]:
        """The cells that are not empty, singly or in blocks, and the merged ranges."""
