"""Columns of text that may be dictionary-encoded, so that one long text in many cells takes its room once."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def decoded(column: pa.Array) -> pa.Array:
    return column.dictionary_decode().cast(pa.string()) if isinstance(column, pa.DictionaryArray) else column


def first_filled(columns: list[pa.Array]) -> pa.Array:
    """Each row's first cell that is not null. Encoded columns share one dictionary."""
    if not (first := columns[0]).null_count:
        return first
    if not isinstance(first, pa.DictionaryArray):
        return pc.coalesce(*columns)
    return pa.DictionaryArray.from_arrays(
        pc.coalesce(*(each.indices for each in columns)), first.dictionary, safe=False
    )


def tested(column: pa.Array, test: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
    """The test's result for each cell. It sees each encoded text once."""
    if not isinstance(column, pa.DictionaryArray):
        return test(column)
    used = column.indices.dictionary_encode(null_encoding="encode")
    return test(column.dictionary.take(used.dictionary).cast(pa.string()))[used.indices.to_numpy()]
