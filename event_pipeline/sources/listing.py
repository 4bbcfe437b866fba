"""What every source gives."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from email.utils import mktime_tz, parsedate_tz
from typing import IO, TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from event_pipeline.errors import PipelineError

if TYPE_CHECKING:
    from event_pipeline.sources.pages import Pages

LONGEST_WAIT_SECONDS = 6 * 3600  # whatever a server asks for

_HIDDEN_STARTS = (".", "~$")
_UNFINISHED_ENDS = (".part", ".partial", ".filepart", ".tmp", ".crdownload", ".download", "._copying_", "~")
_HOUSEKEEPING = frozenset({"_success", "_temporary", "__macosx", "thumbs.db", "desktop.ini"})


class SourceUnavailable(PipelineError):
    """The source is at fault and not the file, so a later try may work."""

    def __init__(self, message: str, wait_seconds: float = 0) -> None:
        """`wait_seconds` is how long its service has asked to be left alone."""
        super().__init__(message)
        self.wait_seconds = wait_seconds


class Overwritten(SourceUnavailable):
    """The file has changed since it was listed, and the listed version is gone."""


def asked_wait(retry_after: str | None) -> float:
    """The seconds of a Retry-After header, which holds a number or a date."""
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(retry_after or "")
        seconds = mktime_tz(date) - time.time() if date else float(retry_after or 0)
        return min(max(0.0, seconds), LONGEST_WAIT_SECONDS)
    return 0.0


class Listed(NamedTuple):
    uri: str
    fingerprint: str  # changes whenever the content may have
    size: int
    modified: float  # only puts the files of one listing in order
    folder: str | None = None  # the first one under the watched prefix
    named: bool = False  # the source is this very file, so somebody asked for it
    stamp: str = ""  # changes with any write that the fingerprint misses, and for harmless reasons too
    is_settled: bool = True  # false while another write could still get the same stamp


class Source(Protocol):
    def list(self, quiet_seconds: float = 0) -> Iterator[Listed]:
        """Every finished file, without holding them all in memory. Raises SourceUnavailable."""

    def open(self, fingerprint: str) -> AbstractContextManager[IO[bytes]]:
        """The bytes of the one file that this source names. Raises SourceUnavailable unless they are those listed."""


def is_ignored(name: str) -> bool:
    """Hidden, half-written and housekeeping files and folders."""
    name = name.lower()
    return name.startswith(_HIDDEN_STARTS) or name.endswith(_UNFINISHED_ENDS) or name in _HOUSEKEEPING


class Polled(NamedTuple):
    files: Iterable[Listed]  # new or changed since the cursor; repeats are harmless
    cursor: str  # stored only once the ledger has these files
    acknowledge: Callable[[], None] = lambda: None  # called after that
    is_held_here: bool = False  # only this machine has the files' bytes, and the source may never give them again


@runtime_checkable
class Polling(Protocol):
    """A source that can say what has changed, so that a sensor need not list it whole."""

    def poll(self, cursor: str | None, pages: "Pages", wanted: Callable[[Listed], bool] = ...) -> Polled:
        """Without a cursor, everything. What is kept of each file belongs on `pages`. Raises SourceUnavailable.

        A source that passes over renamed files must still report one whose new name makes it `wanted`.
        """


@runtime_checkable
class Settling(Protocol):
    """A source whose listing shows uploads in progress, which only a second look tells from finished files."""

    def finished(self) -> Sequence[Listed]:
        """The files that stay the same during a short wait. Raises SourceUnavailable."""

    def settled(self, pages: "Pages", choose: Callable[[Iterable[Listed]], Iterable[Listed]]) -> Iterator[Listed]:
        """Those of the chosen files that an earlier look, noted on `pages`, saw as they are now."""


class Finding(NamedTuple):
    """One thing that `doctor` tried."""

    tried: str
    problem: str | None = None  # the cause, and what to fix
    note: str | None = None  # worth knowing, though nothing fails


@runtime_checkable
class Checking(Protocol):
    def check(self) -> Iterable[Finding]:
        """Try each permission that the source needs, and change nothing."""
