"""Whether a file belongs to a table."""

from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto

from event_pipeline.matching.columns import TargetColumn
from event_pipeline.matching.judgement import Judgement
from event_pipeline.matching.recognition import Pair

LIKELY, PLAIN = 0.5, 0.9  # chances that the subject is the same


class Belonging(Enum):
    BELONGS = auto()
    TOO_FEW_MATCHES = auto()
    ONLY_LOOKS_ALIKE = auto()


def belonging(
    confidences: Mapping[Pair, float],
    named: Collection[Pair],
    targets: Sequence[TargetColumn],
    needed: float,
    judgement: Judgement | None,
) -> Belonging:
    """`named` are the pairs whose names agree, and `needed` is how many pairs the settings ask for."""
    if not confidences:
        return Belonging.TOO_FEW_MATCHES
    if len(named) >= needed:
        return Belonging.BELONGS
    chance = judgement.chance_of_belonging(confidences) if judgement else 1
    if len(confidences) >= needed or _fill_all_required(confidences, targets):
        return Belonging.BELONGS if chance >= LIKELY else Belonging.ONLY_LOOKS_ALIKE
    # Where the subject is plainly the same, pairs too doubtful to suggest count as well.
    is_enough = judgement and chance >= PLAIN and len(confidences) + judgement.doubtful_pairs >= needed
    return Belonging.BELONGS if is_enough else Belonging.TOO_FEW_MATCHES


def _fill_all_required(pairs: Collection[Pair], targets: Sequence[TargetColumn]) -> bool:
    """A declared table says itself which fields make a row, and a file may lack all the others."""
    required = {column for column, target in enumerate(targets) if target.required}
    return len(required) > 1 and required <= {column for _, column in pairs}
