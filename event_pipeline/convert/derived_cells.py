"""Gives the cells of a header, or of a path or transform, as text and as typed values."""

from collections.abc import Sequence
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.convert.paths import follow, native_at
from event_pipeline.convert.ranges import split_ranges
from event_pipeline.errors import UnreadableFile
from event_pipeline.plans import derivations as kinds
from event_pipeline.plans.derivations import Derivation
from event_pipeline.plans.mapping import Entry, Fix
from event_pipeline.readers.rows import Chunk, Reader
from event_pipeline.schema.formats import EDITION, ValueFormat
from event_pipeline.schema.names import header_key
from event_pipeline.schema.types import LONG, TEXT, TIMESTAMP, ColumnType, decimal
from event_pipeline.values.casts import cast
from event_pipeline.values.findings import Cast, Origin
from event_pipeline.values.null_marks import are_null_marks
from event_pipeline.values.spelling import spell

_ANY_NUMBER = decimal(38, 18)


class Cells:
    """Headers are found whatever their case or spacing. `path` is the file's."""

    def __init__(self, reader: Reader, path: str, fixes: Sequence[Fix] = (), edition: int = EDITION) -> None:
        self._edition = edition
        self._reader, self._path, self._fixes = reader, path, fixes
        self._headers = {header_key(header): header for header in reader.headers}
        self._as_written = set(reader.headers)

    def of(self, chunk: Chunk, source: str, derived: Derivation | None = None) -> pa.Array:
        if derived is None:
            return self._fixed(source, chunk.cells.column(self._header(source)))
        if isinstance(derived, kinds.NestedPath):
            return self._fixed(source, follow(self.of(chunk, derived.header), derived.steps))
        texts = [self._text(chunk, header) for header in derived.headers]
        match derived:
            case kinds.RangePart():
                return getattr(split_ranges(texts[0]), derived.part)
            case kinds.SplitPart():
                parts = pc.split_pattern(_trimmed(texts[0]), derived.separator, max_splits=derived.parts - 1)
                return _trimmed(follow(parts, [derived.place]))
            case kinds.Scaled():
                return _scaled(texts[0], derived, self.native(derived.header), self._edition)
            case kinds.ValueMap():
                return _mapped(texts[0], derived.pairs)
            case kinds.Joined():
                return _joined([_trimmed(text) for text in texts], derived.separator)
            case kinds.FromPath():
                if (value := derived.value_in(self._path)) is None:
                    raise UnreadableFile(
                        f'its path does not have the form "{derived.pattern}", which fills "{source}".'
                    )
                return pa.repeat(value, len(chunk.lines))

    def native(self, source: str, derived: Derivation | None = None) -> ColumnType | None:
        if derived is None:
            return self._reader.native.get(self._header(source))
        if isinstance(derived, kinds.NestedPath):
            return native_at(self.native(derived.header), derived.steps)
        # A product is a plain number. Its values, and not the width that it was worked out in, give its type.
        return LONG if isinstance(derived, kinds.Scaled) else None

    def typed(self, chunk: Chunk, entry: Entry, wanted: ColumnType) -> Cast:
        derived, origin = entry.derived, Origin(entry.source, self._edition)
        cells = self.of(chunk, entry.source, derived)
        if isinstance(derived, kinds.RangePart) and derived.part == "end":
            # The day is added on the calendar, before any zone applies, since a night may have 23 or 25 hours.
            next_day = split_ranges(self._text(chunk, derived.header)).next_day
            local = cast(cells, TIMESTAMP, entry.format.replace(zone=None), None, entry.overruled, origin).values
            later = spell(pc.add(local, pa.scalar(timedelta(days=1))))
            cells = pc.if_else(pc.and_(next_day, later.is_valid()), later, cells)
        return cast(cells, wanted, entry.format, self.native(entry.source, derived), entry.overruled, origin)

    def _header(self, source: str) -> str:
        return source if source in self._as_written else self._headers[header_key(source)]

    def _text(self, chunk: Chunk, header: str) -> pa.Array:
        return cast(self.of(chunk, header), TEXT, ValueFormat(), self.native(header)).values

    def _fixed(self, source: str, cells: pa.Array) -> pa.Array:
        pairs = [(fix.old.strip(), fix.new) for fix in self._fixes if header_key(fix.source) == header_key(source)]
        return _mapped(cells, pairs[::-1]) if pairs and cells.type == pa.string() else cells


def _trimmed(cells: pa.Array) -> pa.Array:
    """Null where nothing is left."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, ""), pa.scalar(None, pa.string()), cells)


def _mapped(cells: pa.Array, pairs: Sequence[tuple[str, str]]) -> pa.Array:
    places = pc.index_in(pc.utf8_trim_whitespace(cells.fill_null("")), pa.array([old for old, _ in pairs]))
    return pc.if_else(places.is_valid(), pa.array([new or None for _, new in pairs], pa.string()).take(places), cells)


def _joined(parts: Sequence[pa.Array], separator: str) -> pa.Array:
    joined = parts[0]
    for part in parts[1:]:
        joined = pc.coalesce(pc.binary_join_element_wise(joined, part, separator), joined, part)
    return joined


def _scaled(cells: pa.Array, scaled: kinds.Scaled, native: ColumnType | None, edition: int) -> pa.Array:
    """A cell that cannot be multiplied is marked, so that it can never load as if it had been."""
    numbers = cast(cells, _ANY_NUMBER, scaled.format or ValueFormat(), native, origin=Origin(edition=edition))
    product = pc.multiply(
        numbers.values.cast(pa.decimal256(_ANY_NUMBER.precision, _ANY_NUMBER.scale)), pa.scalar(scaled.factor)
    )
    results = pc.coalesce(spell(product), pc.binary_join_element_wise(_trimmed(cells), f"× {scaled.factor:f}", " "))
    return pc.if_else(are_null_marks(cells), cells, results) if len(numbers.nulled) else results
