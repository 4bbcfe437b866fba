"""How far a compressed file may expand."""

import sys

from event_pipeline.errors import UnreadableFile
from event_pipeline.schema.formats import Limits

_ALWAYS_ALLOWED = 32 * 2**20  # a small file of repeated rows compresses as well as a bomb does


class PastLimit(UnreadableFile):
    """Refuses the whole file, where another fault would fail one member."""


class Allowance:
    """Counts the bytes that come out of a file of `size` bytes. `ceiling` names the limit on their total."""

    def __init__(self, size: int, limits: Limits, ceiling: str | None, always: int = _ALWAYS_ALLOWED) -> None:
        self._ratio, self._ceiling = limits.expansion_ratio, ceiling
        self._most: int = getattr(limits, ceiling) if ceiling else sys.maxsize
        self._allowed = min(self._most, max(size * self._ratio, always))
        self.spent = 0

    def check(self, count: int) -> None:
        if self.spent + count <= self._allowed:
            return
        if self._allowed == self._most:
            raise PastLimit(f"it expands to more than {self._most:,} bytes. Split it, or raise limits.{self._ceiling}.")
        raise PastLimit(
            f"it expands to more than {self._ratio:,} times its size. "
            "Check where it came from, or raise limits.expansion_ratio."
        )

    def spend(self, count: int) -> None:
        self.check(count)
        self.spent += count
