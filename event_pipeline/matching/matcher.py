"""Matches a file's headers to a table's columns, or to an intent's fields."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from event_pipeline.matching.columns import Match, SourceColumn, TargetColumn
from event_pipeline.matching.comparison import Comparison
from event_pipeline.matching.defaults import DEFAULT_MODEL
from event_pipeline.matching.embedding import Embedder, ModelUnavailable
from event_pipeline.matching.intent import Intent, IntentField
from event_pipeline.matching.judgement import Judgement
from event_pipeline.matching.lexicon import lexicon_for
from event_pipeline.matching.names import spelling
from event_pipeline.matching.recognition import recognise
from event_pipeline.matching.scorer import shipped_weights
from event_pipeline.matching.sides import Side, sides_of
from event_pipeline.matching.traits import FAMILIES, traits_of
from event_pipeline.matching.usage import usage_of
from event_pipeline.matching.verdicts import SURE_WITHOUT_VALUES, Verdicts
from event_pipeline.schema.sketch import Sketch
from event_pipeline.schema.types import Kind

SURE_OF_A_NAME = 0.9  # a new column merges no values, and its name is in a plan that needs approval


class Matcher:
    def __init__(self, model: str | None = DEFAULT_MODEL, home: Path | None = None) -> None:
        self._model, self._home = model, home
        self._notes: tuple[str, ...] = ()

    @cached_property
    def embedder(self) -> Embedder | None:
        """Loaded on first need. A failure is not tried again."""
        try:
            return None if self._model is None else Embedder(self._model)
        except ModelUnavailable as error:
            self._notes = (
                f'The embedding model "{self._model}" could not be loaded ({error}). Matching went on without it, '
                "so it may ask more. Check the network, or name another model or a folder in the settings.",
            )
            return None

    def match(
        self,
        sources: Sequence[SourceColumn],
        targets: Sequence[TargetColumn],
        belongs_share: float = 0.6,
        settled: Mapping[str, str] = {},
        purpose: str = "",
        sure_without_values: float = SURE_WITHOUT_VALUES,
    ) -> Match:
        """`settled` gives the columns that this partner's headers have already been approved to fill.

        `purpose` says what the table is about.
        """
        sides = self.sides(sources, targets)
        weights = shipped_weights()
        recognised = recognise(sources, targets, *sides, settled)
        if recognised.is_complete:
            return Verdicts(sources, targets, sides, recognised, weights).match(belongs_share)
        comparison = Comparison(sources, targets, sides, purpose, usage_of(lexicon_for(self._home)), self.embedder)
        judgement = Judgement(comparison, recognised, weights.of(self.embedder))
        verdicts = Verdicts(sources, targets, sides, recognised, weights, judgement, sure_without_values)
        match = verdicts.match(belongs_share)
        return match.replace(notes=match.notes + self._notes)

    def sides(self, sources: Sequence[SourceColumn], targets: Sequence[TargetColumn]) -> tuple[list[Side], list[Side]]:
        return sides_of(sources, targets, lambda: lexicon_for(self._home).common_words)

    def name_fields(
        self, sources: Sequence[SourceColumn], intent: Intent, taken: Collection[str] = ()
    ) -> dict[str, IntentField]:
        """The headers that surely mean one of the intent's fields. Any doubt leaves a header its own name."""
        fields = {field.name: field for field in intent.fields if field.name not in taken}
        match = self._match_fields(sources, list(fields.values()), intent.subject)
        return {
            each.source: fields[each.target]
            for each in match.columns
            if each.target and (each.decision == "map" or spelling(each.source) == spelling(each.target))
        }

    def choose_intent(
        self, sources: Sequence[SourceColumn], intents: Sequence[Intent], belongs_share: float = 0.6
    ) -> Intent | None:
        """The intent that a file with no table is about, if any."""
        tried = ((self._match_fields(sources, each.fields, each.subject, belongs_share), each) for each in intents)
        related = [(match.share, intent) for match, intent in tried if match.related]
        return max(related, key=lambda found: found[0])[1] if related else None

    def _match_fields(
        self, sources: Sequence[SourceColumn], fields: Sequence[IntentField], purpose: str, belongs_share: float = 0.6
    ) -> Match:
        kinds = {field.name: field.type.kind for field in fields if field.type}
        distinct_kinds = frozenset(kinds.values())
        misfits = cache(lambda unsuited: {name: 1 for name, kind in kinds.items() if kind in unsuited})
        typed = [
            replace(source, misfits=misfits(frozenset(kind for kind in distinct_kinds if not _suits(source, kind))))
            for source in sources
        ]
        return self.match(typed, list(map(_as_column, fields)), belongs_share, {}, purpose, SURE_OF_A_NAME)


def matcher_for(model: str | None, home: Path) -> Matcher:
    """A folder in the home goes before a hub model of its name."""
    return Matcher(str(home / model) if model and (home / model).is_dir() else model, home=home)


def _as_column(field: IntentField) -> TargetColumn:
    sketch = Sketch(kind=field.type.kind) if field.type else Sketch()
    return TargetColumn(
        field.name, sketch, field.meaning, also_called=field.also_called, is_not=field.is_not, unit=field.unit or ""
    )


def _suits(source: SourceColumn, kind: Kind) -> bool:
    """Whether the values are of a field's declared type."""
    if not source.sketch.values:
        return True
    if kind == "text":
        return source.sketch.kind == "text"
    if kind in ("timestamp", "timestamptz") and source.sketch.kind == "date":
        return False
    return traits_of(source.sketch).family == FAMILIES.get(kind)
