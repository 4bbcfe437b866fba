"""Chooses which part of a JSON or XML document holds the records."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from event_pipeline.readers.encodings import printable
from event_pipeline.readers.rows import Ambiguity
from event_pipeline.schema.formats import FileFormat
from event_pipeline.schema.names import column_name

Route = tuple[str, ...]

WHOLE = "$"
_MAX_OPTIONS = 8
_MAX_NAMED = 20
_RECORD_KEYS = frozenset(
    {"data", "results", "records", "rows", "row", "record", "features", "value", "hits", "entries"}
)
# Words that speak of a delivery, where a record's own fields speak of its subject.
_ABOUT_DELIVERY = re.compile(
    r"(?:^|_)(?:meta|metadata|head|header|footer|trailer|info|count|total|pages?|paging|pagination|next|prev|previous|"
    r"cursor|offset|limit|more|links|status|ok|success|errors?|warnings?|message|version|schema|generated|export|"
    r"exported|extracted|created|updated|timestamp|source|request|took|api|odata)(?:_|$)"
)
_IDENTIFIER = re.compile(r"(?:^|_)(?:id|uuid|key)$")


@dataclass(frozen=True)
class Choice:
    path: str
    ambiguities: Sequence[Ambiguity] = ()


def written(route: Route) -> str:
    return normal(".".join(route))


def normal(path: str) -> str:
    """`data.items`, from that or `$.data.items[*]` or `/data/items`."""
    return path.replace("/", ".").removeprefix("$.").removesuffix("[*]").removesuffix("[]").strip(".") or WHOLE


def is_about_delivery(key: str) -> bool:
    return _ABOUT_DELIVERY.search(column_name(key)) is not None


def is_record_key(key: str) -> bool:
    return key.lower() in _RECORD_KEYS


def choose(lists: Mapping[Route, int], fields: Iterable[Route], whole: Route) -> Choice:
    """`lists` may hold the records, and `fields` is all else. `whole` is the record if none of the lists does."""
    if not lists:
        return Choice(written(whole))
    ranked = sorted(lists, key=lambda route: (is_about_delivery(route[-1]), -lists[route]))
    best = ranked[0]
    others = left_out([*ranked, *fields], written(best))
    own = [route for route in others if not is_about_delivery(route[-1])]
    has_rival = any(route[: len(other)] == other for other in own for route in ranked[1:_MAX_OPTIONS])
    is_named = is_record_key(best[-1]) and not any(_IDENTIFIER.search(column_name(r[-1])) for r in own)
    if not has_rival and (is_named or not own) and not (others and is_about_delivery(best[-1])):
        return Choice(written(best))
    counts = {written(route): lists[route] for route in ranked[:_MAX_OPTIONS]}
    shown = "; ".join(f"{path} has {count:,}" for path, count in counts.items())
    text = f"Which part holds the records? {shown}; {written(whole)} is one record with all the rest nested in it."
    options = {path: FileFormat(record_path=path) for path in (*counts, written(whole))}
    return Choice(written(best), [Ambiguity("record_path", text, options)])


def left_out(routes: Iterable[Route], path: str) -> list[Route]:
    """The outermost parts that neither lie in the records nor lead to them."""
    found: dict[Route, None] = {}
    for route in routes if path != WHOLE else ():
        for length in range(1, len(route) + 1):
            start = written(route[:length])
            if start == path:
                break
            if not path.startswith(f"{start}."):
                found[route[:length]] = None
                break
    return list(found)


def wrapper_notes(routes: Iterable[Route], path: str) -> list[str]:
    names = [printable(written(route)) for route in left_out(routes, path)]
    more = f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
    return [f"The records are at {path}. Left out: {', '.join(names[:_MAX_NAMED])}{more}."] if names else []
