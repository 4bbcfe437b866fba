"""Which of a model's names may be written into an intent."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping

from event_pipeline.matching.intent import Intent
from event_pipeline.matching.other_names import OtherNames, distinct
from event_pipeline.plans.state import TableState
from event_pipeline.schema.names import header_key

MAX_NAMES = 12  # in one list
MAX_LENGTH, MAX_WORDS = 60, 8

_PUNCTUATION = frozenset(" _-.,/#%&+()'’°№")


def additions(intent: Intent, table: TableState, proposed: Mapping[str, OtherNames]) -> dict[str, OtherNames]:
    """The plain names that are new, and against which neither the intent, the table nor the model itself speaks."""
    offered = {field.name: OtherNames(*map(_plain, proposed.get(field.name, OtherNames()))) for field in intent.fields}
    claimants: dict[str, set[str]] = defaultdict(set)  # by header, the columns that it is said to mean
    for column, headers in (
        *((column, (column, *headers)) for column, headers in table.headers.items()),
        *((field.name, (field.name, *field.also_called, *offered[field.name].also_called)) for field in intent.fields),
    ):
        for header in headers:
            claimants[header_key(header)].add(column)

    found = {}
    for field in intent.fields:
        name, (also_called, is_not) = field.name, offered[field.name]
        listed = _keys((name, *field.also_called, *field.is_not))
        denied = listed | _keys(is_not) | _keys(header for header, column in table.refusals if column == name)
        # Cut first, or each run would add the next few of a long list.
        names = OtherNames(
            tuple(
                n for n in also_called[:MAX_NAMES] if header_key(n) not in denied and claimants[header_key(n)] == {name}
            ),
            tuple(
                n for n in is_not[:MAX_NAMES] if header_key(n) not in listed and name not in claimants[header_key(n)]
            ),
        )
        if any(names):
            found[name] = names
    return found


def _plain(names: Iterable[str]) -> tuple[str, ...]:
    return distinct(filter(_is_plain, (unicodedata.normalize("NFC", name).strip(" ") for name in names)))


def _is_plain(name: str) -> bool:
    """A few words on one line: no markup, address or invisible character."""
    return (
        len(name) <= MAX_LENGTH
        and len(name.split()) <= MAX_WORDS
        and any(map(str.isalpha, name))
        and all(each in _PUNCTUATION or unicodedata.category(each).startswith(("L", "M", "N", "Sc")) for each in name)
    )


def _keys(headers: Iterable[str]) -> set[str]:
    return set(map(header_key, headers))
