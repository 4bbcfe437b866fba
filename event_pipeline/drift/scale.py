"""Numbers that have changed their unit, told apart from numbers that grow."""

import math
from decimal import Decimal

from event_pipeline.drift.findings import Drift
from event_pipeline.drift.sample import Column, Sample, quantile

MIN_WITH_MOVED_POINT = 6
MIN_BY_SIZE_ALONE = 20
MIN_RATIO = 50
MIN_RATIO_WITH_MOVED_POINT = 25
MAX_SPREAD_BETWEEN_PARTNERS = 20
COUNTING_WORDS = "id key no nr num number seq sequence serial index counter count cumulative cum running ytd"


def changed_scale(column: Column) -> Drift | None:
    now, before = column.now, column.before
    if not now.family == before.family == "number" or min(len(now.sizes), len(before.sizes)) < MIN_WITH_MOVED_POINT:
        return None
    has_grown = quantile(now.sizes, 0.5) > quantile(before.sizes, 0.5)
    large, small = (now, before) if has_grown else (before, now)
    # Every quartile must have moved: a history that holds both units has already been asked about.
    ratios = [quantile(large.sizes, share) / quantile(small.sizes, share) for share in (0.25, 0.5, 0.75)]
    if min(ratios) < MIN_RATIO_WITH_MOVED_POINT or not math.isfinite(ratios[1]):
        return None
    power = max(2, round(math.log10(ratios[1])))
    miss = abs(math.log10(ratios[1]) - power)
    places = large.last_place - small.last_place
    # Partners differ in what they report, and the middle of widely spread amounts moves with that. Only digits tell.
    is_shift = places == power and miss <= math.log10(2)
    if not (column.is_own_history or is_shift or (_is_compact(now) and _is_compact(before))):
        return None
    if _has_point_moved(large, small, power):
        is_power = miss <= math.log10(2) or places == power
    else:
        is_power = miss <= math.log10(2)
        if min(ratios) < MIN_RATIO or not _is_size_enough(column) or not (is_power or column.is_own_history):
            return None
    times = f"{10**power if is_power else Decimal(f'{ratios[1]:.2g}'):,.0f}"
    text = (
        f"values are about {times} times {'those' if has_grown else 'smaller than those'} of {column.name} before "
        f"({_typical(now)} against {_typical(before)})"
    )
    factor = Decimal(10) ** (-power if has_grown else power)
    return Drift("scale", column.header, text, factor=factor if is_power else None)


def _has_point_moved(large: Sample, small: Sample, power: int) -> bool:
    """A new unit moves the last digit too, as from 12.25 to 1,225 or from 12 to 1,200. Growth does not."""
    if large.last_place <= small.last_place:
        return False
    if min(len(set(large.sizes)), len(set(small.sizes))) >= 3:
        return True
    # One or two values can be round by chance, as batch 100 is after batch 1.
    is_same_digits = math.isclose(math.log10(large.sizes[0]) - math.log10(small.sizes[0]), power)
    return is_same_digits and small.last_place < 0


def _is_compact(sample: Sample) -> bool:
    return quantile(sample.sizes, 0.95) <= MAX_SPREAD_BETWEEN_PARTNERS * quantile(sample.sizes, 0.05)


def _is_size_enough(column: Column) -> bool:
    """Whether these are measures, whose size should hold, and not ids or totals, which may have any."""
    sides = (column.now, column.before)
    if any(len(side.sizes) < MIN_BY_SIZE_ALONE or len(set(side.sizes)) < 3 for side in sides):
        return False
    if column.is_called(COUNTING_WORDS) or column.now.is_running:
        return False
    if any(side.last_place < 0 for side in sides):
        return True
    return column.is_own_history and all(map(_is_level, sides))


def _is_level(sample: Sample) -> bool:
    """Whole numbers around one level. Counts range widely, and ids fill their range without repeats."""
    sizes = sample.sizes
    is_numbering = len(set(sizes)) == len(sizes) and sizes[-1] - sizes[0] < 2 * sample.sketch.filled
    return not is_numbering and quantile(sizes, 0.9) <= 4 * quantile(sizes, 0.1)


def _typical(sample: Sample) -> str:
    return f"{math.copysign(quantile(sample.sizes, 0.5), sample.median):,.12g}"
