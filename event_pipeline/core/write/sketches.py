"""Brings each partner's column sketches up to date with the rows of one commit."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from collections.abc import Mapping as Lookup

from event_pipeline.core.write.stager import Staged
from event_pipeline.plans.state import TableState
from event_pipeline.schema.sketch import Sketch, blend
from event_pipeline.values.spelling import sketch_of

SKETCHED_FILES = 8


class Sketches:
    def __init__(self, table: TableState) -> None:
        self._stored = table.partner_sketches
        self._redone: set[str] = set()
        self._samples: dict[str, list[dict[str, Sketch]]] = defaultdict(list)
        self._filled: dict[str, Counter[str]] = defaultdict(Counter)
        self._row_counts: Counter[str] = Counter()

    def add(self, staged: Staged) -> None:
        partner = staged.file.partner
        self._filled[partner].update(staged.conversion.filled)
        self._row_counts[partner] += staged.file.rows_loaded
        sampled = {name for sample in self._samples[partner] for name in sample}
        if len(self._samples[partner]) < SKETCHED_FILES or staged.sample.keys() - sampled:
            self._samples[partner].append({name: sketch_of(values) for name, values in staged.sample.items()})

    def keep_only(self, of: Collection[tuple[str, str]], fates: Lookup[str, str | None]) -> None:
        """Drop all but these (partner, column) sketches, since the others' rows are rebuilt or gone."""
        self._redone = {partner for partner, _ in self._stored}
        self._stored = {
            (partner, new_name): sketch
            for (partner, name), sketch in self._stored.items()
            if (new_name := fates.get(name)) and (partner, new_name) in of
        }

    def changed(self) -> dict[str, dict[str, Sketch]]:
        """By partner, then column."""
        result: dict[str, dict[str, Sketch]] = {}
        for partner in self._redone | self._filled.keys():
            result[partner] = {name: sketch for (owner, name), sketch in self._stored.items() if owner == partner}
            for name, count in self._filled.get(partner, Counter()).items():
                parts = [sample[name] for sample in self._samples[partner] if name in sample]
                fresh = blend(parts).replace(rows=self._row_counts[partner], filled=count)
                result[partner][name] = blend([_faded(result[partner].get(name, Sketch()), fresh), fresh])
        return result


def _faded(old: Sketch, fresh: Sketch) -> Sketch:
    """History never swamps the latest files, so that a change which was accepted stops looking like drift."""
    rows = min(old.rows, max(4 * fresh.rows, 100))
    return old.replace(rows=rows, filled=math.ceil(old.filled * rows / old.rows)) if old.rows else old
