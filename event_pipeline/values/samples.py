"""The cells that stand for a column in its sketch."""

import numpy as np

from event_pipeline.schema.sketch import SKETCH_VALUES
from event_pipeline.values.shapes import Vector

# Multiples of the golden ratio spread evenly, and unlike a fixed stride they do not fall in step with a cycle.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def ranks(first: int, count: int) -> Vector:
    """A rank for each of these positions. The lowest are sampled, so chunk sizes do not matter."""
    return np.arange(first, first + count, dtype=np.uint64) * _GOLDEN


def lowest(ranked: Vector) -> Vector:
    """Where the lowest ranks are, in order of position."""
    if len(ranked) <= SKETCH_VALUES:
        return np.arange(len(ranked))
    return np.sort(np.argpartition(ranked, SKETCH_VALUES)[:SKETCH_VALUES])
