"""Opens XML. A record's attributes and children are its fields."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial, reduce
from itertools import islice
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.sax.saxutils import escape

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.encodings import Text
from event_pipeline.readers.json.layouts import NAMES_KEY, Layout, Member, find_layout, headed_arrays, names_in
from event_pipeline.readers.json.records import layout_batches
from event_pipeline.readers.rows import Reader
from event_pipeline.readers.trees.keys import too_deep, too_large, too_many_columns
from event_pipeline.readers.trees.outlines import Rules
from event_pipeline.readers.trees.reader import BATCH_BYTES, Batch, TreeReader
from event_pipeline.readers.trees.wrappers import (
    WHOLE,
    Choice,
    Route,
    choose,
    is_about_delivery,
    normal,
    wrapper_notes,
    written,
)
from event_pipeline.readers.xml.events import as_declared, parse
from event_pipeline.readers.xml.names import VALUE_ATTRIBUTES, Namings
from event_pipeline.schema.formats import FileFormat, Limits
from event_pipeline.values.nested import TEXT_KEY

_ROWS_TRIED = 50
_INSTANCE = "http://www.w3.org/2001/XMLSchema-instance}"
_NIL = f"{{{_INSTANCE}nil"
_NOT_DATA = frozenset({_NIL, f"{{{_INSTANCE}schemaLocation", f"{{{_INSTANCE}noNamespaceSchemaLocation"})
_OPENING = re.compile(r"\s*<(?:\?xml|!--|!DOCTYPE|[\w:.-]+(?:\s[^<>]*|/)?>\s*<|[\w:.-]+(?:\s[^<>]*)?/>\s*$)")


def is_xml(head: str) -> bool:
    return _OPENING.match(head) is not None


def open_xml(text: Text, head: str, file_format: FileFormat, limits: Limits) -> Reader:
    text = as_declared(text, head, file_format.encoding)
    survey = _Survey(text, file_format, limits)
    choice = survey.find(file_format.record_path) if file_format.record_path else survey.choice()
    notes = [*text.notes, *wrapper_notes([*survey.counts, *survey.attributes], choice.path)]
    rules = Rules(limits, file_format.null_words, _label, TEXT_KEY)
    route = next(route for route in survey.counts if written(route) == choice.path)
    batches_at = partial(_batches, text, survey.named, limits)
    batches = partial(batches_at, route)
    ambiguities = [*text.ambiguities, *survey.ambiguities, *choice.ambiguities]
    if file_format.edition >= 2 and (found := _layout(survey, route, batches_at, file_format)):
        layout, members = found
        batches = partial(layout_batches, members, layout, limits)
        ambiguities, notes = [*ambiguities, *layout.ambiguities], [*notes, layout.note]
    return TreeReader(batches, rules, ambiguities, notes, (), False)


def _layout(
    survey: "_Survey", route: Route, batches_at: Callable[[Route], Iterator[Batch]], file_format: FileFormat
) -> tuple[Layout, Callable[[], Iterable[Member]]] | None:
    """For records that are each one list of cells, or one record that holds them all."""
    if survey.has_only_cells(route):

        def rows() -> Iterator[Member]:
            cells: Iterator[Any] = (
                next(iter(record.values()), []) for batch in batches_at(route) for record in batch.records
            )
            return (("", row if isinstance(row, list) else [row]) for row in cells)

        first = [row for _, row in islice(rows(), _ROWS_TRIED)]
        [(width, count)] = Counter(map(len, first)).most_common(1)
        for at in (at for at, size in survey.counts.items() if size == width and at[: len(route)] != route):
            listed = next(batches_at(at)).records if NAMES_KEY.search(at[-1]) else []
            if names := names_in(listed) or names_in([next(iter(one.values()), None) for one in listed]):
                return Layout("arrays", route, True, names=names, names_route=at), rows
        # Lists of many lengths are no table's rows.
        return (headed_arrays(first, route, file_format), rows) if count * 5 >= len(first) * 4 else None
    if survey.counts[route] > 1 or file_format.record_path:
        return None
    [record] = next(batches_at(route)).records
    if not (whole := find_layout(record, file_format, None)):
        return None
    part = reduce(lambda outer, key: (outer[0] if isinstance(outer, list) else outer)[key], whole.route, record)
    return (whole, part.items) if isinstance(part, dict) else None


def _label(key: str) -> str:
    """Without its namespace, or the @ of an attribute."""
    return key.rpartition("}")[2].removeprefix("@")


@lru_cache(maxsize=4096)
def _is_plural(parent: str, child: str) -> bool:
    """A child that its parent is named after is a list even where there is only one."""
    parent, child = _label(parent).lower(), _label(child).lower()
    return parent in (f"{child}s", f"{child}es", f"{child[:-1]}ies", f"{child}list", f"{child}_list", f"arrayof{child}")


class _Survey:
    """Every route from the root to an element."""

    def __init__(self, text: Text, file_format: FileFormat, limits: Limits) -> None:
        self._limits, self._namings = limits, Namings()
        self.counts: Counter[Route] = Counter()
        self.attributes: dict[Route, None] = {}
        self._with_fields: set[Route] = set()
        self._open: list[Route] = [()]
        for _ in parse(text, limits, self._start, lambda _: self._open.pop()):
            if len(self.counts) + len(self.attributes) > 10 * limits.columns + 100:
                raise too_many_columns(limits)
        self.named, self.ambiguities = (
            self._namings.choose(self.counts, self.attributes, file_format) if file_format.edition >= 2 else ({}, [])
        )

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        parent = self._open[-1]
        # The root, a record and its fields come before any nesting. Wrappers may add a few levels.
        if len(parent) > self._limits.nesting + 8:
            raise too_deep(self._limits)
        self._open.append(route := (*parent, name.rpartition("}")[2]))
        self.counts[route] += 1
        self._with_fields.add(parent)
        if attributes:
            self._namings.add(route, self.counts[parent], attributes)
        for key in attributes:
            if not key.startswith(_INSTANCE):
                self._with_fields.add(route)
                self.attributes[(*route, f"@{_label(key)}")] = None

    def choice(self) -> Choice:
        lists: dict[Route, int] = {}
        for route, count in self.counts.items():
            is_list = len(route) > 1 and route in self._with_fields and (count > 1 or _is_plural(*route[-2:]))
            if is_list and route not in self.named and not any(route[:length] in lists for length in range(len(route))):
                lists[route] = count
        whole = next(iter(self.counts))
        while len(inner := self._own_children(whole)) == 1 and inner[0] in self._with_fields and inner[0] not in lists:
            if self._is_record(whole) or inner[0] in self.named:
                break
            whole = inner[0]
        if not lists and whole not in self._with_fields:
            raise UnreadableFile("it is empty: its XML holds no records. Ask for it to be sent again.")
        own_attributes = (route for route in self.attributes if len(route) > 2 or route[-1].lower().endswith("id"))
        return choose(lists, [*self.counts, *own_attributes], whole)

    def has_only_cells(self, record: Route) -> bool:
        inside = [route for route in (*self.counts, *self.attributes) if route[: len(record)] == record != route]
        return len(inside) == 1 and self.counts[inside[0]] >= 2 * self.counts[record] > 2

    def _own_children(self, parent: Route) -> list[Route]:
        return [route for route in self.counts if route[:-1] == parent and not is_about_delivery(route[-1])]

    def _is_record(self, element: Route) -> bool:
        """Whether it has values of its own. The root's attributes are taken to describe the file."""
        if len(element) == 1:
            return False
        leaves = (route for route in (*self.counts, *self.attributes) if route not in self._with_fields)
        return any(route[:-1] == element for route in leaves)

    def find(self, record_path: str) -> Choice:
        """The path may leave out the first elements, and namespace prefixes."""
        path = normal(re.sub(r"[\w-]{1,100}:", "", record_path))
        for route in sorted(self.counts, key=len):
            if path == WHOLE or f".{written(route)}".endswith(f".{path}"):
                return Choice(written(route))
        raise UnreadableFile(f'its XML has no element at "{record_path}". Check the file, or record_path.')


class _Collector:
    """Builds the elements at one route, and nothing around them."""

    def __init__(self, route: Route) -> None:
        self._route = list(route)
        self._open: list[str] = []
        self.builder: TreeBuilder | None = None
        self.elements: list[Element] = []

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self._open.append(name if self.builder else _label(name))
        if not self.builder and self._open == self._route:
            self.builder = TreeBuilder()
        if self.builder:
            self.builder.start(_qualified(name), {_qualified(key): value for key, value in attributes.items()})

    def data(self, text: str) -> None:
        if self.builder:
            self.builder.data(text)

    def end(self, name: str) -> None:
        if self.builder:
            element = self.builder.end(_qualified(name))
            if len(self._open) == len(self._route):
                self.elements.append(element)
                self.builder = None
        self._open.pop()


def _qualified(name: str) -> str:
    return f"{{{name}" if "}" in name else name


def _batches(text: Text, named: Mapping[Route, str], limits: Limits, route: Route) -> Iterator[Batch]:
    collector = _Collector(route)
    first, size, record_size, unfinished = 1, 0, 0, None
    for piece_size in parse(text, limits, collector.start, collector.end, collector.data):
        record_size = record_size + piece_size if unfinished and collector.builder is unfinished else 0
        unfinished = collector.builder
        if record_size > limits.document_bytes:
            raise too_large(f"number {first + len(collector.elements):,}", limits)
        size += piece_size
        if collector.elements and (size > BATCH_BYTES or not piece_size):
            elements, collector.elements, size = collector.elements, [], 0
            numbers = range(first, first := first + len(elements))
            yield Batch([_record(element, route, named) for element in elements], numbers, partial(_raw, elements))


def _raw(elements: list[Element], position: int) -> str:
    return tostring(elements[position], encoding="unicode")


def _record(element: Element, route: Route, named: Mapping[Route, str]) -> dict[str, Any]:
    value = _value(element, route, named, is_record=True)
    return value if isinstance(value, dict) else {element.tag: value} if value else {}


def _named_field(element: Element, route: Route, named: Mapping[Route, str]) -> tuple[str, Any]:
    name = next(value for key, value in element.items() if _label(key) == named[route])
    value = _value(element, route, named)
    rest = {
        key: inner
        for key, inner in value.items()
        if not (key[0] == "@" and _label(key) in (named[route], "type", "null"))
    }
    if len(rest) == 1 and _label(only := next(iter(rest))).lower() in (TEXT_KEY, *VALUE_ATTRIBUTES):
        return name, rest[only]
    return name, rest or None


def _value(element: Element, route: Route, named: Mapping[Route, str], is_record: bool = False) -> Any:
    text = element.text or ""
    fields: dict[str, Any] = {f"@{key}": value for key, value in element.items() if key not in _NOT_DATA}
    is_mixed = len(element) and (text.strip() or any(child.tail and child.tail.strip() for child in element))
    if is_mixed:
        # Only the markup itself keeps the order of text and children.
        text = escape(text) + "".join(tostring(child, encoding="unicode") for child in element)
    if is_record or not is_mixed:
        children: dict[str, list[Any]] = {}
        for child in element:
            inner = (*route, _label(child.tag)) if named else route
            key, value = (
                _named_field(child, inner, named) if inner in named else (child.tag, _value(child, inner, named))
            )
            children.setdefault(key, []).append(value)
        for tag, values in children.items():
            is_list = len(values) > 1 or (not is_record and _is_plural(element.tag, tag))
            fields[tag] = values if is_list else values[0]
    if not fields:
        return text or None
    return fields | {TEXT_KEY: text} if text.strip() else fields
