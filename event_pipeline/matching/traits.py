"""What a column's values are like, and when two columns' values clearly differ."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby, islice
from typing import Literal

import numpy as np

from event_pipeline.matching.embedding import Matrix
from event_pipeline.matching.lexicon import ValueKind
from event_pipeline.schema.sketch import Sketch, spread
from event_pipeline.schema.types import Kind

Family = Literal["number", "datetime", "clock", "flag", "text"]

FAMILIES: dict[Kind, Family] = {
    "long": "number", "decimal": "number", "double": "number", "boolean": "flag", "time": "clock",
    "date": "datetime", "timestamp": "datetime", "timestamptz": "datetime",
}  # fmt: skip
FAMILY_WORDS = {"number": "numbers", "datetime": "dates", "clock": "times of day", "flag": "yes or no", "text": "text"}
NUMBER = re.compile(r"-?\d{1,40}(?:\.\d{1,40})?(?:[eE][-+]?\d{1,2})?")
WORD = re.compile(r"[^\W\d_]{3,}")
LINK = re.compile(r"\w+://|www\.|[^@\s]+@\S+\.", re.IGNORECASE)
FEW = 16  # values, which nearly every file has
QUANTILES = np.linspace(0.05, 0.95, 10)
ENOUGH_VALUES = 5  # fewer say nothing about a range or a shape
CLEAR_FACTOR = 20
CLEAR_FACTOR_OVERLAPPING = 50


@dataclass(frozen=True)
class Traits:
    family: Family | None  # None while a column has had no values
    count: int = 0
    values: tuple[str, ...] = ()
    distinct_count: int = 0
    examples: tuple[str, ...] = ()
    quantiles: Matrix | None = None  # of numbers
    whole: float = 0.0  # the share of values with no fraction
    length: float = 0.0
    characters: tuple[float, ...] = (
        0.0,
    ) * 6  # shares of digits, capitals, small letters, other scripts, spaces, marks
    shapes: tuple[tuple[str, float], ...] = ()  # such as "Aa Aa" and "A-9", each with its share
    words: tuple[str, ...] = ()  # those in its text
    variety: float = 0.0  # from 0 for one value to 1 for no repeat, much the same however long the file is
    links: float = 0.0  # the share that are web or e-mail addresses
    filled: float = 0.0  # the share of rows

    @cached_property
    def distinct(self) -> frozenset[str]:
        """Whatever their case. It is large, and few of a wide table's deliveries are asked for it."""
        return frozenset(map(str.casefold, self.values))

    @property
    def uniqueness(self) -> float:
        return self.distinct_count / max(1, self.count)

    @property
    def names_things(self) -> bool:
        """Words that seldom repeat, as against codes, links and prose."""
        digits, _, _, _, _, marks = self.characters
        is_wordy = digits + marks < 0.15 and 4 <= self.length <= 45
        return self.family == "text" and self.count >= ENOUGH_VALUES and self.uniqueness > 0.7 and is_wordy

    @property
    def is_day(self) -> bool:
        return self.family == "datetime" and self.length == len("2025-04-03")

    def could_be(self, kind: ValueKind) -> float:
        """From 0 to 1: whether a field of this kind might have these values."""
        digits, _, _, _, spaces, marks = self.characters
        if self.family is None:
            return 1
        if kind == "flag":
            return float(self.family == "flag" or self.distinct_count <= 3)
        if self.family in ("datetime", "clock", "flag"):
            return float(kind == "date" and self.family != "flag")
        if not self.count:
            return float((kind == "number") == (self.family == "number") or kind == "code")
        if self.quantiles is not None:
            is_period = self.whole > 0.9 and (1000 < self.quantiles[0] < 2100 or self.quantiles[0] > 190_000)
            return {"words": 0.1, "code": float(self.whole > 0.9), "number": 1, "date": 0.2 + 0.8 * is_period}[kind]
        figures = min(1, digits / 0.3)
        coded = min(1, 0.2 + figures + 8 * max(0, marks - spaces) + 0.8 * (self.length <= 5) + 0.3 * (spaces < 0.02))
        return {"words": 1 - 0.9 * min(1, max(0, digits - 0.15) / 0.35), "code": coded}.get(kind, figures)


@lru_cache(maxsize=4096)
def traits_of(sketch: Sketch) -> Traits:
    values = sketch.values
    if not values:
        # Only a declared column has a type before it has values, and text may be anything.
        return Traits(FAMILIES.get(sketch.kind))
    numbers = np.array([float(value) for value in values if NUMBER.fullmatch(value)])
    # Codes with leading zeros, and numbers among a few invalid values, are typed as text but compare as numbers.
    family = FAMILIES.get(sketch.kind, "number" if len(numbers) >= 0.8 * len(values) else "text")
    measured = family == "number" and len(numbers) > 0
    sample = spread(values, 60)
    classes = ["".join(map(_character_class, value[:60])) for value in sample]
    letters = Counter("".join(classes))
    shapes = Counter(map(_shape, classes))
    few = spread(values, FEW)
    words = WORD.findall(" ".join(value[:80] for value in sample).casefold()) if family == "text" else ()
    return Traits(
        family=family,
        count=len(values),
        values=values,
        distinct_count=len(set(map(str.casefold, values))),
        examples=tuple(spread(list(dict.fromkeys(values)), 6)),
        quantiles=np.quantile(numbers, QUANTILES) if measured else None,
        whole=float(np.mean(numbers == np.round(numbers))) if measured else 0.0,
        length=float(np.mean([max(1, len(value)) for value in sample])),
        characters=tuple(letters[kind] / max(1, letters.total()) for kind in "9Aax ."),
        shapes=tuple((shape, count / len(sample)) for shape, count in shapes.items()),
        words=tuple(set(words)),
        variety=math.log(len(set(few))) / math.log(max(2, len(few))),
        links=sum(bool(LINK.match(value)) for value in sample) / len(sample),
        filled=sketch.filled / max(1, sketch.rows),
    )


def clear_difference(mine: Traits, theirs: Traits, identifiers: bool = False) -> str | None:
    """Why these cannot be taken for the same thing without asking, if there is a reason."""
    if mine.family is None or theirs.family is None or not (mine.count and theirs.count):
        return None
    if mine.family != theirs.family:
        if _could_pass_for(mine, theirs) or _could_pass_for(theirs, mine):
            return None
        if identifiers and all(side.family != "datetime" and side.characters[0] > 0.6 for side in (mine, theirs)):
            return None
        return f"The values are {FAMILY_WORDS[mine.family]}, but the column holds {FAMILY_WORDS[theirs.family]}."
    if min(mine.count, theirs.count) < ENOUGH_VALUES:
        return None
    if mine.quantiles is not None and theirs.quantiles is not None:
        if not identifiers and _far_apart(mine.quantiles, theirs.quantiles):
            return f"The values run {_span(mine.quantiles)}, but the column's run {_span(theirs.quantiles)}."
    elif mine.family == "text" and not mine.distinct & theirs.distinct:
        digits, marks = (abs(mine.characters[kind] - theirs.characters[kind]) for kind in (0, 5))
        # One set of labels may be spelled as codes or in full, so length counts only where values seldom repeat.
        labels = max(mine.uniqueness, theirs.uniqueness) < 0.3
        longer = max(mine.length, theirs.length) / min(mine.length, theirs.length)
        if digits + marks > 0.45 or abs(mine.links - theirs.links) > 0.9 or (longer > 3.5 and not labels):
            return (
                f'The values look like "{mine.examples[0][:40]}", but the column\'s like "{theirs.examples[0][:40]}".'
            )
    return None


def are_out_of_scale(mine: Traits, theirs: Traits) -> bool:
    """Whether numbers too few to show a clear difference all lie far beyond the others."""
    if mine.quantiles is None or theirs.quantiles is None or min(mine.count, theirs.count) >= ENOUGH_VALUES:
        return False
    low, high = sorted((np.abs(side) for side in (mine.quantiles, theirs.quantiles)), key=np.max)
    return bool(low.any() and high.min() > CLEAR_FACTOR * low.max())


def likeness_of_numbers(mine: Matrix, theirs: Matrix) -> Matrix:
    """1 for equal quantiles, falling towards 0 as they part by more than their own spread."""
    spreads = (mine[..., -1] - mine[..., 0] + theirs[..., -1] - theirs[..., 0]) / 2
    return np.asarray(np.exp(-3 * np.abs(mine - theirs).mean(axis=-1) / np.maximum(spreads, 1e-9)))


def _could_pass_for(mine: Traits, theirs: Traits) -> bool:
    """Whether a small or plain sample was merely typed more narrowly than the other side."""
    if mine.family == "number" and theirs.family == "flag":
        return mine.distinct <= {"0", "1"}
    if theirs.family != "text":
        return False
    alike = sum(share for shape, share in theirs.shapes if shape in dict(mine.shapes))
    return alike >= 0.2 or mine.distinct <= theirs.distinct


def _far_apart(mine: Matrix, theirs: Matrix) -> bool:
    low, high = sorted((mine, theirs), key=lambda quantiles: float(np.median(quantiles)))
    if low[-2] >= high[1] or not low.any() or not high.any():
        return False
    small, large = sorted(abs(float(np.median(side))) or float(np.abs(side).mean()) for side in (low, high))
    if low[-1] >= high[0]:
        # Another unit moves the largest values as far as the middle ones; counts that grow from nothing do not.
        least, most = sorted(float(np.abs(side).max()) for side in (low, high))
        return large > CLEAR_FACTOR_OVERLAPPING * small and most > CLEAR_FACTOR_OVERLAPPING * least
    return bool(large > CLEAR_FACTOR * small or low[-1] < 0 < high[0])


def _span(quantiles: Matrix) -> str:
    return f"from about {quantiles[0]:,.6g} to {quantiles[-1]:,.6g}"


@lru_cache(maxsize=4096)
def _shape(classes: str) -> str:
    return "".join(kind for kind, _ in islice(groupby(classes), 8))


@lru_cache(maxsize=4096)
def _character_class(character: str) -> str:
    if character.isdigit():
        return "9"
    if character.isalpha():
        return "A" if character.isupper() else "a" if character.islower() else "x"
    return " " if character.isspace() else "."
