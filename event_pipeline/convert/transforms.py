"""What each transform makes of text cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.convert.paths import follow
from event_pipeline.convert.ranges import split_ranges
from event_pipeline.plans import derivations as kinds
from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.types import LONG, ColumnType, decimal
from event_pipeline.values.casts import cast
from event_pipeline.values.findings import Misfit, Origin
from event_pipeline.values.null_marks import are_null_marks
from event_pipeline.values.shapes import Vector
from event_pipeline.values.spelling import spell
from event_pipeline.values.words import quoted

ANY_NUMBER = decimal(38, 18)
_WIDE = pa.decimal256(ANY_NUMBER.precision, ANY_NUMBER.scale)


@dataclass(frozen=True)
class Texts:
    cells: pa.Array
    native: ColumnType | None = None
    misfits: Sequence[Misfit] = ()  # the cells that could not be worked out, which are null


def native_after(step: kinds.Step, native: ColumnType | None) -> ColumnType | None:
    """`native` is that of its first input."""
    if isinstance(step, kinds.Scaled | kinds.Sum):
        return LONG  # a plain number, whose values give its type, and not the width that it was worked out in
    return native if isinstance(step, kinds.Filter | kinds.Unpivot) else None


def transformed(step: kinds.Step, inputs: Sequence[Texts], edition: int) -> Texts:
    cells, misfits = inputs[0].cells, list[Misfit]()
    match step:
        case kinds.RangePart():
            cells = getattr(split_ranges(cells), step.part)
        case kinds.SplitPart():
            parts = pc.split_pattern(trimmed(cells), step.separator, max_splits=step.parts - 1)
            cells = trimmed(follow(parts, [step.place]))
        case kinds.Scaled():
            cells, misfits = _scaled(inputs[0], step, edition)
        case kinds.ValueMap():
            cells = mapped(cells, step.pairs)
        case kinds.Joined():
            cells = _joined([trimmed(each.cells) for each in inputs], step.separator)
        case kinds.FirstOf():
            cells = _first_filled([each.cells for each in inputs])
        case kinds.Sum():
            cells, misfits = _summed(inputs, step, edition)
        case kinds.Retyped():
            cells = {"trim": trimmed, "upper": pc.utf8_upper, "lower": pc.utf8_lower}[step.kind](cells)
        case kinds.Extracted():
            cells, misfits = _extracted(cells, step)
        case kinds.DateRead():
            cells, misfits = _dates(trimmed(cells), step)
    return Texts(cells, native_after(step, inputs[0].native), misfits)


def are_wanted(step: kinds.Step, cells: pa.Array) -> Vector | None:
    """None for a step that leaves no row out."""
    if isinstance(step, kinds.Filter):
        listed = pa.array([value.strip() for value in step.values], pa.string())
        found = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells.fill_null(""))), pc.utf8_lower(listed))
        return found.to_numpy(zero_copy_only=False) == (step.kind == "keep")
    if isinstance(step, kinds.Unpivot) and step.part == "value":
        return trimmed(cells).is_valid().to_numpy(zero_copy_only=False)
    return None


def trimmed(cells: pa.Array) -> pa.Array:
    """Null where nothing is left."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, ""), pa.scalar(None, pa.string()), cells)


def mapped(cells: pa.Array, pairs: Sequence[tuple[str, str]]) -> pa.Array:
    places = pc.index_in(pc.utf8_trim_whitespace(cells.fill_null("")), pa.array([old for old, _ in pairs]))
    return pc.if_else(places.is_valid(), pa.array([new or None for _, new in pairs], pa.string()).take(places), cells)


def _joined(parts: Sequence[pa.Array], separator: str) -> pa.Array:
    joined = parts[0]
    for part in parts[1:]:
        joined = pc.coalesce(pc.binary_join_element_wise(joined, part, separator), joined, part)
    return joined


def _first_filled(parts: Sequence[pa.Array]) -> pa.Array:
    return pc.coalesce(*(pc.if_else(trimmed(part).is_valid(), part, pa.scalar(None, pa.string())) for part in parts))


def _scaled(given: Texts, scaled: kinds.Scaled, edition: int) -> tuple[pa.Array, list[Misfit]]:
    cells = given.cells
    numbers = cast(cells, ANY_NUMBER, scaled.format or ValueFormat(), given.native, origin=Origin(edition=edition))
    results = spell(pc.multiply(numbers.values.cast(_WIDE), pa.scalar(scaled.factor)))
    if edition < 2:
        # Such files were loaded with a mark on each cell that is no number, which only a text column took.
        return pc.coalesce(results, pc.binary_join_element_wise(trimmed(cells), f"× {scaled.factor:f}", " ")), []
    misfits = [Misfit(misfit.position, misfit.reason) for misfit in numbers.misfits]
    return pc.if_else(are_null_marks(cells), cells, results) if len(numbers.nulled) else results, misfits


def _summed(inputs: Sequence[Texts], step: kinds.Sum, edition: int) -> tuple[pa.Array, list[Misfit]]:
    format, origin = step.format or ValueFormat(), Origin(edition=edition)
    read = [cast(each.cells, ANY_NUMBER, format, each.native, origin=origin) for each in inputs]
    misfits = [
        Misfit(misfit.position, f'{misfit.reason}, under "{header}"')
        for header, numbers in zip(step.headers, read, strict=True)
        for misfit in numbers.misfits
    ]
    terms = (numbers.values.cast(_WIDE).fill_null(pa.scalar(0, _WIDE)) for numbers in read)
    total = reduce(pc.subtract if step.kind == "subtract" else pc.add, terms)
    is_known = np.logical_or.reduce([numbers.values.is_valid().to_numpy(zero_copy_only=False) for numbers in read])
    is_known[[misfit.position for misfit in misfits]] = False
    return pc.if_else(is_known, spell(total), pa.scalar(None, pa.string())), misfits


def _extracted(cells: pa.Array, step: kinds.Extracted) -> tuple[pa.Array, list[Misfit]]:
    found = pc.extract_regex(cells, step.with_named_group)
    texts = pc.struct_field(found, [0])
    misfits = _refused(cells, pc.and_(found.is_null(), trimmed(cells).is_valid()), f"does not match {step.pattern}")
    return pc.if_else(pc.equal(texts, ""), pa.scalar(None, pa.string()), texts), misfits


def _dates(cells: pa.Array, step: kinds.DateRead) -> tuple[pa.Array, list[Misfit]]:
    """Each distinct text is read by Python, since Arrow's own reader takes 30 February for 2 March."""

    def spelled(text: str) -> str | None:
        try:
            read = datetime.strptime(text, step.layout)
        except ValueError:
            return None
        return read.isoformat() if step.has_time else read.date().isoformat()

    encoded = cells.dictionary_encode()
    dates = pa.array(map(spelled, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)
    dates = pc.if_else(pc.and_(dates.is_null(), are_null_marks(cells)), cells, dates)
    return dates, _refused(cells, pc.and_(dates.is_null(), cells.is_valid()), f"is not a date written as {step.layout}")


def _refused(cells: pa.Array, is_refused: pa.Array, why: str) -> list[Misfit]:
    positions = pc.indices_nonzero(is_refused)
    found = zip(positions.to_pylist(), cells.take(positions).to_pylist(), strict=True)
    return [Misfit(position, f"{quoted(cell)} {why}") for position, cell in found]
