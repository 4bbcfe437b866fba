"""A type as an intent writes it, lists and structs included: list<struct<sku: text, "Unit price": double>>."""

import json
import re
from collections import deque

from event_pipeline.errors import PipelineError
from event_pipeline.schema.types import Column, ColumnType, list_of, parse_type

MAX_DEPTH = 100

_NESTED = re.compile(r"(?:list|struct)\s*<", re.IGNORECASE)
_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\w+(?:\([^)]*\))?|\S')
_PLAIN_NAME = re.compile(r"\w+")


def type_text(kind: ColumnType) -> str:
    if kind.item:
        return f"list<{type_text(kind.item)}>"
    if kind.kind != "struct":
        return str(kind)
    names = (each.name if _PLAIN_NAME.fullmatch(each.name) else json.dumps(each.name) for each in kind.fields)
    fields = (f"{name}: {type_text(each.type)}" for name, each in zip(names, kind.fields, strict=True))
    return f"struct<{', '.join(fields)}>"


def parse_any_type(text: str) -> ColumnType:
    if not _NESTED.match(text):
        return parse_type(text)
    tokens = deque(_TOKEN.findall(text))
    try:
        kind = _take_type(tokens, 0)
        if tokens:
            raise ValueError(tokens[0])
    except (IndexError, ValueError):
        raise PipelineError(
            f'"{text}" is not a type. Write list<text>, or struct<a: long, b: text> with each name once.'
        ) from None
    return kind


def _take_type(tokens: deque[str], depth: int) -> ColumnType:
    word = tokens.popleft()
    if word.lower() not in ("list", "struct"):
        return parse_type(word)
    if depth >= MAX_DEPTH:
        raise PipelineError(f"The type is nested more than {MAX_DEPTH} deep. Use text for its inner parts.")
    _expect(tokens, "<")
    kind = list_of(_take_type(tokens, depth + 1)) if word.lower() == "list" else _take_struct(tokens, depth + 1)
    _expect(tokens, ">")
    return kind


def _take_struct(tokens: deque[str], depth: int) -> ColumnType:
    fields: dict[str, Column] = {}
    while not fields or tokens[0] != ">":
        if fields:
            _expect(tokens, ",")
        written = tokens.popleft()
        name = written if _PLAIN_NAME.fullmatch(written) else json.loads(written)
        if not name or name.lower() in fields:
            raise ValueError(name)
        _expect(tokens, ":")
        fields[name.lower()] = Column(name=name, type=_take_type(tokens, depth))
    return ColumnType(kind="struct", fields=tuple(fields.values()))


def _expect(tokens: deque[str], wanted: str) -> None:
    if tokens.popleft() != wanted:
        raise ValueError(wanted)
