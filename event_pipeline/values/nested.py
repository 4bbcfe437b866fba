"""Taking structs and lists apart, and writing them as JSON."""

import json
import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.schema.names import header_key
from event_pipeline.schema.types import ColumnType
from event_pipeline.values.arrow import is_list

TEXT_KEY = "#text"  # the field for an XML element's own text
_JSON_LITERAL = re.compile(r"true|false|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")


def plain(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Cells as one array of strings, structs or lists."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    return array if array.type == pa.string() or is_nested(array) else array.cast(pa.string())


def is_nested(array: pa.Array) -> bool:
    return pa.types.is_struct(array.type) or is_list(array.type)


def fields_of(array: pa.Array) -> dict[str, pa.Array]:
    """A field is null wherever its struct is."""
    return {field.name: values for field, values in zip(array.type, array.flatten(), strict=True)}


def offsets_of(array: pa.Array) -> Any:
    """Where each list starts in `array.flatten()`, and where the last ends."""
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    return np.concatenate([[0], lengths.cumsum()]).astype(np.int32)


def field_type(type: ColumnType | None, name: str) -> ColumnType | None:
    return next((field.type for field in type.fields if field.name == name), None) if type else None


def pair_fields(given: Iterable[str], type: ColumnType | None) -> dict[str, str]:
    """The struct's field that each given one fills. Case and spacing may differ, and the closest spelling wins."""
    left, free = list(given), [field.name for field in type.fields] if type else []
    pairs: dict[str, str] = {}
    for compared in (str, str.lower, header_key):
        if not left:
            break
        names = {compared(name): name for name in free}
        pairs |= {name: names.pop(compared(name)) for name in left if compared(name) in names}
        taken = set(pairs.values())
        left, free = [name for name in left if name not in pairs], [name for name in free if name not in taken]
    return pairs


def as_json(array: pa.Array, native: ColumnType | None = None) -> pa.Array:
    """Null fields are left out, since a chunk has the fields of all its rows."""
    return pa.array(_json_texts(array, native), pa.string())


def as_text(array: pa.Array | pa.ChunkedArray, native: ColumnType | None = None) -> pa.Array:
    """Cells as strings, and nested ones as their JSON."""
    return as_json(array, native) if is_nested(array) else plain(array)


def _json_texts(array: pa.Array, native: ColumnType | None) -> list[str | None]:
    """A field at a time, so that the cost follows the filled ones."""
    if not is_nested(array):
        return [None if value is None else _json(value, native) for value in array.to_pylist()]
    if is_list(array.type):
        items = [text or "null" for text in _json_texts(array.flatten(), native.item if native else None)]
        texts = [f"[{','.join(items[start:stop])}]" for start, stop in pairwise(offsets_of(array).tolist())]
    else:
        pairs: list[list[str]] = [[] for _ in range(len(array))]
        for name, values in fields_of(array).items():
            if values.null_count < len(values):
                key, filled = _json(name, None), _json_texts(values.drop_null(), field_type(native, name))
                for row, text in zip(pc.indices_nonzero(values.is_valid()).to_pylist(), filled, strict=True):
                    pairs[row].append(f"{key}:{text}")
        texts = [f"{{{','.join(own)}}}" for own in pairs]
    return [text if is_filled else None for text, is_filled in zip(texts, array.is_valid().to_pylist(), strict=True)]


def _json(value: Any, native: ColumnType | None) -> str:
    if value and native and (native.is_number or native.kind == "boolean") and _JSON_LITERAL.fullmatch(value):
        return str(value)
    return json.dumps(value, ensure_ascii=False)
