"""Failures that users can act on. They are shown as their message, with no traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import SequenceMatcher
from typing import Literal

# What an edit says of a header: its column, the name of its new column, its type, or its transforms.
EditPart = Literal["to", "name", "type", "transform"]

_LISTED_WHOLE, _NEAREST, _COMPARED_LENGTH = 10, 5, 100


class PipelineError(Exception):
    """The message names the place, the cause and the next step."""


class UsageError(PipelineError):
    """The arguments do not go together, whatever the home holds. A command then exits with 2."""


class UnreadableFile(PipelineError):
    """The file itself is at fault, so trying again cannot help. The caller adds the file's name."""


class Unavailable(PipelineError):
    """A service is out of reach. No file is at fault, so the run fails and is tried again."""


class Locked(Unavailable):
    """Another process has kept a database locked for too long. The message quotes no cell."""


class EditError(PipelineError):
    """An edit is at fault. Where its header is known, a page shows the message beside it."""

    def __init__(self, message: str, header: str = "", part: EditPart = "to") -> None:
        super().__init__(message)
        self.header, self.part = header, part


class NotInPlan(EditError):
    """An edit names a header or a question that its plan does not have."""


@contextmanager
def editing(header: str, part: EditPart) -> Iterator[None]:
    """Lays the blame for what is refused on this edit."""
    try:
        yield
    except EditError as error:
        error.header, error.part = header, part
        raise
    except PipelineError as error:
        if type(error) is not PipelineError:
            raise
        raise EditError(str(error), header, part) from None


def few_of(names: Iterable[str], near: str = "", *, quoted: bool = False) -> str:
    """A short list whole. Of a long one, the few that are nearest to what was typed, and a count of the rest."""
    listed, typed = list(names), near.casefold()[:_COMPARED_LENGTH]

    def likeness(name: str) -> tuple[bool, float]:
        folded = name.casefold()[:_COMPARED_LENGTH]
        return typed in folded, SequenceMatcher(None, typed, folded).ratio()

    shown = listed if len(listed) <= _LISTED_WHOLE else sorted(listed, key=likeness, reverse=True)[:_NEAREST]
    rest = len(listed) - len(shown)
    return ", ".join(f'"{name}"' if quoted else name for name in shown) + f" and {rest:,} more" * bool(rest)


def install_step(extra: str) -> str:
    """The package is on no index, so installing it by name would find nothing, or a stranger's."""
    return f"Run `pip install '.[{extra}]'` in the event-pipeline project's folder."
