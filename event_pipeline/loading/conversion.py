"""Casts a file's chunks by a mapping. The preview, the trial and the load all go through here."""

from collections import Counter
from collections.abc import Iterator
from collections.abc import Mapping as Lookup
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from event_pipeline.planning.mapping import Mapping
from event_pipeline.reading.rows import BadRow, Chunk, Reader
from event_pipeline.schema.names import header_key
from event_pipeline.schema.types import ColumnType
from event_pipeline.values.casting import cast


@dataclass(frozen=True)
class Rows:
    columns: dict[str, pa.Array]  # typed, by column name, of the good rows
    lines: pa.Array
    bad: list[BadRow]
    chunk: Chunk


class Conversion:
    """One pass over a file. Its counts are those of the rows handed out so far."""

    def __init__(self, reader: Reader, mapping: Mapping, types: Lookup[str, ColumnType]) -> None:
        self._reader, self._types = reader, types
        headers = {header_key(header): header for header in reader.headers}
        self._entries = [(headers[entry.key], entry.column, entry) for entry in mapping.entries if entry.column]
        self.good = self.bad = 0
        self.counted = 0  # the bad rows that count toward holding the file
        self.filled: Counter[str] = Counter()
        self.snag: str | None = None  # the first valid value that the type or the format does not allow

    @property
    def read(self) -> int:
        return self.good + self.bad

    def __iter__(self) -> Iterator[Rows]:
        for chunk in self._reader.chunks():
            rows = self._convert(chunk)
            self.good += len(rows.lines)
            self.bad += len(rows.bad)
            self.counted += sum(row.counted for row in rows.bad)
            for name, values in rows.columns.items():
                self.filled[name] += len(values) - values.null_count
            yield rows

    def _convert(self, chunk: Chunk) -> Rows:
        columns: dict[str, pa.Array] = {}
        reasons: dict[int, list[str]] = {}
        for header, column, entry in self._entries:
            native = self._reader.native.get(header)
            result = cast(chunk.cells.column(header), self._types[column], entry.format, native, entry.overruled)
            columns[column] = result.values
            for misfit in result.misfits:
                reasons.setdefault(misfit.position, []).append(reason := f"{header}: {misfit.reason}")
                if misfit.needs_plan and not self.snag:
                    self.snag = f"line {chunk.lines[misfit.position].as_py()}, {reason}"
        if not reasons:
            return Rows(columns, chunk.lines, list(chunk.bad), chunk)

        positions = sorted(reasons)
        lines = chunk.lines.take(positions).to_pylist()
        misfits = map(BadRow, lines, chunk.raw(positions), ("; ".join(reasons[position]) for position in positions))
        keep = np.ones(len(chunk.lines), dtype=bool)
        keep[positions] = False
        mask = pa.array(keep)
        good = {name: values.filter(mask) for name, values in columns.items()}
        return Rows(good, chunk.lines.filter(mask), sorted([*chunk.bad, *misfits], key=lambda row: row.line), chunk)
