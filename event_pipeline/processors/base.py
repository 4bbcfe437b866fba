"""The two kinds of processor. A subclass's pydantic fields are its properties."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, PrivateAttr

from event_pipeline.schema.types import ColumnType
from event_pipeline.settings import Settings

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Context:
    settings: Settings


class Processor(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, protected_namespaces=())

    name: ClassVar[str]
    description: ClassVar[str]
    version: ClassVar[str]  # change it whenever the same input would give another result

    _context: Context = PrivateAttr(default_factory=lambda: Context(Settings(home=Path.cwd())))

    @property
    def context(self) -> Context:
        return self._context

    def prepare(self) -> None:
        """Load a model, say. It comes before a run's first row, and before each file. An exception fails the run."""


class Reader(Processor):
    """Turns a file into records."""

    files: ClassVar[tuple[str, ...]] = ()  # the patterns that it takes unless the settings give others

    def read(self, path: Path, name: str) -> Iterable[Row]:
        """`path` has the bytes, and `name` is what the partner called them. The same bytes give the same records.

        Values are text, numbers, booleans, dates, times, None, or lists and dicts of those.
        """
        raise NotImplementedError


class Enricher(Processor):
    """Adds columns to a table. Threads share one instance."""

    batch_rows: ClassVar[int] = 1  # the most that `enrich_batch` is given
    concurrency: ClassVar[int] = 4  # calls at once, unless the settings say otherwise

    def needs(self) -> Sequence[str]:
        """The columns that it reads."""
        raise NotImplementedError

    def adds(self) -> Mapping[str, str | ColumnType]:
        """The columns that it fills, each with a type such as `double` or `list<text>`."""
        raise NotImplementedError

    def enrich(self, row: Row) -> Row | None:
        """What is left out is null. An exception fails the row, but `errors.Unavailable` fails the run."""
        raise NotImplementedError

    def enrich_batch(self, rows: Sequence[Row]) -> Sequence[Row | None]:
        """Override this instead where rows are cheaper together. After an exception they are given one by one."""
        return [self.enrich(row) for row in rows]

    def skips(self, row: Row) -> bool:
        """Whether to leave the row's columns null with no call."""
        return all(value is None or (isinstance(value, str) and not value.strip()) for value in row.values())

    def depends_on(self) -> Any:
        """Whatever else decides the results, such as a template's text, as JSON data. A change re-runs every row."""
        return None
