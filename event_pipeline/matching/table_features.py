"""What a table's types, rules and earlier partners say of each pair of a header and a column."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from event_pipeline.matching.bags import Bags, bag_of
from event_pipeline.matching.columns import SourceColumn, TargetColumn
from event_pipeline.matching.matrices import Features
from event_pipeline.matching.names import spelling
from event_pipeline.matching.sides import Side

MANY_NAMES = 5


class TableFeatures:
    def __init__(
        self,
        sources: Sequence[SourceColumn],
        targets: Sequence[TargetColumn],
        headers: Sequence[Side],
        columns: Sequence[Side],
    ) -> None:
        self._sources, self._names = sources, [target.name for target in targets]
        self._mine, theirs = (np.array([side.traits.family or "" for side in sides]) for sides in (headers, columns))
        only_typed = np.array([not side.traits.count for side in columns])
        self._theirs, self._has_family, self._is_text = theirs, only_typed & (theirs != ""), only_typed & (theirs == "")
        spellings = [spelling(source.header) for source in sources]
        in_file = set(spellings)
        passed_over = (bag_of(in_file.intersection(map(spelling, target.passed_over))) for target in targets)
        self._passed_over = Bags(({key: 1.0} for key in spellings), passed_over)
        of_columns = {
            "required": [float(target.required) for target in targets],
            "usually_filled": [_how_usual(target) for target in targets],
            "is_described": [float(bool(side.naming.described)) for side in columns],
            "other_names": [np.log(min(MANY_NAMES, len(side.naming.written))) for side in columns],
        }
        self._of_columns = {name: np.array(values, dtype=np.float32) for name, values in of_columns.items()}

    def of(self, rows: slice) -> Features:
        mine = self._mine[rows]
        misfit = np.zeros((len(mine), len(self._names)), dtype=np.float32)
        for place, source in enumerate(self._sources[rows]):
            if source.misfits:
                misfit[place] = list(map(source.misfits.get, self._names, repeat(0.0)))
        return {
            "misfit": misfit,
            "of_declared_type": 1.0 * (np.equal.outer(mine, self._theirs) & self._has_family),
            "date_for_text": 1.0 * np.outer(mine == "datetime", self._is_text),
            "passed_over": self._passed_over.shared(rows),
        } | {name: np.broadcast_to(values, misfit.shape) for name, values in self._of_columns.items()}


def _how_usual(target: TargetColumn) -> float:
    """From -1 for a column that no partner fills to 1 for one that all do. One partner shows nothing."""
    return (2 * len(target.deliveries) - target.partners) / (target.partners + 2) * (target.partners > 1)
