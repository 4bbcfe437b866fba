"""Casts a file's chunks by a mapping, and checks them. The preview, the trial and the load all go through here."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.convert.derived_cells import Cells
from event_pipeline.convert.faults import Faults
from event_pipeline.convert.paths import leaves, steps_key
from event_pipeline.convert.reshaping import filtered, unpivoted
from event_pipeline.convert.rows import Rows, among, without_lines
from event_pipeline.plans.derivations import NestedPath, path_into
from event_pipeline.plans.mapping import Entry, Mapping, ReadSpec
from event_pipeline.plans.omissions import Lines, lines_of
from event_pipeline.readers.rows import Chunk, Reader
from event_pipeline.schema.names import header_key
from event_pipeline.schema.types import ColumnType, TableTypes
from event_pipeline.values.arrow import arrow_type
from event_pipeline.values.findings import Misfit
from event_pipeline.values.rule_checks import broken

_MAX_UNLISTED = 200


def _basis(read_spec: ReadSpec, types: TableTypes, key: Sequence[str]) -> tuple[object, ...]:
    spec = read_spec.mapping, read_spec.file_format, read_spec.path, read_spec.fixes, read_spec.omissions
    return spec, types, types.rules, types.keeps_other, key


class Conversion:
    """One pass over a file. Its counts are those of the rows handed out so far."""

    def __init__(
        self,
        reader: Reader,
        read_spec: ReadSpec,
        types: TableTypes,
        key: Sequence[str] = (),
        cells: Callable[..., Cells] = Cells,
    ) -> None:
        """A row that leaves a `key` column empty is bad."""
        self._types, self._key, self._entries = types, key, read_spec.mapping.entries
        self._basis, self._mapping = _basis(read_spec, types, key), read_spec.mapping
        self._sources = {entry.column: entry.source for entry in self._entries}
        self._filling = [entry for entry in self._entries if entry.column is not None]
        derived = read_spec.mapping.derived
        reader = unpivoted(reader, derived)
        self._cells = cells(reader, read_spec.path, read_spec.fixes, read_spec.file_format.edition)
        self._unfixed = Cells(reader, read_spec.path, (), read_spec.file_format.edition) if read_spec.fixes else None
        self._reader = filtered(reader, derived, self._cells)
        left_out = tuple(omission for omission in read_spec.omissions if not omission.unique)
        self._omitted_lines = lines_of(left_out) if left_out else None
        self._repeats = list(self._repeated_lines(read_spec)) if read_spec.omissions else []
        self._whole: Rows | None = None
        self.replan: str | None = None  # the first valid value that the type or the format does not allow
        self.unlisted: dict[str, set[str]] = defaultdict(set)  # by column, some texts that its `Values` do not list
        self._start_counting()

    def _start_counting(self) -> None:
        self.good = self.bad = self.omitted = self.filtered = 0
        self.counted = 0  # the bad rows that count toward holding the file
        self.nulled = 0  # the cells of good rows, such as N/A among numbers, that were read as null
        self.filled: Counter[str] = Counter()
        self.breaches: Counter[tuple[str, str]] = Counter()  # the bad rows, by column and rule

    @property
    def read(self) -> int:
        return self.wanted + self.filtered

    @property
    def wanted(self) -> int:
        """The rows that no transform has left out."""
        return self.good + self.bad + self.omitted

    @property
    def mapping(self) -> Mapping:
        return self._mapping

    @property
    def headers(self) -> Sequence[str]:
        return self._reader.headers

    def __iter__(self) -> Iterator[Rows]:
        for rows in [self._whole] if self._whole else map(self._convert, self._reader.chunks()):
            if self._omitted_lines is not None or self._repeats:
                rows = replace(self._without_repeats(self._without_omitted(rows)), with_omitted=rows)
            self.good += len(rows.lines)
            self.bad += len(rows.bad)
            self.filtered += rows.chunk.filtered
            self.nulled += len(rows.nulled)
            self.counted += sum(row.counted for row in rows.bad)
            self.breaches.update(breach for row in rows.bad for breach in row.breaches)
            for name, values in rows.columns.items():
                self.filled[name] += len(values) - values.null_count
            yield rows

    @property
    def reader(self) -> Reader:
        return self._reader

    def judged(self, chunk: Chunk) -> Rows:
        """One of the `reader`'s chunks, without casting those before it. No row is omitted, or counted."""
        return self._without_repeats(self._convert(chunk))

    def again(self, whole: Rows | None = None) -> "Conversion":
        """Another pass, which reads and casts nothing if this one has ended and `whole` was all that it gave."""
        fresh = copy(self)
        fresh._whole = (whole.with_omitted or whole) if whole else self._whole
        fresh._start_counting()
        return fresh

    def is_on(self, read_spec: ReadSpec, types: TableTypes, key: Sequence[str]) -> bool:
        """Whether these would give the same rows."""
        return self._basis == _basis(read_spec, types, key)

    def as_written(self, chunk: Chunk) -> dict[str, pa.Array]:
        """For each entry, the cells that it starts from."""
        return {entry.source: self._cells.as_written(chunk, entry) for entry in self._entries}

    def _convert(self, chunk: Chunk) -> Rows:
        columns: dict[str, pa.Array] = {}
        faults, marks = Faults(), [np.zeros(0, np.intp)]
        results = self._cells.typed_each(chunk, self._filling, self._types)
        for entry in self._entries:
            if entry.spread:
                self.replan = self.replan or self._new_field(chunk, entry)
            if entry.column is None:
                for misfit in self._cells.unusable(chunk, entry):
                    faults.misfit(misfit.position, entry.source, None, f"{entry.source}: {misfit.reason}")
                continue
            result = next(results)
            columns[entry.column] = result.values
            marks.append(result.nulled)
            for misfit in result.misfits:
                faults.misfit(misfit.position, entry.source, entry.column, f"{entry.source}: {misfit.reason}")
            if result.misfits and not (self.replan or entry.holds_type):
                self.replan = self._needing_plan(chunk, entry, self._types[entry.column], result.misfits)
        if self._types.rules:
            self._check_rules(columns, len(chunk.lines), faults)
        for name in self._key:
            for position in pc.indices_nonzero(columns.get(name, pa.nulls(len(chunk.lines))).is_null()).to_pylist():
                faults.unless_bad(position, self._sources.get(name, name), f"the key column {name} is empty")
        nulled = chunk.lines.to_numpy()[np.concatenate(marks)]
        other = self._other_cells if self._types.keeps_other else None
        return _without_faulty(Rows(columns, chunk.lines, list(chunk.bad), chunk, nulled=nulled, other=other), faults)

    def _needing_plan(self, chunk: Chunk, entry: Entry, wanted: ColumnType, misfits: Sequence[Misfit]) -> str | None:
        """Plans are fitted to what the partner sent. A fix that does not fit only leaves its row in quarantine."""
        found = [misfit for misfit in misfits if misfit.needs_plan]
        if found and self._unfixed:
            as_sent = {each.position for each in self._unfixed.typed(chunk, entry, wanted).misfits if each.needs_plan}
            found = [misfit for misfit in found if misfit.position in as_sent]
        if not found:
            return None
        return f"line {chunk.line_in_file(chunk.lines[found[0].position].as_py())}, {entry.source}: {found[0].reason}"

    def _check_rules(self, columns: dict[str, pa.Array], count: int, faults: Faults) -> None:
        for name, rules in self._types.rules.items():
            if name not in columns and not rules.required:
                continue
            kind = self._types[name]
            values = columns[name] if name in columns else pa.nulls(count, arrow_type(kind))
            for rule, positions in broken(values, kind, rules):
                faults.breach(
                    self._sources.get(name, name), name, rule, rules, positions, wrong := values.take(positions)
                )
                if rule == "Values" and kind.kind == "text":
                    room = _MAX_UNLISTED - len(self.unlisted[name])
                    self.unlisted[name].update(wrong.unique()[:room].to_pylist())

    def _other_cells(self, chunk: Chunk) -> dict[str, pa.Array]:
        return dict(pair for entry in self._entries if entry.other for pair in self._cells.untransformed(chunk, entry))

    def _without_omitted(self, rows: Rows) -> Rows:
        if self._omitted_lines is None:
            return rows
        kept = without_lines(rows, self._omitted_lines)
        self.omitted += len(rows.lines) + len(rows.bad) - len(kept.lines) - len(kept.bad)
        return kept

    def _repeated_lines(self, read_spec: ReadSpec) -> Iterator[tuple[str, str, Lines]]:
        """Each header that fills a unique column, with that column and the lines that were found to repeat a value."""
        for entry in self._entries:
            own = tuple(omission for omission in read_spec.omissions if omission.unique == entry.key)
            if own and entry.column and entry.column in self._types.unique:
                yield entry.source, entry.column, lines_of(own)

    def _without_repeats(self, rows: Rows) -> Rows:
        faults = Faults()
        for source, column, lines in self._repeats:
            if len(found := np.flatnonzero(among(lines, rows.lines.to_numpy()))):
                values, rules = rows.columns[column].take(found), self._types.rules[column]
                faults.breach(source, column, "Unique", rules, rows.places.to_numpy()[found], values)
        return _without_faulty(rows, faults)

    def _new_field(self, chunk: Chunk, struct: Entry) -> str | None:
        paths = [entry.derived for entry in self._entries if isinstance(entry.derived, NestedPath)]
        known = {steps_key(path.steps) for path in paths if header_key(path.header) == struct.key}
        for steps, cells in leaves(self._cells.given(chunk, struct.source), into_lists=False):
            if steps_key(steps) not in known and cells.null_count < len(cells):
                return f"{path_into(struct.source, steps)} fills no column"
        return None


def _without_faulty(rows: Rows, faults: Faults) -> Rows:
    if not faults.positions:
        return rows
    bad = list(faults.bad_rows(rows.chunk))
    good = without_lines(replace(rows, bad=[]), np.array([row.line for row in bad], np.int64))
    return replace(good, bad=sorted([*rows.bad, *bad], key=lambda row: row.line))
