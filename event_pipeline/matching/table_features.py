"""What a table's types, rules and earlier partners say of each pair of a header and a column."""

from collections.abc import Sequence

import numpy as np

from event_pipeline.matching.columns import SourceColumn, TargetColumn
from event_pipeline.matching.embedding import Matrix
from event_pipeline.matching.matrices import Features, shared
from event_pipeline.matching.names import spelling
from event_pipeline.matching.sides import Side

MANY_NAMES = 5


def table_features(
    sources: Sequence[SourceColumn], targets: Sequence[TargetColumn], headers: Sequence[Side], columns: Sequence[Side]
) -> Features:
    misfit = shared([source.misfits for source in sources], [{target.name: 1.0} for target in targets])
    mine, theirs = (np.array([side.traits.family or "" for side in sides]) for sides in (headers, columns))
    only_typed = np.array([not side.traits.count for side in columns])
    passed_over = [dict.fromkeys(map(spelling, target.passed_over), 1.0) for target in targets]

    def in_every_row(values: Sequence[float]) -> Matrix:
        return np.broadcast_to(np.array(values, dtype=np.float32), misfit.shape)

    return {
        "misfit": misfit,
        "of_declared_type": 1.0 * (np.equal.outer(mine, theirs) & only_typed & (theirs != "")),
        "date_for_text": 1.0 * np.outer(mine == "datetime", only_typed & (theirs == "")),
        "passed_over": shared([{spelling(source.header): 1.0} for source in sources], passed_over),
        "required": in_every_row([float(target.required) for target in targets]),
        "usually_filled": in_every_row([_how_usual(target) for target in targets]),
        "is_described": in_every_row([float(bool(side.naming.described)) for side in columns]),
        "other_names": in_every_row([np.log(min(MANY_NAMES, len(side.naming.written))) for side in columns]),
    }


def _how_usual(target: TargetColumn) -> float:
    """From -1 for a column that no partner fills to 1 for one that all do. One partner shows nothing."""
    return (2 * len(target.deliveries) - target.partners) / (target.partners + 2) * (target.partners > 1)
