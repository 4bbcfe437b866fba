"""Opens JSON: an array, lines, one object, or records under a wrapper key."""

import re
from functools import partial

from event_pipeline.reading.decoding import Text
from event_pipeline.reading.json_cursor import DECODER, SPACE, Cursor
from event_pipeline.reading.json_records import document_batches, line_batches
from event_pipeline.reading.keys import too_deep
from event_pipeline.reading.outlines import Rules
from event_pipeline.reading.rows import Reader
from event_pipeline.reading.trees import TreeReader
from event_pipeline.reading.wrappers import WHOLE, Choice, Route, choose, is_about_delivery, normal, wrapper_notes
from event_pipeline.schema.formats import FileFormat, Limits

_LINES_TRIED = 20
_OPENING = re.compile(r'\s*(?:\{\s*(?:"(?:[^"\\\n]|\\.)*"\s*(?::|$)|\}\s*$|$)|\[\s*(?:[{\[]|\]\s*$|$))')
_NAMED_AS_LINES = re.compile(r"(?i)\.(?:jsonl|ndjson)(?:\.\w+)?$")


def is_json(head: str) -> bool:
    head = _after_comments(head)
    return bool(_OPENING.match(head)) or _has_object_lines(head) or _is_whole(head.strip(), "[")


def _after_comments(head: str) -> str:
    space = SPACE.match(head)
    assert space
    return head[space.end() :]


def open_json(text: Text, head: str, name: str, file_format: FileFormat, limits: Limits) -> Reader:
    head, rules = _after_comments(head), Rules(limits, file_format.null_words, keeps_depth=file_format.edition >= 2)
    stated = normal(file_format.record_path) if file_format.record_path else None
    is_lines = stated in (None, WHOLE) and _has_object_lines(head)
    survey = _Survey(limits)
    if not is_lines and head.startswith("{"):
        survey.take(Cursor(text, limits))
        is_named = survey.is_one_line and _NAMED_AS_LINES.search(name)
        is_lines = stated in (None, WHOLE) and bool(is_named or survey.is_lines)
    if is_lines:
        return TreeReader(partial(line_batches, text, limits), rules, text.doubts, text.notes)
    choice = Choice(stated) if stated else survey.choice()
    notes = [*text.notes, *wrapper_notes([*survey.lists, *survey.fields], choice.path)]
    return TreeReader(
        partial(document_batches, text, choice.path, limits), rules, [*text.doubts, *choice.doubts], notes
    )


def _has_object_lines(head: str) -> bool:
    """Whether most of the first lines are whole objects, as no valid document's are."""
    lines = [line for line in re.split(r"[\r\n]+", head, maxsplit=_LINES_TRIED)[:_LINES_TRIED] if line.strip()]
    whole = sum(_is_whole(line, "{") for line in lines)
    return whole > 1 and whole * 2 >= len(lines) and not head.startswith("[") and lines[-1].strip() != "}"


def _is_whole(text: str, opening: str) -> bool:
    try:
        return text.startswith(opening) and DECODER.decode(text) is not None
    except (ValueError, RecursionError):
        return False


class _Survey:
    """What the file's first object holds, and whether more follows it."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.lists: dict[Route, int] = {}
        self.fields: list[Route] = []
        self._empty_lists: list[Route] = []
        self._has_more = self.is_one_line = self.is_lines = False

    def take(self, cursor: Cursor) -> None:
        cursor.peek()
        first_line = cursor.line
        self._walk(cursor, ())
        self.is_one_line = cursor.line == first_line
        self._has_more = bool(cursor.peek())
        self.is_lines = self.is_one_line and self._has_more and cursor.line > first_line

    def choice(self) -> Choice:
        if self._has_more:
            return Choice(WHOLE)
        # A wrapper with no records is not itself a record.
        own = [route for route in self.fields if not any(map(is_about_delivery, route))]
        if not self.lists and len(own) == 1 and own[0] in self._empty_lists:
            return choose({own[0]: 0}, self.fields, ())
        return choose(self.lists, self.fields, ())

    def _walk(self, cursor: Cursor, route: Route) -> None:
        if len(route) > self._limits.nesting + 1:
            raise too_deep(self._limits)
        mark = cursor.peek()
        if mark == "{":
            for key in cursor.fields():
                self._walk(cursor, (*route, key))
            return
        items = objects = 0
        if mark == "[":
            for _ in cursor.items():
                items += 1
                objects += isinstance(cursor.value()[0], dict)
        else:
            cursor.value()
        if objects and len(self.lists) < self._limits.columns:
            self.lists[route] = self.lists.get(route, 0) + items
        elif len(self.fields) < self._limits.columns:
            self.fields.append(route)
            if mark == "[" and not items:
                self._empty_lists.append(route)
