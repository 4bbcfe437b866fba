"""Matches a file's headers to a table's columns, or to an intent's fields."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from event_pipeline.matching.columns import ColumnMatch, Match, SourceColumn, TargetColumn
from event_pipeline.matching.comparison import Comparison
from event_pipeline.matching.defaults import DEFAULT_MODEL
from event_pipeline.matching.embedding import Embedder, ModelUnavailable
from event_pipeline.matching.features import sides_of
from event_pipeline.matching.intent import Intent, IntentField
from event_pipeline.matching.names import read, spelling
from event_pipeline.matching.recognition import matched, recognise
from event_pipeline.matching.scorer import Weights, shipped_weights
from event_pipeline.matching.traits import FAMILIES, Traits
from event_pipeline.schema.sketch import Sketch


class Matcher:
    def __init__(self, model: str | None = DEFAULT_MODEL, weights: Weights | None = None) -> None:
        self._model, self._weights = model, weights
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
    ) -> Match:
        """`settled` gives the columns that this partner's headers have already been approved to fill."""
        headers, columns = sides_of(sources, targets)
        weights = self._weights or shipped_weights()
        found, allowed = recognise(sources, targets, headers, columns, settled, weights)
        recognised = set(found)
        compared = cache(lambda: Comparison(headers, columns, self.embedder))
        if allowed.any():
            for choice, confidence, verdict in compared().suggestions(weights.of(self.embedder), allowed):
                found[choice.row] = matched(sources[choice.row], targets[choice.column], verdict, confidence)

        fewer = max(1, min(len(sources), len(targets)))
        share = len(found) / fewer
        related = bool(found) and share >= belongs_share
        notes: tuple[str, ...] = ()
        recognised.update(row for row, match in found.items() if match.decision == "map")
        if related and len(recognised) / fewer < belongs_share:
            places = {target.name: column for column, target in enumerate(targets)}
            pairs = [(row, places[str(match.target)]) for row, match in found.items()]
            related = compared().same_subject(weights.of(self.embedder), pairs)
            notes = () if related else ("Some columns look alike, but the file seems to be about something else.",)
        if compared.cache_info().currsize:
            notes += self._notes
        unmatched = ("No column is close enough in name and values.",)
        matches = tuple(
            found.get(row)
            or ColumnMatch(source=s.header, decision="new", target=None, confidence=0, evidence=unmatched)
            for row, s in enumerate(sources)
        )
        coverage = len(found) / max(1, len(targets))
        return Match(columns=matches, related=related, share=share, coverage=coverage, notes=notes)

    def name_fields(
        self, sources: Sequence[SourceColumn], intent: Intent, taken: Collection[str] = ()
    ) -> dict[str, IntentField]:
        """The headers that surely mean one of the intent's fields. Any doubt leaves a header its own name."""
        fields = [field for field in intent.fields if field.name not in taken]
        headers, columns = sides_of(sources, [_as_column(field) for field in fields])
        named, reworded = [], []
        for source, header in zip(sources, headers, strict=True):
            for field, column in zip(fields, columns, strict=True):
                if spelling(source.header) == spelling(field.name):
                    named.append((source.header, field))
                elif (
                    _suits(source, header.traits, field)
                    and read(header.naming, column.naming, header.traits.family).verdict == "same"
                ):
                    reworded.append((source.header, field))
        sure = _unrivalled(named)
        return sure | _unrivalled([(h, field) for h, field in reworded if h not in sure and field not in sure.values()])

    def choose_intent(
        self, sources: Sequence[SourceColumn], intents: Sequence[Intent], belongs_share: float = 0.6
    ) -> Intent | None:
        """The intent that a file with no table is about, if any."""
        traits = [side.traits for side in sides_of(sources, [])[0]]
        best, best_share = None, 0.0
        for intent in intents:
            typed = [
                SourceColumn(s.header, s.sketch, frozenset(f.name for f in intent.fields if not _suits(s, values, f)))
                for s, values in zip(sources, traits, strict=True)
            ]
            match = self.match(typed, [_as_column(field) for field in intent.fields], belongs_share)
            if match.related and match.share > best_share:
                best, best_share = intent, match.share
        return best


def matcher_for(model: str | None, home: Path) -> Matcher:
    """A folder in the home goes before a hub model of its name."""
    return Matcher(str(home / model) if model and (home / model).is_dir() else model)


def _as_column(field: IntentField) -> TargetColumn:
    return TargetColumn(field.name, Sketch(), field.description, also_called=field.also_called, is_not=field.is_not)


def _suits(source: SourceColumn, traits: Traits, field: IntentField) -> bool:
    """Whether the values are of the field's declared type."""
    if field.type is None or traits.family is None:
        return True
    if field.type.kind == "text":
        return traits.family == "text" or source.sketch.kind == "text"
    if field.type.kind in ("timestamp", "timestamptz") and source.sketch.kind == "date":
        return False
    return traits.family == FAMILIES.get(field.type.kind)


def _unrivalled(claims: Sequence[tuple[str, IntentField]]) -> dict[str, IntentField]:
    headers, fields = Counter(header for header, _ in claims), Counter(field.name for _, field in claims)
    return {header: field for header, field in claims if headers[header] == fields[field.name] == 1}
