"""Picks, without reading any, the few of a partner's files whose rows a new one may repeat."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection

import numpy as np

from event_pipeline.convert.compare.row_sampler import SAMPLED_ROWS, Probe
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.row_samples import RowSample

# These bound the cost of a load, whatever the size of the table.
MAX_FILES = 2000
_LATEST_FILES, _LARGEST_FILES, _MAX_UNSAMPLED = 8, 4, 3
_SMALL_ROWS, _MAX_SIZE_RATIO = 200_000, 1000
_MAX_REREAD_ROWS = 1_000_000
_ENOUGH_HITS = 5


class Candidates:
    """The samples of one partner's latest files in one table, with those of the commit under way."""

    def __init__(self, samples: dict[int, RowSample], record_of: Callable[[int], FileRecord]) -> None:
        self._samples, self._record_of = samples, record_of
        stored = [np.frombuffer(sample.hashes, np.uint64) for sample in samples.values()]
        hashes = np.concatenate([np.empty(0, np.uint64), *stored])
        order = np.argsort(hashes)
        self._hashes, self._owners = hashes[order], np.repeat(list(samples), list(map(len, stored)))[order]
        self._added: dict[int, list[int]] = defaultdict(list)
        self._latest = list(samples)[-_LATEST_FILES:]
        self._largest = sorted(samples, key=lambda file_id: samples[file_id].rows)[-_LARGEST_FILES:]

    def add(self, file_id: int, sample: RowSample) -> None:
        self._samples[file_id] = sample
        for row_hash in np.frombuffer(sample.hashes, np.uint64).tolist():
            self._added[row_hash].append(file_id)
        self._latest = [*self._latest, file_id][-_LATEST_FILES:]
        self._largest = sorted({*self._largest, file_id}, key=self.rows_of)[-_LARGEST_FILES:]

    def before(self, file_id: int) -> list[int]:
        return [other for other in self._samples if other < file_id]

    def rows_of(self, file_id: int) -> int:
        return self._samples[file_id].rows

    def likely(self, file: FileRecord, probe: Probe, apart_from: Collection[int]) -> list[int]:
        """The likeliest first. After those that samples point to come a few of which they can tell nothing."""
        hits = self._hits(probe)

        def promise(file_id: int) -> tuple[bool, float, int]:
            return file_id in self._latest, round(8 * hits[file_id] / len(self._samples[file_id].hashes), 1), file_id

        others = dict.fromkeys([*reversed(self._latest), *self._largest])
        unsampled = [other for other in others if other not in hits and other not in apart_from]
        unsampled = [other for other in unsampled if self._may_hide_repeats(other, file, probe)]
        return [*sorted(hits.keys() - set(apart_from), key=promise, reverse=True), *unsampled[:_MAX_UNSAMPLED]]

    def possible(self, file: FileRecord, probe: Probe, apart_from: Collection[int]) -> list[int]:
        """Once an overlap is certain, it is worth reading the files that were sampled with other read specs too."""
        basis = probe.sample.basis
        unlike = [other for other, sample in self._samples.items() if sample.basis != basis and other not in apart_from]
        reached = [other for other in reversed(unlike) if self._samples[other].rows and self._meet(other, file, probe)]
        return list(dict.fromkeys([*self.likely(file, probe, apart_from), *reached]))

    def in_span(self, key: str, probe: Probe) -> list[int]:
        """Those that have values of this header between the new file's least and greatest."""
        kind, least, greatest = probe.sample.ranges.get(key, ("", 0, 0))
        spans = ((other, sample.ranges[key]) for other, sample in self._samples.items() if key in sample.ranges)
        return [other for other, span in spans if span[0] == kind and span[1] <= greatest and least <= span[2]]

    def _hits(self, probe: Probe) -> Counter[int]:
        starts, ends = (self._hashes.searchsorted(probe.hashes, side) for side in ("left", "right"))
        hits: Counter[int] = Counter()
        for place in np.flatnonzero(starts < ends):
            hits.update(self._owners[starts[place] : ends[place]].tolist())
        for row_hash in self._added.keys() & probe.hashes.tolist() if self._added else ():
            hits.update(self._added[row_hash][-MAX_FILES:])
        return hits

    def _may_hide_repeats(self, other: int, file: FileRecord, probe: Probe) -> bool:
        old, new = self._samples[other], probe.sample
        if not old.rows or old.rows > max(_SMALL_ROWS, _MAX_SIZE_RATIO * new.rows):
            return False
        is_unlike = old.basis != new.basis and other in self._latest
        # A sample of a much larger file misses a small one that it holds, and a large file's probe a few rows.
        is_thin = old.rows > 2 * SAMPLED_ROWS and SAMPLED_ROWS * new.rows < _ENOUGH_HITS * old.rows
        is_missed = probe.share < 1 and new.rows <= _MAX_REREAD_ROWS and old.rows * probe.share < _ENOUGH_HITS
        return (is_unlike or is_thin or is_missed) and self._meet(other, file, probe)

    def _meet(self, other: int, file: FileRecord, probe: Probe) -> bool:
        """False where their dates or numbers lie apart in some column."""
        old = _by_column(self._record_of(other), self._samples[other])
        for column, (kind, least, greatest) in _by_column(file, probe.sample).items():
            if column in old and old[column][0] == kind and (old[column][2] < least or greatest < old[column][1]):
                return False
        return True


def _by_column(file: FileRecord, sample: RowSample) -> dict[str, tuple[str, int, int]]:
    entries = file.read_spec.mapping.entries if file.read_spec else ()
    return {entry.column: sample.ranges[entry.key] for entry in entries if entry.column and entry.key in sample.ranges}
