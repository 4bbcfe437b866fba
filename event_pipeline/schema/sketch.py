"""A bounded picture of a column's values, small enough to store and to match against."""

from collections.abc import Sequence

from event_pipeline.frozen import Frozen
from event_pipeline.schema.types import Kind

SKETCH_VALUES = 200
SKETCH_VALUE_LENGTH = 120


class Sketch(Frozen):
    """`values` are spread over the filled cells, repeats included, spelled 1234.5, 2025-04-03T20:00:00 and true."""

    kind: Kind = "text"
    rows: int = 0
    filled: int = 0
    values: tuple[str, ...] = ()


def spread(values: Sequence[str], count: int) -> list[str]:
    """At most `count` of the values, evenly spaced."""
    if len(values) <= count:
        return list(values)
    return [values[n * len(values) // count] for n in range(count)]


def blend(sketches: Sequence[Sketch]) -> Sketch:
    """One sketch of them all, with the last filled one's kind. Each has an equal say, however large its file was."""
    filled = [sketch for sketch in sketches if sketch.values]
    values = [value for sketch in filled for value in spread(sketch.values, max(1, SKETCH_VALUES // len(filled)))]
    if sum(len(sketch.values) for sketch in filled) <= SKETCH_VALUES:
        values = [value for sketch in filled for value in sketch.values]
    return Sketch(
        kind=filled[-1].kind if filled else "text",
        rows=sum(sketch.rows for sketch in sketches),
        filled=sum(sketch.filled for sketch in sketches),
        values=tuple(spread(values, SKETCH_VALUES)),
    )
