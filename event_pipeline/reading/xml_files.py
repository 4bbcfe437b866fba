"""Opens XML. A record's attributes and children are its fields."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.sax.saxutils import escape

from event_pipeline.errors import UnreadableFile
from event_pipeline.reading.decoding import Text
from event_pipeline.reading.keys import too_deep, too_large, too_many_columns
from event_pipeline.reading.outlines import Rules
from event_pipeline.reading.rows import Reader
from event_pipeline.reading.trees import BATCH_BYTES, Batch, TreeReader
from event_pipeline.reading.wrappers import (
    WHOLE,
    Choice,
    Route,
    choose,
    is_about_delivery,
    normal,
    wrapper_notes,
    written,
)
from event_pipeline.reading.xml_events import as_declared, parse
from event_pipeline.schema.formats import FileFormat, Limits
from event_pipeline.values.nesting import TEXT_KEY

_INSTANCE = "http://www.w3.org/2001/XMLSchema-instance}"
_NIL = f"{{{_INSTANCE}nil"
_NOT_DATA = frozenset({_NIL, f"{{{_INSTANCE}schemaLocation", f"{{{_INSTANCE}noNamespaceSchemaLocation"})
_OPENING = re.compile(r"\s*<(?:\?xml|!--|!DOCTYPE|[\w:.-]+(?:\s[^<>]*|/)?>\s*<|[\w:.-]+(?:\s[^<>]*)?/>\s*$)")


def is_xml(head: str) -> bool:
    return _OPENING.match(head) is not None


def open_xml(text: Text, head: str, file_format: FileFormat, limits: Limits) -> Reader:
    text = as_declared(text, head, file_format.encoding)
    survey = _Survey(text, limits)
    choice = survey.find(file_format.record_path) if file_format.record_path else survey.choice()
    notes = [*text.notes, *wrapper_notes([*survey.counts, *survey.attributes], choice.path)]
    rules = Rules(limits, file_format.null_words, _label, TEXT_KEY)
    route = next(route for route in survey.counts if written(route) == choice.path)
    return TreeReader(partial(_batches, text, route, limits), rules, [*text.doubts, *choice.doubts], notes, (), False)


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

    def __init__(self, text: Text, limits: Limits) -> None:
        self._limits = limits
        self.counts: Counter[Route] = Counter()
        self.attributes: dict[Route, None] = {}
        self._with_fields: set[Route] = set()
        self._open: list[Route] = [()]
        for _ in parse(text, limits, self._start, lambda _: self._open.pop()):
            if len(self.counts) + len(self.attributes) > 10 * limits.columns + 100:
                raise too_many_columns(limits)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        parent = self._open[-1]
        # The root, a record and its fields come before any nesting. Wrappers may add a few levels.
        if len(parent) > self._limits.nesting + 8:
            raise too_deep(self._limits)
        self._open.append(route := (*parent, name.rpartition("}")[2]))
        self.counts[route] += 1
        self._with_fields.add(parent)
        for key in attributes:
            if not key.startswith(_INSTANCE):
                self._with_fields.add(route)
                self.attributes[(*route, f"@{_label(key)}")] = None

    def choice(self) -> Choice:
        lists: dict[Route, int] = {}
        for route, count in self.counts.items():
            is_list = len(route) > 1 and route in self._with_fields and (count > 1 or _is_plural(*route[-2:]))
            if is_list and not any(route[:length] in lists for length in range(len(route))):
                lists[route] = count
        whole = next(iter(self.counts))
        while len(inner := self._own_children(whole)) == 1 and inner[0] in self._with_fields and inner[0] not in lists:
            if self._is_record(whole):
                break
            whole = inner[0]
        if not lists and whole not in self._with_fields:
            raise UnreadableFile("it is empty: its XML holds no records. Ask for it to be sent again.")
        own_attributes = (route for route in self.attributes if len(route) > 2 or route[-1].lower().endswith("id"))
        return choose(lists, [*self.counts, *own_attributes], whole)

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


def _batches(text: Text, route: Route, limits: Limits) -> Iterator[Batch]:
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
            yield Batch(list(map(_record, elements)), numbers, partial(_raw, elements))


def _raw(elements: list[Element], position: int) -> str:
    return tostring(elements[position], encoding="unicode")


def _record(element: Element) -> dict[str, Any]:
    value = _value(element, is_record=True)
    return value if isinstance(value, dict) else {element.tag: value} if value else {}


def _value(element: Element, is_record: bool = False) -> Any:
    text = element.text or ""
    fields: dict[str, Any] = {f"@{key}": value for key, value in element.items() if key not in _NOT_DATA}
    is_mixed = len(element) and (text.strip() or any(child.tail and child.tail.strip() for child in element))
    if is_mixed:
        # Only the markup itself keeps the order of text and children.
        text = escape(text) + "".join(tostring(child, encoding="unicode") for child in element)
    if is_record or not is_mixed:
        children: dict[str, list[Any]] = {}
        for child in element:
            children.setdefault(child.tag, []).append(_value(child))
        for tag, values in children.items():
            is_list = len(values) > 1 or (not is_record and _is_plural(element.tag, tag))
            fields[tag] = values if is_list else values[0]
    if not fields:
        return text or None
    return fields | {TEXT_KEY: text} if text.strip() else fields
