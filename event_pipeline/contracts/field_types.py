"""The type of a contract's property. The logical type decides, and the physical one makes it exact."""

import re
from typing import Any

from event_pipeline.contracts.documents import is_true
from event_pipeline.contracts.leftovers import left_out, not_carried
from event_pipeline.readers.trees.keys import name_fields
from event_pipeline.schema import types
from event_pipeline.schema.types import Column, ColumnType

_PHYSICAL = (
    (r"n?(var)?char2?|character( varying)?|string|text|uuid", types.TEXT),
    (r"(tiny|small|medium|big)?(int|integer|serial)(2|4|8|16|32|64)?|long|short", types.LONG),
    (r"double( precision)?|float(4|8|32|64)?|real", types.DOUBLE),
    (r"bool(ean)?|bit", types.BOOLEAN),
    (r"date", types.DATE),
    (r"time( without time zone)?", types.TIME),
    (r"timestamp(_ntz| without time zone)?|datetime2?", types.TIMESTAMP),
    (r"timestamp(_?l?tz| with( local)? time zone)|datetimeoffset", types.TIMESTAMPTZ),
)
_DECIMAL = re.compile(r"(?:decimal|numeric|number) ?\( ?(\d{1,3}) ?(?:, ?(\d{1,3}) ?)?\)")
# What each logical type may turn out to be, the usual one first. Version 3.0 calls all dates and times `date`.
_KINDS = {
    "string": ("text",),
    "integer": ("long", "decimal"),
    "number": ("double", "decimal", "long"),
    "boolean": ("boolean",),
    "date": ("date", "timestamp", "timestamptz", "time"),
    "timestamp": ("timestamp", "timestamptz"),
    "time": ("time",),
}


def take_type(element: dict[str, Any], place: str, notes: list[str], present: ColumnType | None = None) -> ColumnType:
    """`present` is the type that the column has, which it keeps where the contract is no more exact."""
    logical, physical = (element.pop("logicalType", None) or "").lower(), element.pop("physicalType", None) or ""
    if logical in ("object", "") and element.get("properties"):
        fields = element.pop("properties")
        named = zip(name_fields([each.pop("name", None) or "" for each in fields]), fields, strict=True)
        inner = (Column(name=name, type=_inner_type(each, f"{place}.{name}", notes)) for name, each in named)
        return ColumnType(kind="struct", fields=tuple(inner))
    if logical in ("array", "") and element.get("items"):
        return types.list_of(_inner_type(element.pop("items"), f"{place}[]", notes))
    stored = _physical_type(physical)
    if logical not in _KINDS and (logical or not stored):
        kind = present or types.TEXT
        if logical or physical:
            notes.append(not_carried(place, f"the type {logical or physical}", f"it is {kind} here"))
        return kind
    kinds = _KINDS.get(logical) or (stored.kind if stored else "text",)
    options = element.get("logicalTypeOptions") or {}
    exact = stored if stored and stored.kind in kinds else _by_format(logical, options)
    kind = exact or (present if present and present.kind in kinds else types.parse_type(kinds[0]))
    if kind.kind.startswith("timestamp") and options.get("timezone") is not None:
        kind = types.TIMESTAMPTZ if is_true(options.pop("timezone")) else types.TIMESTAMP
    if kind == types.DOUBLE and not (exact or present):
        notes.append(
            f"{place}: the contract gives no usable precision, so it is a double. For money, make it a decimal."
        )
    elif physical and (not stored or stored.kind not in kinds or (kind == types.TEXT and "(" in physical)):
        notes.append(not_carried(place, f"the physical type {physical}", f"it is {kind} here"))
    return kind


def _inner_type(element: dict[str, Any], place: str, notes: list[str]) -> ColumnType:
    kind = take_type(element, place, notes)
    notes += left_out(place, element)
    return kind


def _physical_type(text: str) -> ColumnType | None:
    name = " ".join(text.lower().split())
    if sized := _DECIMAL.fullmatch(name):
        precision, scale = int(sized[1]), int(sized[2] or 0)
        return types.decimal(precision, scale) if 0 < precision <= types.MAX_PRECISION and scale <= precision else None
    name = re.sub(r" ?\(\w*\)", "", name)
    return next((kind for pattern, kind in _PHYSICAL if re.fullmatch(pattern, name)), None)


def _by_format(logical: str, options: dict[str, Any]) -> ColumnType | None:
    """A date's format is a pattern of Java's, such as yyyy-MM-dd HH:mm:ssXXX."""
    given = re.sub(r"'[^']*'", "", str(options.get("format") or ""))
    if logical == "number" and given in ("f32", "f64"):
        return types.DOUBLE
    if logical == "integer" and given in ("u64", "i128", "u128"):
        return types.decimal(types.MAX_PRECISION, 0)
    if logical in ("date", "timestamp") and re.search("[Hh]", given):
        if logical == "date" and not re.search("[yYd]", given):
            return types.TIME
        return types.TIMESTAMPTZ if re.search("[XxZzV]", given) else types.TIMESTAMP
    return None
