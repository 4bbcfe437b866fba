"""Tells whether two files hold the same rows, whatever their bytes, format or row order.

The outline is a few sums that cost next to nothing during a load. Only files with equal outlines get the exact digest.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.convert.rows import Rows
from event_pipeline.plans.mapping import digest
from event_pipeline.readers.rows import BadRow
from event_pipeline.values.sparse import filled, is_sparse


class Outline:
    """Of all a file's rows, omitted or not, since a copy of it has them all."""

    def __init__(self) -> None:
        self._sums: Counter[str] = Counter()
        self._filled: Counter[str] = Counter()
        self._good = self._bad = 0

    def add(self, rows: Rows) -> None:
        rows = rows.with_omitted or rows
        self._good += len(rows.lines)
        self._bad += sum(row.counted for row in rows.bad)
        for name, values in rows.columns.items():
            self._sums[name] += _sum(values)
            self._filled[name] += len(values) - values.null_count

    def finish(self) -> str:
        """Without names, so that it outlives a rename."""
        columns = sorted((count, self._sums[name] % 2**64) for name, count in self._filled.items() if count)
        return digest([self._good, self._bad, columns], 24)


def rows_digest(conversion: Iterable[Rows]) -> str:
    total = 0
    for rows in conversion:
        total += sum(int.from_bytes(row_hash) for row_hash in row_hashes(rows.columns))
        total += sum(int.from_bytes(bad_row_hash(row)) for row in rows.bad if row.counted)
    return f"{total % 2**128:032x}"


def row_hashes(columns: dict[str, pa.Array]) -> Iterator[bytes]:
    """A hash of each row's filled cells."""
    if not columns:
        return iter(())
    if 2 * sum(is_sparse(values) or values.null_count == len(values) for values in columns.values()) > len(columns):
        joined = _filled_cells_joined(columns)
    else:
        cells = (_named(name, as_text(columns[name])).fill_null("") for name in sorted(columns))
        joined = pc.binary_join_element_wise(*cells, "")
    return map(_hash, joined.cast(pa.binary()).to_pylist())


def _named(names: str | pa.Array, texts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(names, texts, "\x1e", "\x1f")


def _filled_cells_joined(columns: dict[str, pa.Array]) -> pa.Array:
    """The same text for each row, with no work for an empty cell."""
    names = sorted(columns)
    places = [filled(columns[name]) for name in names]
    texts = pa.concat_arrays([as_text(columns[name].take(own)) for name, own in zip(names, places, strict=True)])
    owners = pa.array(names).take(np.repeat(np.arange(len(names)), list(map(len, places))))
    order = np.argsort(rows := np.concatenate(places), kind="stable")
    offsets = rows[order].searchsorted(np.arange(len(columns[names[0]]) + 1)).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, _named(owners, texts).take(order)), "")


def bad_row_hash(row: BadRow) -> bytes:
    return _hash(row.raw.encode())


def _hash(text: bytes) -> bytes:
    return hashlib.blake2b(text, digest_size=16).digest()


def as_text(values: pa.Array) -> pa.Array:
    if pa.types.is_nested(values.type):
        return pa.array([None if value is None else repr(value) for value in values.to_pylist()], pa.string())
    return values.cast(pa.string())


def _sum(values: pa.Array) -> int:
    kind = values.type
    if pa.types.is_nested(kind):
        return 0
    if pa.types.is_decimal(kind):
        return int((pc.sum(values).as_py() or 0) * 10**kind.scale)
    if pa.types.is_string(kind):
        values = pc.binary_length(values)
    elif not pa.types.is_boolean(kind):
        values = values.view(pa.int64() if kind.bit_width == 64 else pa.int32())
    return pc.sum(values).as_py() or 0
