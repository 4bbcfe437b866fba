"""Gives the cells of a header, or of a path or transform, as text and as typed values."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.convert.paths import follow, native_at
from event_pipeline.convert.ranges import split_ranges
from event_pipeline.convert.transforms import Texts, are_wanted, mapped, native_after, transformed
from event_pipeline.errors import UnreadableFile
from event_pipeline.plans import derivations as kinds
from event_pipeline.plans.derivations import Derivation, Step, leaves_rows_out, steps_of, unpivot_among
from event_pipeline.plans.mapping import Entry, Fix
from event_pipeline.readers.rows import Chunk, Reader
from event_pipeline.schema.formats import EDITION, ValueFormat
from event_pipeline.schema.names import header_key
from event_pipeline.schema.types import TEXT, TIMESTAMP, ColumnType
from event_pipeline.values.casts import cast
from event_pipeline.values.findings import Cast, Misfit, Origin
from event_pipeline.values.joint_casts import alike, cast_jointly, kind_of_cast
from event_pipeline.values.nested import as_text, is_nested
from event_pipeline.values.shapes import Vector
from event_pipeline.values.spelling import spell, spelled

_MANY_COLUMNS, _MANY_ROWS = 32, 256  # with fewer, sorting the columns into kinds costs more than it can save


class Cells:
    """Headers are found whatever their case or spacing. `path` is the file's."""

    def __init__(self, reader: Reader, path: str, fixes: Sequence[Fix] = (), edition: int = EDITION) -> None:
        self._edition = edition
        self._reader, self._path, self._fixes = reader, path, fixes
        self._headers = {header_key(header): header for header in reader.headers}
        self._as_written = set(reader.headers)
        self._alike: list[list[int]] | None = None

    def of(self, chunk: Chunk, source: str, derived: Derivation | None = None) -> pa.Array:
        """Null where a transform cannot work a cell out."""
        return spelled(self.given(chunk, source, derived))

    def given(self, chunk: Chunk, source: str, derived: Derivation | None = None) -> pa.Array:
        """The same cells, with the values that the file has typed left so, unless a fix or a transform reads them."""
        if derived is None:
            return self._fixed(source, chunk.given.column(self._header(source)))
        if isinstance(derived, kinds.NestedPath):
            return self._fixed(source, follow(self.given(chunk, derived.header), derived.steps))
        return list(self._steps(chunk, source, derived))[-1][2].cells

    def native(self, source: str, derived: Derivation | None = None) -> ColumnType | None:
        if derived is None:
            return self._reader.native.get(self._header(source))
        if isinstance(derived, kinds.NestedPath):
            return native_at(self.native(derived.header), derived.steps)
        native = self.native(derived.headers[0]) if derived.headers else None
        for step in steps_of(derived):
            native = native_after(step, native)
        return native

    def typed_each(self, chunk: Chunk, entries: Sequence[Entry], types: Mapping[str, ColumnType]) -> Iterator[Cast]:
        """`typed`, for entries that each fill a column. Every call is for the same entries and types."""

        @cache
        def cells_at(place: int) -> pa.Array:
            return self.given(chunk, entries[place].source, entries[place].derived)

        def cast_as(place: int, cells: pa.Array) -> Cast:
            return self._cast(cells, entries[place], types[entries[place].column or ""])

        if self._alike is None and len(entries) >= _MANY_COLUMNS and len(chunk.lines) >= _MANY_ROWS:
            self._alike = alike(self._kind_of_cast(entry, types[entry.column or ""]) for entry in entries)
        joint = cast_jointly(self._alike or (), cells_at, cast_as)
        for place, entry in enumerate(entries):
            if entry.transform:
                yield self.typed(chunk, entry, types[entry.column or ""])
            else:
                yield joint.get(place) or cast_as(place, cells_at(place))

    def _kind_of_cast(self, entry: Entry, wanted: ColumnType) -> Hashable | None:
        if entry.transform:
            return None
        return kind_of_cast(
            entry.source, wanted, entry.format, self.native(entry.source, entry.derived), entry.overruled
        )

    def _cast(self, cells: pa.Array, entry: Entry, wanted: ColumnType) -> Cast:
        native, origin = self.native(entry.source, entry.derived), Origin(entry.source, self._edition)
        return cast(cells, wanted, entry.format, native, entry.overruled, origin)

    def typed(self, chunk: Chunk, entry: Entry, wanted: ColumnType) -> Cast:
        derived = entry.derived
        if derived is None or isinstance(derived, kinds.NestedPath):
            return self._cast(self.given(chunk, entry.source, derived), entry, wanted)
        origin = Origin(entry.source, self._edition)
        steps = list(self._steps(chunk, entry.source, derived))
        last, inputs, texts = steps[-1]
        cells = texts.cells
        if isinstance(last, kinds.RangePart) and last.part == "end":
            # The day is added on the calendar, before any zone applies, since a night may have 23 or 25 hours.
            local = cast(cells, TIMESTAMP, entry.format.replace(zone=None), None, entry.overruled, origin).values
            later = spell(pc.add(local, pa.scalar(timedelta(days=1))))
            cells = pc.if_else(pc.and_(split_ranges(inputs[0].cells).next_day, later.is_valid()), later, cells)
        found = cast(cells, wanted, entry.format, texts.native, entry.overruled, origin)
        return replace(found, misfits=[*(each for _, _, made in steps for each in made.misfits), *found.misfits])

    def unusable(self, chunk: Chunk, entry: Entry) -> list[Misfit]:
        """For an entry that fills no column and chooses rows: the cells that its transform cannot work out."""
        if not (entry.transform and leaves_rows_out(entry.transform)):
            return []
        return [each for _, _, made in self._steps(chunk, entry.source, entry.transform) for each in made.misfits]

    def wanted(self, chunk: Chunk, source: str, derived: Derivation) -> Vector:
        """A row that could not be judged stays, so that it is quarantined with its reason."""
        wanted, is_bad = np.ones(len(chunk.lines), bool), np.zeros(len(chunk.lines), bool)
        for step, _, made in self._steps(chunk, source, derived):
            is_bad[[misfit.position for misfit in made.misfits]] = True
            if (found := are_wanted(step, made.cells)) is not None:
                wanted &= found | is_bad
        return wanted

    def untransformed(self, chunk: Chunk, entry: Entry) -> Iterator[tuple[str, pa.Array]]:
        """Each header that the entry reads, with its text as the file has it. A path or a constant gives its own."""
        if entry.derived and not (entry.transform and entry.headers):
            cells = self.of(chunk, entry.source, entry.derived)
            yield entry.source, as_text(cells, self.native(entry.source, entry.derived))
            return
        is_unpivoted = unpivot_among([entry.derived]) is not None
        for place, header in enumerate(entry.headers):
            cells = self.of(chunk, header)
            name = entry.source if is_unpivoted and not place else self._header(header)
            yield name, as_text(cells, self.native(header))

    def as_written(self, chunk: Chunk, entry: Entry) -> pa.Array:
        """The cells that the entry starts from."""
        derived = entry.transform
        if derived is None or not derived.headers or derived.kind == "join":
            return self.of(chunk, entry.source, entry.derived)
        texts = [self._text(chunk, header).cells for header in derived.headers]
        return pc.binary_join_element_wise(*(each.fill_null("") for each in texts), " | ") if texts[1:] else texts[0]

    def _steps(self, chunk: Chunk, source: str, derived: Derivation) -> Iterator[tuple[Step, list[Texts], Texts]]:
        """Each transform, with what it takes and what it gives."""
        given: dict[str, Texts] = {}
        for step in steps_of(derived):
            inputs = [given.get(header_key(header)) or self._text(chunk, header) for header in step.headers]
            made = transformed(step, inputs, self._edition) if inputs else self._repeated(chunk, source, step)
            if isinstance(step, kinds.Unpivot):
                made = replace(made, cells=self._fixed(source, made.cells))
            yield step, inputs, made
            given = {header_key(derived.label): made} if isinstance(derived, kinds.Chain) else {}

    def _repeated(self, chunk: Chunk, source: str, step: Step) -> Texts:
        assert isinstance(step, kinds.Constant | kinds.FromPath)
        if isinstance(step, kinds.Constant):
            return Texts(pa.repeat(step.value, len(chunk.lines)))
        if (value := step.value_in(self._path)) is None:
            raise UnreadableFile(f'its path does not have the form "{step.pattern}", which fills "{source}".')
        return Texts(pa.repeat(value, len(chunk.lines)))

    def _header(self, source: str) -> str:
        if source in self._as_written:
            return source
        if header_key(source) not in self._headers:
            raise UnreadableFile(f'it has no header "{source}", which its mapping reads.')
        return self._headers[header_key(source)]

    def _text(self, chunk: Chunk, header: str) -> Texts:
        native = self.native(header)
        return Texts(cast(self.of(chunk, header), TEXT, ValueFormat(), native).values, native)

    def _fixed(self, source: str, cells: pa.Array) -> pa.Array:
        pairs = [(fix.old.strip(), fix.new) for fix in self._fixes if header_key(fix.source) == header_key(source)]
        if pairs and not is_nested(cells) and (cells := spelled(cells)).type == pa.string():
            return mapped(cells, pairs[::-1])
        return cells
