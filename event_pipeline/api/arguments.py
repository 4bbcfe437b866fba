"""The kinds of value that `Home` takes, and their checks."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import TypeVar

from event_pipeline.errors import UsageError

Place = str | PathLike[str]
# One text, or several.
Texts = str | Iterable[str]
# A dict, or else pairs, or texts as the command's flag takes them.
Pairs = Mapping[str, str] | Iterable[tuple[str, str] | str]

Value = TypeVar("Value")


def of_type(name: str, value: object, kind: type[Value]) -> Value:
    if not isinstance(value, kind):
        raise TypeError(f"`{name}` takes {kind.__name__}, and not {type(value).__name__}.")
    return value


def texts(name: str, given: Texts) -> list[str]:
    if isinstance(given, Mapping):
        raise TypeError(f"`{name}` takes a text or a list of texts, and not a dict.")
    return [of_type(name, each, str) for each in ([given] if isinstance(given, str) else given)]


def pairs(name: str, given: Pairs) -> list[tuple[str, str] | str]:
    items = given.items() if isinstance(given, Mapping) else [given] if isinstance(given, str) else given
    found = [each if isinstance(each, str) else tuple(texts(name, each)) for each in items]
    if any(isinstance(each, tuple) and len(each) != 2 for each in found):
        raise TypeError(f"`{name}` takes a dict, or a list of pairs.")
    return found  # type: ignore[return-value]


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if value not in (known := tuple(choices)):
        raise UsageError(f"`{name}` cannot be {value!r}. Choose one of: {', '.join(known)}.")


def check_positive(name: str, value: float | None) -> None:
    if value is not None and value <= 0:
        raise UsageError(f"`{name}` must be more than 0.")
