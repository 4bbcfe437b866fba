"""Opens JSON: an array, lines, one object, or records under a wrapper key."""

import re
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.encodings import Text
from event_pipeline.readers.json.arrays import array_blocks
from event_pipeline.readers.json.cursor import DECODER, SPACE, Cursor
from event_pipeline.readers.json.layouts import Layout, find_layout, headed_arrays
from event_pipeline.readers.json.passes import Passes
from event_pipeline.readers.json.records import (
    array_line_batches,
    document_batches,
    layout_batches,
    line_blocks,
    members_at,
)
from event_pipeline.readers.rows import Reader
from event_pipeline.readers.trees.keys import too_deep
from event_pipeline.readers.trees.outlines import Rules
from event_pipeline.readers.trees.reader import TreeReader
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
from event_pipeline.schema.formats import FileFormat, Limits

_LINES_TRIED = 20
_ITEMS_KEPT = 50
_VALUES_KEPT = 100_000
_OPENING = re.compile(r'\s*(?:\{\s*(?:"(?:[^"\\\n]|\\.)*"\s*(?::|$)|\}\s*$|$)|\[\s*(?:[{\[]|\]\s*$|$))')
_NAMED_AS_LINES = re.compile(r"(?i)\.(?:jsonl|ndjson)(?:\.\w+)?$")


def is_json(head: str, edition: int) -> bool:
    head = _after_comments(head)
    if edition >= 2 and _array_lines(head):
        return True
    return bool(_OPENING.match(head)) or _has_object_lines(head) or _is_whole(head.strip(), "[")


def _after_comments(head: str) -> str:
    space = SPACE.match(head)
    assert space
    return head[space.end() :]


def open_json(text: Text, head: str, name: str, file_format: FileFormat, limits: Limits) -> Reader:
    head, rules = _after_comments(head), Rules(limits, file_format.null_words, keeps_depth=file_format.edition >= 2)
    stated = normal(file_format.record_path) if file_format.record_path else None
    if file_format.edition >= 2 and (rows := _array_lines(head)):
        headed = headed_arrays(rows, (), file_format)
        batches = partial(array_line_batches, text, headed, limits)
        return TreeReader(batches, rules, [*text.ambiguities, *headed.ambiguities], text.notes)
    is_lines = stated in (None, WHOLE) and _has_object_lines(head)
    survey = _Survey(limits)
    if not is_lines and head.startswith("{"):
        survey.take(Cursor(text, limits))
        is_named = survey.is_one_line and _NAMED_AS_LINES.search(name)
        is_lines = stated in (None, WHOLE) and bool(is_named or survey.is_lines)
    if is_lines:
        passes = Passes(partial(line_blocks, text, limits), rules.null_words)
        return TreeReader(passes, rules, text.ambiguities, text.notes, reads_ahead=True)
    if file_format.edition >= 2 and (layout := survey.layout(text, file_format, stated)):
        others = [route for route in (*survey.lists, *survey.fields) if route != layout.names_route]
        notes = [*text.notes, layout.note, *wrapper_notes(others, written(layout.route))]
        batches = partial(layout_batches, partial(members_at, text, layout, limits), layout, limits)
        return TreeReader(batches, rules, [*text.ambiguities, *layout.ambiguities], notes)
    choice = Choice(stated) if stated else survey.choice()
    notes = [*text.notes, *wrapper_notes([*survey.lists, *survey.fields], choice.path)]
    ambiguities = [*text.ambiguities, *choice.ambiguities]
    if choice.path == WHOLE and head.startswith("["):
        with suppress(UnreadableFile):
            passes = Passes(partial(array_blocks, text, limits), rules.null_words)
            return TreeReader(passes, rules, ambiguities, notes, reads_ahead=True)
    return TreeReader(partial(document_batches, text, choice.path, limits), rules, ambiguities, notes)


def _array_lines(head: str) -> list[Any]:
    """The first rows, if most lines are each a whole list of values."""
    lines = _first_lines(head) if head.lstrip().startswith("[") else []
    if not lines or not _is_whole(lines[0], "["):
        return []
    rows = [DECODER.decode(line) for line in lines if _is_whole(line, "[")]
    rows = [row for row in rows if not all(isinstance(cell, dict | list) for cell in row)]
    return rows if len(rows) > 1 and len(rows) * 2 >= len(lines) else []


def _has_object_lines(head: str) -> bool:
    """Whether most of the first lines are whole objects, as no valid document's are."""
    if "{" not in head:
        return False
    lines = _first_lines(head)
    whole = sum(_is_whole(line, "{") for line in lines)
    return whole > 1 and whole * 2 >= len(lines) and not head.startswith("[") and lines[-1].strip() != "}"


def _first_lines(head: str) -> list[str]:
    return [line for line in re.split(r"[\r\n]+", head, maxsplit=_LINES_TRIED)[:_LINES_TRIED] if line.strip()]


def _is_whole(text: str, opening: str) -> bool:
    try:
        return text.startswith(opening) and DECODER.decode(text) is not None
    except (ValueError, RecursionError):
        return False


class _Abridged(list[Any]):
    """The first items of a list."""

    size = 0


class _Survey:
    """What the file's first object holds, and whether more follows it."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.lists: dict[Route, int] = {}
        self.fields: list[Route] = []
        self._empty_lists: list[Route] = []
        self._abridged: Any = None
        self._kept = 0
        self._has_more = self.is_one_line = self.is_lines = False

    def take(self, cursor: Cursor) -> None:
        cursor.peek()
        first_line = cursor.line
        self._abridged = self._walk(cursor, ())
        self.is_one_line = cursor.line == first_line
        self._has_more = bool(cursor.peek())
        self.is_lines = self.is_one_line and self._has_more and cursor.line > first_line

    def layout(self, text: Text, file_format: FileFormat, stated: str | None) -> Layout | None:
        document = self._abridged
        if document is None and (cursor := Cursor(text, self._limits)).peek() == "[":
            document = [cursor.value()[0] for _ in islice(cursor.items(), _ITEMS_KEPT)]
            if len(document) < _ITEMS_KEPT and cursor.peek():
                return None
        elif self._has_more or stated == WHOLE:
            return None
        return find_layout(document, file_format, stated, self.lists)

    def choice(self) -> Choice:
        if self._has_more:
            return Choice(WHOLE)
        # A wrapper with no records is not itself a record.
        own = [route for route in self.fields if not any(map(is_about_delivery, route))]
        if not self.lists and len(own) == 1 and own[0] in self._empty_lists:
            return choose({own[0]: 0}, self.fields, ())
        return choose(self.lists, self.fields, ())

    def _walk(self, cursor: Cursor, route: Route) -> Any:
        """Gives the value, abridged."""
        if len(route) > self._limits.nesting + 1:
            raise too_deep(self._limits)
        mark = cursor.peek()
        if mark == "{":
            found: dict[str, Any] = {}
            for key in cursor.fields():
                is_kept = self._kept < _VALUES_KEPT or len(found) < _ITEMS_KEPT
                inner = self._walk(cursor, (*route, key))
                if is_kept:
                    found[key] = inner
                    self._kept += 1
            return found
        items = objects = 0
        if mark == "[":
            value: Any = _Abridged()
            for _ in cursor.items():
                item = cursor.value()[0]
                items += 1
                objects += isinstance(item, dict)
                # A list of names is needed whole.
                if items <= (_ITEMS_KEPT if isinstance(item, list) else self._limits.columns):
                    value.append(item)
            value.size = items
            self._kept += len(value)
        else:
            value = cursor.value()[0]
        if objects and len(self.lists) < self._limits.columns:
            self.lists[route] = self.lists.get(route, 0) + items
        elif len(self.fields) < self._limits.columns:
            self.fields.append(route)
            if mark == "[" and not items:
                self._empty_lists.append(route)
        return value
