"""The values of some objects, a key at a time, at a cost that follows the values which are there."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from event_pipeline.values.sparse import spread

_LOOKUPS_PER_VISIT = 8  # a look for a key runs in C, and a visit to a value in Python


class Keyed:
    """`width` is how many keys will be asked for."""

    def __init__(self, objects: Sequence[dict[str, Any]], width: int) -> None:
        self._objects = objects
        self._is_sparse = sum(map(len, objects)) * _LOOKUPS_PER_VISIT < len(objects) * width
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, one in enumerate(objects if self._is_sparse else ()):
            for key in one:
                self._positions[key].append(position)

    def values(self, key: str) -> list[Any]:
        """An object that lacks the key gives None, or is passed over."""
        if self._is_sparse:
            return [self._objects[position][key] for position in self._positions[key]]
        return list(map(dict.get, self._objects, repeat(key)))

    def array(self, key: str, make: Callable[[list[Any], str], pa.Array], place: str) -> pa.Array:
        """With a cell for each object."""
        cells = make(self.values(key), place)
        if self._is_sparse:
            return spread(cells, np.array(self._positions[key], np.int64), len(self._objects))
        return cells
