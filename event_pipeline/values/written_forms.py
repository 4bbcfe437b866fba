"""How a column's numbers and times were written, where that may show that they are something else."""

from collections import Counter, defaultdict
from functools import partial

import numpy as np

from event_pipeline.values.datetime_layouts import DatetimeLayout
from event_pipeline.values.numbers import Numbers
from event_pipeline.values.shapes import Cells, Vector

_LONGEST_WHOLE, _LONGEST_FRACTION = 6, 4
_MAX_KEPT, _MAX_SEEN = 20_000, 200_000
_DAWN = 6


class Fractions:
    """The short, bare numbers that have a fraction. The first distinct ones of each length are kept."""

    def __init__(self) -> None:
        self.all_bare = True  # none has a sign, a unit, an exponent, a thousands mark or many digits
        self.longest_whole = 0
        self._kept: dict[int, Vector] = defaultdict(partial(np.zeros, 0, np.int64))
        self._seen: Counter[int] = Counter()

    def add(self, numbers: Numbers) -> None:
        layout, (whole, fraction) = numbers.layout, numbers.places
        is_short = 0 < len(whole) <= _LONGEST_WHOLE and len(fraction) <= _LONGEST_FRACTION
        if layout.negative or layout.unit or layout.exponent or not is_short or whole[-1] - whole[0] >= len(whole):
            self.all_bare = False
        length = len(fraction)
        self.longest_whole = max(self.longest_whole, len(whole))
        if self.all_bare and length and self._seen[length] < _MAX_SEEN and len(self._kept[length]) < _MAX_KEPT:
            self._seen[length] += len(numbers.cells)
            self._kept[length] = np.union1d(self._kept[length], numbers.cells.integer(whole + fraction))

    @property
    def lengths(self) -> list[int]:
        return sorted(length for length, kept in self._kept.items() if len(kept))

    def merging(self, mark: str) -> tuple[str, str] | None:
        """Two spellings of one number, such as 250.1 and 250.10."""
        for short in self.lengths:
            for long in (length for length in self.lengths if length > short):
                if len(both := np.intersect1d(self._kept[short] * 10 ** (long - short), self._kept[long])):
                    whole, fraction = divmod(int(both[0]), 10**long)
                    written = f"{whole}{mark}{fraction:0{long}}"
                    return written[: short - long], written
        return None

    @property
    def could_be_pairs(self) -> bool:
        """Whether each could be two small whole numbers, as 1,10 could and 1,05 or 1,0 could not."""
        second_is_whole = ((self._kept[length] % 10**length >= 10 ** (length - 1)).all() for length in self.lengths)
        return self.longest_whole <= 3 and all(second_is_whole)

    @property
    def is_ragged(self) -> bool:
        """Whether some end in a zero that shorter ones do without, as no program would write them."""
        return any((self._kept[length] % 10 == 0).any() for length in self.lengths[1:])


class Clocks:
    """Counts of the times that have no date."""

    def __init__(self) -> None:
        self.count = self.with_meridiem = self.unpadded = self.before_dawn = self.past_noon = 0

    def add(self, layout: DatetimeLayout, cells: Cells) -> None:
        hours = cells.integer(layout.hour)
        self.count += len(cells)
        self.with_meridiem += len(cells) * (layout.meridiem is not None)
        self.unpadded += len(cells) * (len(layout.hour) == 1)
        self.before_dawn += int((hours < _DAWN).sum())
        self.past_noon += int((hours > 12).sum())
