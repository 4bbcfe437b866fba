"""Casts sparse columns of one kind in one go, since a cast costs much the same for one cell as for a thousand."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from event_pipeline.schema.types import ColumnType
from event_pipeline.values.findings import Cast, Misfit
from event_pipeline.values.header_hints import last_likely_year
from event_pipeline.values.sparse import is_sparse

_CELLS_AT_ONCE = 1 << 18  # few enough to stay in the processor's cache


def kind_of_cast(header: str, type: ColumnType, *terms: Hashable) -> Hashable | None:
    """Equal for columns whose cells are read alike. `terms` are the other arguments that differ between them."""
    if type.is_nested or type.kind == "text":
        return None
    return type, type.is_temporal and last_likely_year(header), *terms


def alike(kinds: Iterable[Hashable | None]) -> list[list[int]]:
    """The places of each kind that more than one column has."""
    places: dict[Hashable, list[int]] = defaultdict(list)
    for place, kind in enumerate(kinds):
        if kind is not None:
            places[kind].append(place)
    return [group for group in places.values() if len(group) > 1]


def cast_jointly(
    groups: Iterable[Sequence[int]], cells_at: Callable[[int], pa.Array], cast_as: Callable[[int, pa.Array], Cast]
) -> dict[int, Cast]:
    """By place, for columns of one length. Those that are not sparse text are left out, and better cast alone."""
    found: dict[int, Cast] = {}
    for group in groups:
        columns = zip(group, map(cells_at, group), strict=True)
        chosen = [(place, cells) for place, cells in columns if is_sparse(cells) and pa.types.is_string(cells.type)]
        step = max(_CELLS_AT_ONCE // len(chosen[0][1]), 1) if chosen else 1
        for start in range(0, len(chosen), step):
            places, parts = zip(*chosen[start : start + step], strict=True)
            found.update(zip(places, _split(cast_as(places[0], pa.concat_arrays(parts)), len(parts)), strict=True))
    return found


def _split(whole: Cast, parts: int) -> Iterator[Cast]:
    rows = len(whole.values) // parts
    misfits: dict[int, list[Misfit]] = defaultdict(list)
    for misfit in whole.misfits:
        misfits[misfit.position // rows].append(replace(misfit, position=misfit.position % rows))
    for part in range(parts):
        nulled = whole.nulled[whole.nulled // rows == part] % rows if len(whole.nulled) else whole.nulled
        yield Cast(whole.values.slice(part * rows, rows), misfits.get(part, ()), nulled)
