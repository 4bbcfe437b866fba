"""Finds a table in a document that has no list of records, and would otherwise load as one row."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import Any, Literal

from event_pipeline.readers.encodings import printable
from event_pipeline.readers.json.cursor import with_every_key
from event_pipeline.readers.rows import Ambiguity
from event_pipeline.readers.trees.outlines import json_text
from event_pipeline.readers.trees.wrappers import Route, is_about_delivery, is_record_key, written
from event_pipeline.schema.formats import FileFormat

NAMES_KEY = re.compile(r"(?i)col|field|head|name|label|schema")
_NAME_FIELDS = ("name", "fieldname", "field", "id", "key", "label", "title", "text", "#text")
_LABEL = re.compile(r"(?!\d{4}-\d\d-\d\d).*[^\W\d_].*", re.DOTALL)
_ID = re.compile(r"\d|@|^[A-Z]{2,5}$|^-[\w-]{19}$")
_FEWEST_IDS = 3
_FEWEST_PAIRS = 5
_KEYS_TRIED = 50
_PARTS_TRIED = 1000
_ONE_ROW = "one row"
_ANSWERS = {
    "arrays": "a row for each list",
    "keyed": "a row for each key",
    "columns": "a column for each key",
}

Member = tuple[str, Any]  # a key and its value, or "" and an item of a list


@dataclass(frozen=True)
class Layout:
    kind: Literal["arrays", "keyed", "columns"]
    route: Route
    is_sure: bool
    is_likely: bool = False  # enough to ask about, even beside fields that a record would have
    names: Sequence[str] = ()  # of the values in each array
    names_route: Route | None = None  # where the document lists them, if not in a first row
    header_rows: int = 0
    key_field: str | None = None  # the field that repeats each record's key
    passed_over: frozenset[str] = frozenset()  # keys that describe the delivery
    ambiguities: Sequence[Ambiguity] = ()

    @property
    def note(self) -> str:
        named = f", with the names at {written(self.names_route)}" if self.names_route else ""
        left = f" Left out: {', '.join(sorted(self.passed_over)[:20])}." if self.passed_over else ""
        return printable(f"{written(self.route)} is read as {_ANSWERS[self.kind]}{named}.{left}")


def find_layout(
    document: Any, file_format: FileFormat, path: str | None, lists: Collection[Route] = ()
) -> Layout | None:
    """`document` may be abridged. `path` is where the records are said to be.

    `lists` are its lists of objects. A layout that leaves one of them out is a question, or gives way to it.
    """
    parts = list(islice(_parts(document, (), True), _PARTS_TRIED))
    found: list[Layout] = []
    for route, value, is_alone in parts:
        if path not in (None, written(route)):
            continue
        if any(one.kind == "keyed" and one.is_likely and one.route == route[: len(one.route)] for one in found):
            continue  # it is part of a record
        if not (layout := _arrays(value, route, parts, file_format) or _of_object(value, route)):
            continue
        is_in_record = any(isinstance(outer, list) and at == route[: len(at)] != route for at, outer, _ in parts)
        if is_in_record and not layout.names_route:
            continue
        others = [one for one in lists if one[: len(route)] != route and one != route[: len(one)]]
        others = [one for one in others if one != layout.names_route and not any(map(is_about_delivery, one))]
        if others and not path:
            found += [replace(layout, is_sure=False)] if layout.names_route else []
        elif is_alone or path or layout.is_sure or layout.is_likely:
            is_placed = is_alone or path or layout.header_rows or (layout.names_route and _is_table_key(route))
            found.append(replace(layout, is_sure=layout.is_sure and bool(is_placed)))
    if not found:
        return None
    layout = max(found, key=lambda one: (one.is_sure, bool(one.names_route), -len(one.route)))
    rivals = [one for one in found if one.is_sure and one.route[: len(layout.route)] != layout.route]
    if rivals:
        options = {written(one.route): FileFormat(record_path=written(one.route)) for one in (layout, *rivals[:7])}
        text = printable(f"Which part holds the records? Each of these is a table: {', '.join(options)}.")
        return replace(layout, ambiguities=[Ambiguity("record_path", text, options)])
    return _settled(layout, next(value for route, value, _ in parts if route == layout.route), file_format)


def _is_table_key(route: Route) -> bool:
    return is_record_key(route[-1]) or route[-1] == "values" or len(route) == 1


def _settled(layout: Layout, value: Any, file_format: FileFormat) -> Layout | None:
    name = f"{layout.kind}_layout"
    if answer := dict(file_format.settled).get(name):
        return None if answer == _ONE_ROW else layout
    if layout.is_sure:
        return layout
    options = {answer: FileFormat(settled=((name, answer),)) for answer in (_ANSWERS[layout.kind], _ONE_ROW)}
    text = f"Is the file one row, or is {written(layout.route)} a table with {_ANSWERS[layout.kind]}? "
    ambiguity = Ambiguity("record_layout", printable(f"{text}It starts {json_text(value)[:200]}"), options)
    return replace(layout, ambiguities=[ambiguity, *layout.ambiguities])


def _parts(value: Any, route: Route, is_alone: bool) -> Iterator[tuple[Route, Any, bool]]:
    """Each object and list outside any list of records, and whether all around it only wraps it."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        yield route, value, False
        yield from islice(_parts(value[0], route, False), 1, None)
    elif isinstance(value, list | dict):
        yield route, value, is_alone
    if isinstance(value, dict):
        own = {key for key in value if not is_about_delivery(key)}
        for key, inner in islice(value.items(), _KEYS_TRIED):
            yield from _parts(inner, (*route, key), is_alone and (own == {key} or is_record_key(key)))


def _arrays(rows: Any, route: Route, parts: list[tuple[Route, Any, bool]], file_format: FileFormat) -> Layout | None:
    widths = Counter(len(row) for row in rows if isinstance(row, list)) if isinstance(rows, list) else Counter()
    if not widths or widths.total() * 2 <= len(rows):
        return None
    width = widths.most_common(1)[0][0]
    lists = [(at, names) for at, value, _ in parts if at and len(names := names_in(value)) == width > 0]
    lists = [one for one in lists if any(map(NAMES_KEY.search, one[0]))] or lists
    if lists:
        # The names nearest to the rows are theirs.
        at, names = max(lists, key=lambda one: sum(a == b for a, b in zip(one[0], route, strict=False)))
        is_sure = any(map(NAMES_KEY.search, at)) or (len(lists) == 1 and all(map(_LABEL.fullmatch, names)))
        # Another list with an item for each row would be a column that is left out.
        beside = (value for other, value, _ in parts if other not in (at, route) and other[:-1] == route[:-1])
        is_sure &= not any(
            isinstance(value, list) and len(value) == len(rows) and _are_values(value) for value in beside
        )
        return Layout("arrays", route, is_sure, True, names, at, header_rows=int(rows[0] == names))
    if all(isinstance(cell, list | dict) for row in rows if isinstance(row, list) for cell in row):
        return None
    return headed_arrays(rows, route, file_format)


def headed_arrays(rows: list[Any], route: Route, file_format: FileFormat) -> Layout:
    """Rows whose columns are named by one of them, or by none."""
    rows = [row if isinstance(row, list) else [] for row in rows]
    first, stated, ambiguities = rows[0], file_format.header_row, []
    is_labels = bool(first) and all(isinstance(cell, str) for cell in first) and _is_label(first[0] or first[-1])
    count = int(is_labels) if stated is None else min(stated, len(rows))
    # Names stand out where a column beneath them has no words.
    columns = islice(zip_longest(*rows), len(first))
    stands_out = any(_is_label(top) and any(rest) and not any(map(_is_label, rest)) for top, *rest in columns)
    if stated is None and not (is_labels and stands_out):
        options = {"line 1": FileFormat(header_row=1), "none": FileFormat(header_row=0)}
        text = printable(f"Does the first list name the columns? The first are {json_text(rows[:3])[:300]}")
        ambiguities = [Ambiguity("header_row", text, options if count else dict(reversed(options.items())))]
    header = rows[count - 1] if count else [None] * Counter(map(len, rows)).most_common(1)[0][0]
    names = [_text(cell).strip() or f"column {at}" for at, cell in enumerate(header, 1)]
    return Layout(
        "arrays",
        route,
        not route or (is_labels and stands_out),
        names=names,
        header_rows=count,
        ambiguities=ambiguities,
    )


def _are_values(items: list[Any]) -> bool:
    """As opposed to the rows' positions, or descriptions of something."""
    return not any(isinstance(item, list | dict) for item in items) and [*map(_text, items)] != [
        *map(str, range(len(items)))
    ]


def _is_label(cell: Any) -> bool:
    return isinstance(cell, str) and _LABEL.fullmatch(cell) is not None


def _text(cell: Any) -> str:
    return cell if isinstance(cell, str) else "" if cell is None else json_text(cell)


def names_in(value: Any) -> list[str]:
    """Those of a list of names, or of descriptions of columns."""
    if not isinstance(value, list):
        return []
    if all(isinstance(item, dict) for item in value):
        described = [{key.lower().removeprefix("@"): inner for key, inner in item.items()} for item in value]
        choices = ([item.get(field) for item in described] for field in _NAME_FIELDS)
        return next(filter(None, map(names_in, choices)), []) if value else []
    return value if all(isinstance(item, str) for item in value) else []


def _of_object(value: Any, route: Route) -> Layout | None:
    if not isinstance(value, dict) or not value:
        return None
    for kind, find in ((dict, _of_objects), (list, _of_lists)):
        alike = {key: inner for key, inner in value.items() if isinstance(inner, kind)}
        is_alone = all(is_about_delivery(key) or value[key] is None for key in value.keys() - alike.keys())
        for members in (alike, {key: inner for key, inner in alike.items() if not is_about_delivery(key)}):
            if members and (layout := find(members, route)) and (is_alone or layout.is_likely):
                rest = frozenset(value.keys() - members.keys())
                return replace(layout, is_sure=layout.is_sure and is_alone, passed_over=rest)
    is_flat = not any(isinstance(inner, list | dict) for inner in value.values())
    if is_flat and len(value) >= _FEWEST_PAIRS and _are_ids(value):
        return Layout("keyed", route, False)
    return None


def _are_ids(keys: Iterable[str]) -> bool:
    return all(map(_ID.search, keys))


def _of_objects(members: dict[str, Any], route: Route) -> Layout | None:
    counts = Counter(field for record in members.values() for field in record)
    for field in counts if len(members) > 1 or _are_ids(members) else ():
        if all(_text(record.get(field)) == key for key, record in members.items()):
            return Layout("keyed", route, True, len(members) > 1, key_field=field)
    has_ids = len(members) >= _FEWEST_IDS and _are_ids(members)
    shared = {field for field, count in counts.items() if count > 1}
    is_alike = all(len(shared & record.keys()) * 2 >= len(record) for record in members.values())
    if not shared or not (is_alike or has_ids):
        return None
    if _are_ids(counts) and not _are_ids(members):
        return Layout("columns", route, list(counts) == list(map(str, range(len(counts)))))
    return Layout("keyed", route, False, has_ids or len(members) >= _FEWEST_PAIRS)


def _of_lists(members: dict[str, Any], route: Route) -> Layout | None:
    lists = list(members.values())
    if max(map(len, lists)) < 2 or any(all(isinstance(item, list | dict) for item in one) for one in lists if one):
        return None
    is_even = len({getattr(one, "size", len(one)) for one in lists}) == 1
    is_mixed = all(len(set(map(type, one)) - {type(None)}) > 1 for one in lists)
    is_table = is_even and len(lists) > 1
    is_likely = is_table and len(lists[0]) > 2
    if len(lists) > 1 and (is_mixed or _are_ids(members)):
        return Layout("keyed", route, False, is_likely)
    return Layout("columns", route, is_table, is_likely)


def laid_out(layout: Layout, members: Iterable[Member]) -> Iterator[tuple[int, Any, Any]]:
    """Each record's number, the record or the ValueError that says why it is none, and what was written."""
    kept = (member for member in members if member[0] not in layout.passed_over)
    if layout.kind == "columns":
        yield from ((number, record, record) for number, record in enumerate(_transposed(list(kept)), 1))
        return
    for number, (key, value) in enumerate(kept, 1):
        if layout.kind == "keyed":
            yield number, _keyed(layout, key, value), {key: value}
        elif number > layout.header_rows:
            yield number, named(layout, value), value


def named(layout: Layout, row: Any) -> dict[str, Any] | ValueError:
    if not isinstance(row, list):
        return ValueError("it is not a list, as the other rows are")
    if len(row) != len(layout.names):
        return ValueError(f"its length is {len(row):,}, and the number of columns is {len(layout.names):,}")
    return with_every_key(list(zip(layout.names, row, strict=True)))


def _keyed(layout: Layout, key: str, value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        value = {f"column {at}": item for at, item in enumerate(value, 2)}
    fields = value if isinstance(value, dict) else {"value": value}
    if layout.key_field and _text(fields.get(layout.key_field)) == key:
        return fields
    return with_every_key([("key", key), *fields.items()])


def _transposed(columns: list[Member]) -> Iterator[dict[str, Any]]:
    """Of lists, or of objects that are keyed by row. A key that only counts the rows is dropped."""
    cells = [(name, dict(enumerate(one)) if isinstance(one, list) else one) for name, one in columns]
    cells = [(name, one if isinstance(one, dict) else {0: one}) for name, one in cells]
    keys = list(dict.fromkeys(key for _, one in cells for key in one))
    is_counted = list(map(str, keys)) == list(map(str, range(len(keys))))
    for key in keys:
        own = [] if is_counted else [("key", str(key))]
        yield with_every_key([*own, *((name, one.get(key)) for name, one in cells)])
