"""For your own Python code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from event_pipeline.core.changes.streams import StaleStream, Stream, open_stream
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.settings import load_settings

__all__ = ["StaleStream", "Stream", "changes"]


@contextmanager
def changes(
    table: str, consumer: str, *, append_only: bool = False, home: Path | str | None = None
) -> Iterator[Stream]:
    """A table's unread changes. The consumer's offset moves if the block ends without an error."""
    pipeline = Pipeline(load_settings(Path(home) if home else None))
    try:
        with open_stream(pipeline, table, consumer, append_only) as stream:
            yield stream
            stream.commit()
    finally:
        pipeline.ledger.engine.dispose()
