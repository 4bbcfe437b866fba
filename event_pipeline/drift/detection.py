"""Values that have changed their meaning under a header that has not. A finding holds a file, so doubt stays quiet."""

from collections.abc import Sequence

from event_pipeline.drift.findings import Compared, Drift
from event_pipeline.drift.sample import Column, sample_of
from event_pipeline.drift.scale import changed_scale
from event_pipeline.drift.swap import swapped_pairs
from event_pipeline.drift.vocabulary import changed_vocabulary

MIN_EMPTY_ROWS = 8
WELL_FILLED = 0.9
EMPTY = 0.01


def find_drift(columns: Sequence[Compared]) -> list[Drift]:
    """At most one finding a column, in the columns' order. A swap is reported on the first of its two."""
    sampled = [Column(c.header, c.column, sample_of(c.now), sample_of(c.before), c.is_own_history) for c in columns]
    pairs = swapped_pairs(sampled)
    seconds = set(pairs.values())
    found: list[Drift | None] = []
    for column in sampled:
        if column in pairs:
            found.append(_swap(column, pairs[column]))
        elif column not in seconds:
            found.append(_emptied(column) or changed_scale(column) or changed_vocabulary(column))
    return [drift for drift in found if drift]


def _swap(first: Column, second: Column) -> Drift:
    text = (
        f"seems to have changed places with {second.header!r} "
        f"(it holds {first.now.example} where {first.name} had {first.before.example})"
    )
    return Drift("swap", first.header, text, other_header=second.header)


def _emptied(column: Column) -> Drift | None:
    now, before = column.now.sketch, column.before.sketch
    # What other partners fill says nothing of what this one has to give.
    if not column.is_own_history or min(now.rows, before.rows) < MIN_EMPTY_ROWS:
        return None
    if now.filled > EMPTY * now.rows or before.filled < WELL_FILLED * before.rows:
        return None
    text = (
        f"is empty in {now.rows - now.filled:,} of {now.rows:,} rows, "
        f"while {column.name} was filled in {before.filled / before.rows:.0%} before"
    )
    return Drift("empty", column.header, text)
