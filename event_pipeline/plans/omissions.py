"""Lines of a file that stay out of the table, because another row stands for them."""

import base64
import zlib

import numpy as np
from numpy.typing import NDArray

from event_pipeline.frozen import Frozen

Lines = NDArray[np.int64]


class Omission(Frozen):
    by: int  # the file that has the same rows, or that replaced their period
    packed: str
    is_changed: bool = False  # that file lacks some of these rows, or has other values in them
    # The key of a header under which these lines repeat a unique value. They are quarantined, and `by` is 0.
    unique: str = ""

    @classmethod
    def of_repeats(cls, key: str, lines: Lines) -> "Omission":
        return cls.of(0, lines).replace(unique=key)

    @classmethod
    def of(cls, by: int, lines: Lines, is_changed: bool = False) -> "Omission":
        """Lines mostly come in runs, so the gaps between them take next to no room."""
        gaps = np.diff(np.unique(lines), prepend=0).astype("<u4")
        return cls(by=by, packed=base64.b64encode(zlib.compress(gaps.tobytes())).decode(), is_changed=is_changed)

    @property
    def lines(self) -> Lines:
        return np.frombuffer(zlib.decompress(base64.b64decode(self.packed)), "<u4").cumsum(dtype=np.int64)


class Period(Frozen):
    """The first and last value of a header of dates or times, in microseconds."""

    key: str
    first: int
    last: int


def lines_of(omissions: tuple[Omission, ...]) -> Lines:
    """Rising."""
    return np.sort(np.concatenate([np.empty(0, np.int64), *(omission.lines for omission in omissions)]))
