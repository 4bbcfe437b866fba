"""Casts a file's chunks by a mapping. The preview, the trial and the load all go through here."""

from collections import Counter
from collections.abc import Iterator, Sequence
from collections.abc import Mapping as Lookup
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.convert.derived_cells import Cells
from event_pipeline.convert.paths import leaves, steps_key
from event_pipeline.plans.derivations import NestedPath, path_into
from event_pipeline.plans.mapping import Entry, Mapping, ReadSpec
from event_pipeline.plans.omissions import Lines, lines_of
from event_pipeline.readers.rows import BadRow, Chunk, Reader
from event_pipeline.schema.names import header_key
from event_pipeline.schema.types import ColumnType


@dataclass(frozen=True)
class Rows:
    columns: dict[str, pa.Array]  # typed, by column name, of the good rows
    lines: pa.Array
    bad: list[BadRow]
    chunk: Chunk
    with_omitted: "Rows | None" = None  # the same, before any line was left out
    nulled: Lines = field(default_factory=lambda: np.zeros(0, np.int64))  # the line of each mark such as N/A


def without_lines(rows: Rows, lines: Lines) -> Rows:
    """`lines` are rising."""

    def is_kept(own: Lines) -> np.ndarray:
        return lines.searchsorted(own, "left") == lines.searchsorted(own, "right")

    mask = pa.array(is_kept(rows.lines.to_numpy()))
    bad = compress(rows.bad, is_kept(np.array([row.line for row in rows.bad], np.int64)))
    columns = {name: values.filter(mask) for name, values in rows.columns.items()}
    return Rows(columns, rows.lines.filter(mask), list(bad), rows.chunk, nulled=rows.nulled[is_kept(rows.nulled)])


def _basis(read_spec: ReadSpec, types: Lookup[str, ColumnType], key: Sequence[str]) -> tuple[object, ...]:
    return read_spec.mapping, read_spec.file_format, read_spec.path, read_spec.fixes, read_spec.omissions, types, key


class Conversion:
    """One pass over a file. Its counts are those of the rows handed out so far."""

    def __init__(
        self, reader: Reader, read_spec: ReadSpec, types: Lookup[str, ColumnType], key: Sequence[str] = ()
    ) -> None:
        """A row that leaves a `key` column empty is bad."""
        self._reader, self._types, self._key = reader, types, key
        self._cells = Cells(reader, read_spec.path, read_spec.fixes, read_spec.file_format.edition)
        self._entries = read_spec.mapping.entries
        self._basis, self._mapping = _basis(read_spec, types, key), read_spec.mapping
        self._omitted_lines = lines_of(read_spec.omissions) if read_spec.omissions else None
        self._whole: Rows | None = None
        self.good = self.bad = self.omitted = 0
        self.counted = 0  # the bad rows that count toward holding the file
        self.nulled = 0  # the cells of good rows, such as N/A among numbers, that were read as null
        self.filled: Counter[str] = Counter()
        self.replan: str | None = None  # the first valid value that the type or the format does not allow

    @property
    def read(self) -> int:
        return self.good + self.bad + self.omitted

    @property
    def mapping(self) -> Mapping:
        return self._mapping

    @property
    def headers(self) -> Sequence[str]:
        return self._reader.headers

    def __iter__(self) -> Iterator[Rows]:
        for rows in [self._whole] if self._whole else map(self._convert, self._reader.chunks()):
            if self._omitted_lines is not None:
                rows = self._without(rows, self._omitted_lines)
            self.good += len(rows.lines)
            self.bad += len(rows.bad)
            self.nulled += len(rows.nulled)
            self.counted += sum(row.counted for row in rows.bad)
            for name, values in rows.columns.items():
                self.filled[name] += len(values) - values.null_count
            yield rows

    def again(self, whole: Rows | None = None) -> "Conversion":
        """Another pass, which reads and casts nothing if this one has ended and `whole` was all that it gave."""
        fresh = copy(self)
        fresh._whole = whole or self._whole
        fresh.good, fresh.bad, fresh.omitted, fresh.counted, fresh.filled = 0, 0, 0, 0, Counter()
        fresh.nulled = 0
        return fresh

    def is_on(self, read_spec: ReadSpec, types: Lookup[str, ColumnType], key: Sequence[str]) -> bool:
        """Whether these would give the same rows."""
        return self._basis == _basis(read_spec, types, key)

    def as_written(self, chunk: Chunk) -> dict[str, pa.Array]:
        """For each entry, the cells that it starts from."""
        written = {}
        for entry in self._entries:
            if entry.derived and entry.derived.kind not in ("path", "join", "from_path"):
                written[entry.source] = self._cells.of(chunk, entry.headers[0])
            else:
                written[entry.source] = self._cells.of(chunk, entry.source, entry.derived)
        return written

    def _convert(self, chunk: Chunk) -> Rows:
        columns: dict[str, pa.Array] = {}
        reasons: dict[int, list[str]] = {}
        unfit: dict[int, tuple[str, ...]] = {}
        marks = [np.zeros(0, np.intp)]
        for entry in self._entries:
            if entry.spread:
                self.replan = self.replan or self._new_field(chunk, entry)
            if entry.column is None:
                continue
            result = self._cells.typed(chunk, entry, self._types[entry.column])
            columns[entry.column] = result.values
            marks.append(result.nulled)
            for misfit in result.misfits:
                reasons.setdefault(misfit.position, []).append(reason := f"{entry.source}: {misfit.reason}")
                unfit[misfit.position] = (*unfit.get(misfit.position, ()), entry.column)
                if misfit.needs_plan and not self.replan:
                    self.replan = f"line {chunk.lines[misfit.position].as_py()}, {reason}"
        for name in self._key:
            for position in pc.indices_nonzero(columns.get(name, pa.nulls(len(chunk.lines))).is_null()).to_pylist():
                reasons.setdefault(position, [f"the key column {name} is empty"])
        nulled, line_of = np.concatenate(marks), chunk.lines.to_numpy()
        if not reasons:
            return Rows(columns, chunk.lines, list(chunk.bad), chunk, nulled=line_of[nulled])

        positions = sorted(reasons)
        lines = chunk.lines.take(positions).to_pylist()
        misfits = (
            BadRow(line, raw, "; ".join(reasons[position]), columns=unfit.get(position, ()))
            for position, line, raw in zip(positions, lines, chunk.raw(positions), strict=True)
        )
        keep = np.ones(len(chunk.lines), dtype=bool)
        keep[positions] = False
        mask = pa.array(keep)
        good = {name: values.filter(mask) for name, values in columns.items()}
        bad = sorted([*chunk.bad, *misfits], key=lambda row: row.line)
        return Rows(good, chunk.lines.filter(mask), bad, chunk, nulled=line_of[nulled[keep[nulled]]])

    def _without(self, rows: Rows, lines: Lines) -> Rows:
        kept = without_lines(rows, lines)
        self.omitted += len(rows.lines) + len(rows.bad) - len(kept.lines) - len(kept.bad)
        return replace(kept, with_omitted=rows)

    def _new_field(self, chunk: Chunk, struct: Entry) -> str | None:
        paths = [entry.derived for entry in self._entries if isinstance(entry.derived, NestedPath)]
        known = {steps_key(path.steps) for path in paths if header_key(path.header) == struct.key}
        for steps, cells in leaves(self._cells.of(chunk, struct.source), into_lists=False):
            if steps_key(steps) not in known and cells.null_count < len(cells):
                return f"{path_into(struct.source, steps)} fills no column"
        return None
