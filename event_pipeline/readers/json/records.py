"""Batches of records from JSON: one on each line, or those at a path in a document."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.encodings import Text, is_damaged, printable
from event_pipeline.readers.json.bulk import Lines
from event_pipeline.readers.json.cursor import DECODER, SPACE, Cursor
from event_pipeline.readers.json.layouts import Layout, Member, laid_out, named
from event_pipeline.readers.json.passes import Block
from event_pipeline.readers.rows import BadRow
from event_pipeline.readers.trees.keys import too_deep, too_large
from event_pipeline.readers.trees.outlines import json_text
from event_pipeline.readers.trees.reader import BATCH_BYTES, Batch
from event_pipeline.readers.trees.wrappers import WHOLE, Route, written
from event_pipeline.schema.formats import Limits

_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")

Parsed = tuple[int, Any, str]  # a line or a record number, a value or the error in parsing it, and its text


def line_blocks(text: Text, limits: Limits) -> Iterator[Block]:
    for block in _whole_lines(text, limits):
        data = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
        lines = Lines(b"".join([b"\n", data, b"" if data.endswith(b"\n") else b"\n"]))
        is_bulky = len(data) > min(limits.document_bytes, 2 * BATCH_BYTES)
        yield Block(lines, partial(_line, text, lines), partial(_line_batch, text, lines, limits), is_bulky)


def _line(text: Text, lines: Lines, at: int) -> str:
    return text.decode(lines[at])


def _line_batch(text: Text, block: Lines, limits: Limits, first: int, chosen: Sequence[int]) -> Batch:
    lines = [_line(text, block, at) for at in chosen]
    if len(longest := max(lines, key=len, default="")) > limits.document_bytes:
        raise too_large(f"line {first + chosen[lines.index(longest)]:,}", limits)
    filled = ((first + at, line) for at, line in zip(chosen, lines, strict=True) if line.strip(" \t\x1a"))
    return sorted_out(((number, _parsed(line, limits), line) for number, line in filled), limits)


def _whole_lines(text: Text, limits: Limits) -> Iterator[bytes]:
    held: list[bytes] = []
    for piece in text.pieces(BATCH_BYTES):
        # A last carriage return may be half of a line end.
        if end := max(piece.rfind(b"\n"), piece.rfind(b"\r", 0, -1)) + 1:
            yield b"".join([*held, memoryview(piece)[:end]])
            held = []
        held.append(piece[end:])
        if sum(map(len, held)) > limits.document_bytes:
            raise too_large("the longest line", limits)
    if any(held):
        yield b"".join(held)


def _parsed(line: str, limits: Limits) -> Any:
    try:
        # Files that were joined end to end keep their byte-order marks.
        return DECODER.decode(line.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        return error
    except RecursionError:
        raise too_deep(limits) from None


def array_line_batches(text: Text, layout: Layout, limits: Limits) -> Iterator[Batch]:
    lines = (line for block in _whole_lines(text, limits) for line in map(text.decode, block.splitlines()))
    filled = ((number, line) for number, line in enumerate(lines, 1) if not SPACE.fullmatch(line))
    rows = ((number, _parsed(line, limits), line) for number, line in islice(filled, layout.header_rows, None))
    return _batched(
        ((at, row if isinstance(row, ValueError) else named(layout, row), raw) for at, row, raw in rows), limits
    )


def layout_batches(members: Callable[[], Iterable[Member]], layout: Layout, limits: Limits) -> Iterator[Batch]:
    found = laid_out(layout, members())
    return _batched(((number, record, json_text(source)) for number, record, source in found), limits)


def members_at(text: Text, layout: Layout, limits: Limits) -> Iterator[Member]:
    cursor, size = Cursor(text, limits), 0
    for key, (value, raw) in _members(cursor, layout.route):
        if layout.kind == "columns" and (size := size + len(raw)) > limits.document_bytes:
            raise too_large(f"line {cursor.line:,}", limits)  # columns are held whole
        yield key, value
    if cursor.peek():
        raise UnreadableFile(f"its JSON goes on after its table ends, at line {cursor.line:,}. Ask for one in a file.")


def _members(cursor: Cursor, route: Route) -> Iterator[tuple[str, tuple[Any, str]]]:
    mark = cursor.peek()
    if mark not in ("[", "{"):
        cursor.value()
        return
    for key in cursor.fields() if mark == "{" else cursor.items():
        if not route:
            yield key or "", cursor.value()
        elif key is None:
            yield from _members(cursor, route)
        elif key == route[0]:
            yield from _members(cursor, route[1:])
        else:
            cursor.value()


def _batched(parsed: Iterable[Parsed], limits: Limits) -> Iterator[Batch]:
    held: list[Parsed] = []
    size = 0
    for one in parsed:
        held.append(one)
        if (size := size + len(one[2])) > BATCH_BYTES:
            yield sorted_out(held, limits)
            held, size = [], 0
    yield sorted_out(held, limits)


def document_batches(text: Text, path: str, limits: Limits) -> Iterator[Batch]:
    return _batched(_document_records(text, path, limits), limits)


def _document_records(text: Text, path: str, limits: Limits) -> Iterator[Parsed]:
    cursor, number = Cursor(text, limits), 0
    while cursor.peek():
        for value, raw in _values_at(cursor, (), path, limits):
            yield (number := number + 1), value, raw
    if not number and path != WHOLE:
        raise UnreadableFile(f'it is empty at "{path}": it has no records there. Check the file, or record_path.')


def _values_at(cursor: Cursor, route: Route, path: str, limits: Limits) -> Iterator[tuple[Any, str]]:
    if len(route) > limits.nesting:
        raise too_deep(limits)
    mark, is_here = cursor.peek(), written(route) == path and (not route or path != WHOLE)
    if mark == "[":
        for _ in cursor.items():
            item = cursor.value()
            if is_here:
                yield item
    elif is_here:
        yield cursor.value()
    elif mark == "{":
        for key in cursor.fields():
            yield from _values_at(cursor, (*route, key), path, limits)
    else:
        cursor.value()


def sorted_out(parsed: Iterable[Parsed], limits: Limits) -> Batch:
    records, numbers, raws, bad = [], [], [], []
    for number, value, raw in parsed:
        if fault := _fault(value, raw, limits):
            bad.append(BadRow(number, printable(raw), fault, counted=not SPACE.fullmatch(raw)))
        else:
            records.append(value)
            numbers.append(number)
            raws.append(raw)
    return Batch(records, numbers, raws.__getitem__, bad)


def _fault(value: Any, raw: str, limits: Limits) -> str | None:
    if is_damaged(raw):
        return "it has bytes that are not text in the file's encoding"
    if isinstance(value, json.JSONDecodeError):
        return f"it is not valid JSON at column {value.colno}: {value.msg.removesuffix(' at')}"
    if isinstance(value, ValueError):
        return str(value)
    if not isinstance(value, dict):
        return "it is not a JSON object"
    if _ESCAPED_SURROGATE.search(raw):
        try:
            json_text(value).encode()
        except UnicodeEncodeError:
            return "it has half of a surrogate pair, which is not a character"
        except RecursionError:
            raise too_deep(limits) from None
    return None
