"""Our own failures. One that a file provokes is put off until the other files are done, and then raised."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from event_pipeline.errors import PipelineError

# Their errors are about a service or its settings.
_CLIENTS = frozenset({"sqlalchemy", "sqlite3", "psycopg", "psycopg2", "boto3", "botocore", "urllib3", "pyiceberg"})
_MAX_NOTES = 20


def is_bug(error: BaseException) -> bool:
    """Anything that we have not diagnosed, and that is no fault of storage or of a service."""
    is_expected = isinstance(error, PipelineError | OSError) or type(error).__module__.partition(".")[0] in _CLIENTS
    return isinstance(error, Exception) and not is_expected


class Bugs:
    """The first is kept whole. The others become its notes, with a traceback for each new place in the code."""

    def __init__(self) -> None:
        self.first: Exception | None = None
        self._places: set[tuple[str, int | None]] = set()

    def add(self, error: Exception) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        place = (frames[-1].filename, frames[-1].lineno) if frames else (str(error), None)
        if self.first is None:
            self.first = error
            traceback.clear_frames(error.__traceback__)  # they may hold a file's rows
        elif error is not self.first and len(getattr(self.first, "__notes__", ())) < _MAX_NOTES:
            is_new = place not in self._places
            for note in ["".join(traceback.format_exception(error))] if is_new else getattr(error, "__notes__", ()):
                self.first.add_note(note)
        self._places.add(place)

    def defer(self) -> None:
        if error := self.first:
            self.first = None
            self._places.clear()
            defer(error)


_COLLECTOR: ContextVar[Bugs | None] = ContextVar("bugs", default=None)


def defer(error: Exception) -> None:
    """Raised at once unless a block round the caller will raise it later, so that none can be lost."""
    if (bugs := _COLLECTOR.get()) is None:
        raise error
    bugs.add(error)


@contextmanager
def collected_in(bugs: Bugs | None) -> Iterator[None]:
    """With None, the block's bugs are not left to any block further out."""
    token = _COLLECTOR.set(bugs)
    try:
        yield
    finally:
        _COLLECTOR.reset(token)


@contextmanager
def deferring() -> Iterator[None]:
    """The outermost of these blocks raises the bugs that were put off in it, when it ends."""
    bugs = Bugs()
    try:
        with collected_in(bugs):
            yield
    finally:
        bugs.defer()


@contextmanager
def contained() -> Iterator[None]:
    """A bug ends this block, and is put off."""
    try:
        yield
    except Exception as error:
        if not is_bug(error):
            raise
        defer(error)
