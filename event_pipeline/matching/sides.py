"""Headers and columns, made ready to be compared."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from event_pipeline.matching.columns import SourceColumn, TargetColumn
from event_pipeline.matching.names import Naming, name_of
from event_pipeline.matching.traits import Traits, traits_of
from event_pipeline.matching.words import tokens

MAX_DELIVERIES = 8
MAX_EXCLUDED = 60


@dataclass(frozen=True)
class Side:
    read_name: Callable[[], Naming]
    traits: Traits
    deliveries: tuple[Traits, ...]  # at least one: a column's values partner by partner, or else all of them

    @cached_property
    def naming(self) -> Naming:
        """Read on first need: it takes the lexicon, which a file of known headers can do without."""
        return self.read_name()


def sides_of(
    sources: Sequence[SourceColumn], targets: Sequence[TargetColumn], common_words: Callable[[], Collection[str]]
) -> tuple[list[Side], list[Side]]:
    @cache
    def known() -> Collection[str]:
        names = {*(source.header for source in sources), *(name for t in targets for name in (t.name, *t.aliases))}
        # A word that stands among others in one name may be run together with others in another.
        return {*common_words(), *(word for words in map(tokens, names) if words[1:] for word in words if word[2:])}

    return [_header(source, known) for source in sources], [_column(target, known) for target in targets]


def _header(source: SourceColumn, known: Callable[[], Collection[str]]) -> Side:
    traits = traits_of(source.sketch)
    return Side(lambda: name_of(source.header, known()), traits, (traits,))


def _column(target: TargetColumn, known: Callable[[], Collection[str]]) -> Side:
    def read_name() -> Naming:
        excluded = (*target.passed_over, *target.refused, *target.is_not)[-MAX_EXCLUDED:]
        return name_of(target.name, known(), (*target.aliases, *target.also_called), target.description, excluded)

    traits = traits_of(target.sketch)
    deliveries = tuple(traits_of(sketch) for sketch in target.deliveries[-MAX_DELIVERIES:] if sketch.values)
    return Side(read_name, traits, deliveries or (traits,))
