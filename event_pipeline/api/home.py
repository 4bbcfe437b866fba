"""`Home`, put together from its parts. Their methods import what they use, so that each command starts quickly."""

from __future__ import annotations

from contextlib import contextmanager
from typing import TYPE_CHECKING

from event_pipeline.api.arguments import Place, checked, with_checked_methods
from event_pipeline.api.declarations import Declarations
from event_pipeline.api.schemas import Schemas
from event_pipeline.api.tables import Tables
from event_pipeline.api.upkeep import Upkeep

if TYPE_CHECKING:
    from collections.abc import Iterator

    from event_pipeline.core.changes.streams import Stream


@with_checked_methods
class Home(Declarations, Schemas, Tables, Upkeep):
    """A folder of settings and state. Its methods do what the commands of the same names do, and never print.

    Use it in a `with` block, or call `close`. A mistake raises `PipelineError`, with the command's message.
    """


@checked
@contextmanager
def changes(table: str, consumer: str, *, append_only: bool = False, home: Place | None = None) -> Iterator[Stream]:
    """A table's unread changes. The consumer's offset moves if the block ends without an error."""
    with Home(home) as opened, opened.changes(table, consumer, append_only=append_only) as stream:
        yield stream
