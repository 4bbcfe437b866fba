"""What every reader gives, whatever the file's format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import pyarrow as pa

from event_pipeline.schema.formats import FileFormat
from event_pipeline.schema.types import ColumnType
from event_pipeline.values.spelling import has_typed_values, spelled


@dataclass(frozen=True)
class BadRow:
    line: int
    raw: str
    reason: str
    counted: bool = True  # total rows and repeated headers do not count toward holding the file
    columns: tuple[str, ...] = ()  # those whose type its cells do not fit
    breaches: tuple[tuple[str, str], ...] = ()  # each column and rule that it breaks
    sources: tuple[str, ...] = ()  # the headers or labels whose cells are at fault


@dataclass(frozen=True)
class Chunk:
    """Some consecutive rows. Each row read is in `cells` or in `bad`; an empty row is in neither."""

    given: pa.RecordBatch  # the `cells`, where a typed value may stand for its spelling until someone needs that
    lines: pa.Array  # int64, rising: the physical line where each row starts, or its record number
    bad: Sequence[BadRow]
    raw: Callable[[Sequence[int]], list[str]]  # the text, as the file has it, of the rows at these positions
    # Transforms set the rest.
    filtered: int = 0  # the rows that have been left out
    unpivoted: Sequence[str] = ()  # the headers that each give a row. Each such row has a line number of its own.

    @cached_property
    def cells(self) -> pa.RecordBatch:
        """Named and ordered as the headers: text, or structs and lists of text. Empty is null."""
        return spelled_batch(self.given)

    @property
    def per_line(self) -> int:
        return len(self.unpivoted) or 1

    def line_in_file(self, line: int) -> int:
        return line // self.per_line


def spelled_batch(given: pa.RecordBatch) -> pa.RecordBatch:
    if not any(map(has_typed_values, given.schema.types)):
        return given
    return pa.RecordBatch.from_arrays(list(map(spelled, given.columns)), given.schema.names)


@dataclass(frozen=True)
class Ambiguity:
    """Something that the bytes do not settle. The reader goes by the first option until told otherwise."""

    kind: str
    text: str
    options: Mapping[str, FileFormat]  # each answer, and the fields of the format that it sets
    about: frozenset[str] = frozenset()  # an answer given for another file holds only if it covered all of these


class Reader(Protocol):
    @property
    def headers(self) -> Sequence[str]:
        """As written, with outer spaces trimmed, and made unique even when case and spacing are ignored."""

    @property
    def native(self) -> Mapping[str, ColumnType]:
        """The headers whose type the format itself declares. Their cells are spelled 1234.5 and 2025-04-03T20:00:00."""

    @property
    def ambiguities(self) -> Sequence[Ambiguity]: ...

    @property
    def notes(self) -> Sequence[str]:
        """What a reviewer should know about how the file was read, such as title lines passed over."""

    @property
    def comma_likely(self) -> bool:
        """Whether semicolons, or decimal commas anywhere, make it unsafe to read 1.234 as a fraction unasked."""

    def chunks(self) -> Iterator[Chunk]:
        """Stream the rows from the start. Raises UnreadableFile."""
