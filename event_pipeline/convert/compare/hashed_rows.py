"""A file's rows as exact hashes, which is all that comparing it with another needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from event_pipeline.convert.compare.identity import bad_row_hash, row_hashes
from event_pipeline.convert.compare.row_sampler import Hashes, cell_hashes
from event_pipeline.convert.rows import Rows

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]

NO_TIME = np.iinfo(np.int64).min
DAY = 86_400 * 10**6
_MAX_TIME_COLUMNS, _MAX_CELL_COLUMNS, _MAX_CELL_ROWS = 4, 16, 200_000
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class HashedRows:
    """In order of file, then line."""

    file_ids: Numbers
    lines: Numbers
    hashes: Hashes
    is_good: Mask
    times: dict[str, Numbers]  # each column of dates or times, in microseconds
    cells: dict[str, Hashes]  # by column. A large file has none.

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, wanted: Mask | Numbers) -> "HashedRows":
        return HashedRows(
            file_ids=self.file_ids[wanted],
            lines=self.lines[wanted],
            hashes=self.hashes[wanted],
            is_good=self.is_good[wanted],
            times={name: values[wanted] for name, values in self.times.items()},
            cells={name: values[wanted] for name, values in self.cells.items()},
        )

    def span(self, column: str) -> tuple[int, int] | None:
        times = self.times[column][self.times[column] != NO_TIME]
        return (int(times.min()), int(times.max())) if len(times) else None

    def within(self, column: str, span: tuple[int, int] | None) -> Mask:
        times = self.times[column]
        return (times >= span[0]) & (times <= span[1]) if span else np.zeros(len(self), bool)

    def mended_like(self, mended: dict[int, int]) -> "HashedRows":
        """With each bad row that has been fixed in another file counted as the row that it became there."""
        hashes = self.hashes.copy()
        for place in np.flatnonzero(~self.is_good) if mended else ():
            hashes[place] = mended.get(int(hashes[place]), hashes[place])
        return replace(self, hashes=hashes)


def hashed(file_id: int, batches: Iterable[Rows], columns: Sequence[str]) -> HashedRows:
    """On these columns. A bad row is known by its text. Total rows and the like are left out."""
    parts, count = [], 0
    for rows in batches:
        bad = [row for row in rows.bad if row.counted]
        count += len(rows.lines)
        chosen = {name: rows.columns[name] for name in columns}
        dated = [name for name, values in chosen.items() if _is_dated(values.type)][:_MAX_TIME_COLUMNS]
        sampled = list(chosen)[:_MAX_CELL_COLUMNS] if count <= _MAX_CELL_ROWS else []
        lines = np.concatenate([rows.lines.to_numpy(), np.array([row.line for row in bad], np.int64)])
        digests = b"".join([*row_hashes(chosen), *map(bad_row_hash, bad)])
        part = HashedRows(
            file_ids=np.full(len(lines), file_id),
            lines=lines,
            hashes=np.frombuffer(digests, np.uint64)[::2],
            is_good=np.arange(len(lines)) < len(rows.lines),
            times={name: np.append(_microseconds(chosen[name]), np.full(len(bad), NO_TIME)) for name in dated},
            cells={name: np.append(cell_hashes(chosen[name]), np.zeros(len(bad), np.uint64)) for name in sampled},
        )
        parts.append(part.where(np.argsort(lines)))
    return joined(parts)


def joined(parts: Sequence[HashedRows]) -> HashedRows:
    if not (parts := [part for part in parts if len(part)]):
        nothing = np.empty(0, np.int64)
        return HashedRows(nothing, nothing, np.empty(0, np.uint64), np.empty(0, bool), {}, {})
    sampled = [name for name in parts[0].cells if all(name in part.cells for part in parts)]
    return HashedRows(
        file_ids=np.concatenate([part.file_ids for part in parts]),
        lines=np.concatenate([part.lines for part in parts]),
        hashes=np.concatenate([part.hashes for part in parts]),
        is_good=np.concatenate([part.is_good for part in parts]),
        times={name: np.concatenate([part.times[name] for part in parts]) for name in parts[0].times},
        cells={name: np.concatenate([part.cells[name] for part in parts]) for name in sampled},
    )


def paired(one: HashedRows, other: HashedRows) -> tuple[Numbers, Numbers]:
    """The places of equal rows in each. A row that one has twice and the other three times makes two pairs."""
    _, here, there = np.intersect1d(_numbered(one.hashes), _numbered(other.hashes), True, return_indices=True)
    return here, there


def _numbered(hashes: Hashes) -> Hashes:
    """Told apart by how many equal rows came before."""
    order = np.argsort(hashes, kind="stable")
    rising = hashes[order]
    before = np.empty(len(hashes), np.uint64)
    before[order] = np.arange(len(hashes)) - np.searchsorted(rising, rising)
    return hashes + before * _ODD


def _is_dated(kind: pa.DataType) -> bool:
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def _microseconds(values: pa.Array) -> Numbers:
    date_times = values.cast(pa.timestamp("us")) if pa.types.is_date(values.type) else values
    return date_times.view(pa.int64()).fill_null(NO_TIME).to_numpy()
