"""Headers and columns, made ready to be compared."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from event_pipeline.matching.columns import SourceColumn, TargetColumn
from event_pipeline.matching.names import Naming, name_of
from event_pipeline.matching.traits import Traits, traits_of
from event_pipeline.matching.words import tokens

MAX_DELIVERIES = 8
MAX_EXCLUDED = 60


@dataclass(frozen=True)
class Side:
    naming: Naming
    traits: Traits
    deliveries: tuple[Traits, ...]  # at least one: a column's values partner by partner, or else all of them


def sides_of(
    sources: Sequence[SourceColumn], targets: Sequence[TargetColumn], common_words: Collection[str]
) -> tuple[list[Side], list[Side]]:
    names = [*(source.header for source in sources), *(name for t in targets for name in (t.name, *t.aliases))]
    # A word that stands among others in one name may be run together with others in another.
    known = {*common_words, *(word for words in map(tokens, names) if words[1:] for word in words if len(word) > 2)}
    headers = [Side(name_of(s.header, known), traits := traits_of(s.sketch), (traits,)) for s in sources]
    return headers, [_column(target, known) for target in targets]


def _column(target: TargetColumn, known: Collection[str]) -> Side:
    excluded = (*target.passed_over, *target.refused, *target.is_not)[-MAX_EXCLUDED:]
    naming = name_of(target.name, known, (*target.aliases, *target.also_called), target.description, excluded)
    traits = traits_of(target.sketch)
    deliveries = tuple(traits_of(sketch) for sketch in target.deliveries[-MAX_DELIVERIES:] if sketch.values)
    return Side(naming, traits, deliveries or (traits,))
