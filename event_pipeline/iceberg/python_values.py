"""Stored rows as Python's values. Arrow gives a map as a list of pairs, and here one with text keys is a dict."""

from typing import Any

import pyarrow as pa


def python_values(array: pa.Array) -> list[Any]:
    values: list[Any] = array.to_pylist()
    if pa.types.is_map(array.type) and pa.types.is_string(array.type.key_type):
        return [None if pairs is None else dict(pairs) for pairs in values]
    return values


def python_rows(batch: pa.RecordBatch) -> list[dict[str, Any]]:
    names = batch.schema.names
    return [dict(zip(names, row, strict=True)) for row in zip(*map(python_values, batch.columns), strict=True)]
