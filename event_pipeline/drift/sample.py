"""What the drift checks ask of a sketch. Each answer is worked out when first needed, and kept."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal, getcontext
from functools import cached_property, lru_cache
from typing import Literal

from event_pipeline.matching.words import tokens
from event_pipeline.schema.sketch import Sketch, spread

_FAMILIES: dict[str, Literal["number", "datetime"]] = {
    **dict.fromkeys(("long", "double", "decimal"), "number"),
    **dict.fromkeys(("date", "time", "timestamp", "timestamptz"), "datetime"),
}
_SHAPED_VALUES = 16
_EPOCH = datetime(1970, 1, 1)
_LETTERS, _DIGITS = re.compile(r"[^\W\d_]+(?: [^\W\d_]+)*"), re.compile(r"\d+")


class Sample:
    def __init__(self, sketch: Sketch) -> None:
        self.sketch, self.values = sketch, sketch.values
        self.family = _FAMILIES.get(sketch.kind, "text")
        self.points: list[float] = []  # numbers, or datetimes as seconds, in the file's order
        if self.family != "text":
            try:
                self.points = list(
                    filter(math.isfinite, map(float if self.family == "number" else _seconds, self.values))
                )
            except ValueError:  # a history keeps values from before its column's type changed
                self.family = "text"
        self.ordered = sorted(self.points)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.values)

    @cached_property
    def median(self) -> float:
        return quantile(self.ordered, 0.5)

    @cached_property
    def sizes(self) -> list[float]:
        """The magnitudes in order, without zeros, which look the same in any unit."""
        if self.ordered and self.ordered[0] > 0:
            return self.ordered
        return sorted(map(abs, filter(None, self.ordered)))

    @cached_property
    def last_place(self) -> int:
        """The power of ten of the finest digit in use: -2 for 12.25, 2 for 1,200. Floating-point noise is left out."""
        digits = (f"{size:.0f}" if size.is_integer() else f"{size:.12g}" for size in set(self.sizes))
        return min(map(_last_place, digits), default=0)

    @cached_property
    def is_running(self) -> bool:
        """Whether it moves one way down the file, as a counter or a running total does."""
        return self.ordered in (self.points, self.points[::-1])

    @cached_property
    def shapes(self) -> Counter[str]:
        return Counter(map(shape_of, spread(self.values, _SHAPED_VALUES)))

    @property
    def example(self) -> str:
        return repr(self.values[0]) if self.family == "text" else self.values[0]


@dataclass(eq=False)
class Column:
    header: str
    name: str
    now: Sample
    before: Sample
    is_own_history: bool

    @property
    def least_sample(self) -> int:
        return min(len(side.values if side.family == "text" else side.points) for side in (self.now, self.before))

    def is_called(self, words: str) -> bool:
        return not set(words.split()).isdisjoint(tokens(f"{self.header} {self.name}"))


@lru_cache(maxsize=512)  # a history is compared with file after file
def sample_of(sketch: Sketch) -> Sample:
    return Sample(sketch)


def quantile(ordered: list[float], share: float) -> float:
    return ordered[int(share * len(ordered))]


def shape_of(value: str) -> str:
    """'a@a.a' for an address, 'a-9' for a code, and 'a' for any run of words."""
    return _DIGITS.sub("9", _LETTERS.sub("a", value))


def _last_place(number: str) -> int:
    whole, _, fraction = number.partition(".")
    if "e" in number or len(whole) > getcontext().prec:
        return int(Decimal(number).normalize().as_tuple().exponent)
    return -len(fraction) if fraction else len(whole) - len(whole.rstrip("0"))


def _seconds(when: str) -> float:
    parsed = datetime.fromisoformat(f"1970-01-01T{when}" if when[2:3] == ":" else when)
    return parsed.timestamp() if parsed.tzinfo else (parsed - _EPOCH).total_seconds()
