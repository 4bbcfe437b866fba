"""Compares each of some bags of weighted keys with each of some others, at the cost of the keys that they share."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import count

import numpy as np

from event_pipeline.matching.embedding import Matrix

Bag = Mapping[str, float]


class _Entries:
    """The keys of all the bags as numbers, one bag after another."""

    def __init__(self, bags: Iterable[Bag], numbers: Mapping[str, int]) -> None:
        keys, weights, sizes = array("i"), array("d"), array("i")
        for bag in bags:
            keys.extend(map(numbers.__getitem__, bag))
            weights.extend(bag.values())
            sizes.append(len(bag))
        self.keys, self.weights, self.sizes = np.asarray(keys), np.asarray(weights), np.asarray(sizes)
        self.bags = np.repeat(np.arange(len(sizes), dtype=np.int32), self.sizes)


class Bags:
    """Mine are the rows, and theirs the columns."""

    def __init__(self, mine: Iterable[Bag], theirs: Iterable[Bag], combine: np.ufunc = np.minimum) -> None:
        numbers = defaultdict[str, int](count().__next__)
        here, there = _Entries(mine, numbers), _Entries(theirs, numbers)
        self.my_sizes, self.their_sizes, self._combine = here.sizes, there.sizes, combine
        by_key = np.argsort(there.keys, kind="stable")
        self._holders, self._their_weights = there.bags[by_key], there.weights[by_key]
        self._key_starts = np.searchsorted(there.keys[by_key], np.arange(len(numbers) + 1))
        is_shared = np.diff(self._key_starts)[here.keys] > 0
        self._my_keys, self._my_weights = here.keys[is_shared], here.weights[is_shared]
        self._row_starts = np.searchsorted(here.bags[is_shared], np.arange(len(here.sizes) + 1)).tolist()
        self._only_counts = bool((here.weights == 1).all() and (there.weights == 1).all())

    def shared(self, rows: slice) -> Matrix:
        """For each pair, the sum over their common keys of the two weights combined."""
        found = np.zeros((rows.stop - rows.start, len(self.their_sizes)))
        for place, row in enumerate(range(rows.start, rows.stop)):
            if (first := self._row_starts[row]) < (last := self._row_starts[row + 1]):
                found[place] = self._shared_with(slice(first, last))
        return found

    def overlap(self, rows: slice) -> Matrix:
        """From 0 for no common key to 1 for the same keys."""
        return 2 * self.shared(rows) / np.maximum(np.add.outer(self.my_sizes[rows], self.their_sizes), 1)

    def _shared_with(self, entries: slice) -> Matrix:
        keys = self._my_keys[entries]
        starts, stops = self._key_starts[keys], self._key_starts[keys + 1]
        spans = list(map(slice, starts.tolist(), stops.tolist()))
        holders, weights = np.concatenate([self._holders[span] for span in spans]), None
        if not self._only_counts:
            theirs = np.concatenate([self._their_weights[span] for span in spans])
            weights = self._combine(self._my_weights[entries].repeat(stops - starts), theirs)
        return np.asarray(np.bincount(holders, weights, len(self.their_sizes)))


def bag_of(keys: Iterable[str]) -> Bag:
    return dict.fromkeys(keys, 1.0)
