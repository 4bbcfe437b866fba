"""A little picture of two samples on one axis: the file's above the line, the column's below."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.cache import kept_by
from event_pipeline.schema.sketch import Sketch

BINS, BAR, HALF = 12, 8, 16
_PICTURE_BYTES = 1 << 10
_NUMBERS = {"long", "decimal", "double"}


@dataclass(frozen=True)
class Picture:
    above: str  # SVG paths
    below: str
    caption: str


def picture(file: Sketch | None, column: Sketch | None) -> Picture | None:
    sides = [sketch.values if sketch else () for sketch in (file, column)]
    kinds = {sketch.kind for sketch in (file, column) if sketch and sketch.values}
    if not kinds:
        return None
    counts, caption = _on_a_scale(sides, kinds <= _NUMBERS) or _by_value(sides) or _by_length(sides)
    return Picture(_bars(counts[0], -1), _bars(counts[1], 1), caption)


Drawer = Callable[[Sketch | None, Sketch | None], Picture | None]


def drawn_once(pipeline: Pipeline) -> Drawer:
    """`picture`, for a page that is shown again at every edit."""
    recent = kept_by(pipeline).recent

    def draw(*sketches: Sketch | None) -> Picture | None:
        seen = b"\0".join(each.model_dump_json().encode() if each else b"" for each in sketches)
        return recent.made(hashlib.sha256(seen).digest(), lambda: picture(*sketches), lambda _: _PICTURE_BYTES)

    return draw


_Binned = tuple[list[Counter[int]], str]


def _on_a_scale(sides: Sequence[Sequence[str]], are_numbers: bool) -> _Binned | None:
    try:
        placed = [[float(value) if are_numbers else _seconds(value) for value in side] for side in sides]
    except ValueError:
        return None
    pairs = [pair for at, side in zip(placed, sides, strict=True) for pair in zip(at, side, strict=True)]
    (low, first), (high, last) = min(pairs), max(pairs)
    if not math.isfinite(sum(abs(at) for at, _ in pairs)):
        return None
    ends = (f"{low:,.10g}", f"{high:,.10g}") if are_numbers else (first[:10], last[:10])
    return _binned(placed, low, high), " – ".join(dict.fromkeys(ends))


def _seconds(value: str) -> float:
    return (datetime.fromisoformat(value).replace(tzinfo=None) - datetime.min).total_seconds()


def _by_value(sides: Sequence[Sequence[str]]) -> _Binned | None:
    seen = Counter(value for side in sides for value in side)
    if len(seen) > BINS or len(seen) == seen.total():
        return None
    places = {value: place + (BINS - len(seen)) // 2 for place, (value, _) in enumerate(seen.most_common())}
    caption = f"{len(seen)} distinct" if len(seen) > 1 else "one value"
    return [Counter(places[value] for value in side) for side in sides], caption


def _by_length(sides: Sequence[Sequence[str]]) -> _Binned:
    lengths = [[len(value) for value in side] for side in sides]
    low, high = (end(length for side in lengths for length in side) for end in (min, max))
    return _binned(lengths, low, high), f"length {low}" + f" – {high}" * (high > low)


def _binned(sides: Sequence[Sequence[float]], low: float, high: float) -> list[Counter[int]]:
    def place(value: float) -> int:
        return min(int((value - low) / (high - low) * BINS), BINS - 1) if high > low else BINS // 2

    return [Counter(map(place, side)) for side in sides]


def _bars(counts: Counter[int], direction: int) -> str:
    tallest = max(counts.values(), default=1)
    heights = {place: direction * max(2, round(count / tallest * (HALF - 1))) for place, count in counts.items()}
    return "".join(f"M{at * BAR} {HALF + direction}v{tall}h{BAR - 1}v{-tall}z" for at, tall in sorted(heights.items()))
