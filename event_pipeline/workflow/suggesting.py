"""Matches a profiled file's headers to one table's columns."""

from collections import Counter
from collections.abc import Mapping as Lookup
from collections.abc import Sequence

from event_pipeline.matching.columns import ColumnMatch, Match, SourceColumn
from event_pipeline.planning.mapping import Entry
from event_pipeline.planning.plan import Suggestion
from event_pipeline.planning.profiles import FileProfile
from event_pipeline.planning.state import TableState
from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.names import header_key
from event_pipeline.schema.sketch import Sketch
from event_pipeline.schema.types import ColumnType
from event_pipeline.values.fitting import fit
from event_pipeline.values.profile import ColumnProfile
from event_pipeline.workflow.pipeline import Pipeline


class Suggester:
    def __init__(self, pipeline: Pipeline, table: TableState, partner: str, layout: str, profile: FileProfile) -> None:
        self._pipeline, self._table, self._partner, self._profile = pipeline, table, partner, profile
        self._is_known = table.mapping_for(partner, layout) is not None
        self._earlier = _still_usable(table.entries_of(partner, layout), profile.headers)

    def suggest(self) -> Suggestion:
        """What the partner's headers meant before stands. The matcher is asked about the rest."""
        profile, earlier = self._profile, self._earlier
        used = {header_key(header) for entry in earlier for header in entry.headers}
        fresh = [header for header in profile.headers if header_key(header) not in used]
        paths = {header: profile.paths_into(header) for header in fresh if self._table.version}
        match = self._match([*fresh, *(label for found in paths.values() for label in found)])
        found = {header_key(column.source): column for column in match.columns}
        found |= {entry.key: _as_before(entry, self._partner) for entry in earlier}
        derived = {entry.source: entry.derived for entry in earlier if entry.derived}
        spread = [entry.source for entry in earlier if entry.spread]

        for header, into in paths.items():
            is_whole = found[header_key(header)].decision != "new"
            used_paths = {
                k: path for k, path in into.items() if not is_whole and found[header_key(k)].decision != "new"
            }
            for label in into.keys() - used_paths.keys():
                del found[header_key(label)]
            derived |= used_paths
            if used_paths and profile.of(header).type.kind == "struct":
                spread.append(header)
        columns = self._named_by_intent(list(found.values()), spread)
        return Suggestion(match=match.but(columns=tuple(columns)), derived=derived, spread=tuple(spread))

    def _match(self, labels: Sequence[str]) -> Match:
        table = self._table
        if self._is_known or not table.version:
            unmatched = (ColumnMatch(source=label, decision="new", target=None, confidence=1) for label in labels)
            return Match(columns=tuple(unmatched), related=True, share=1, coverage=1)
        settled = {entry.source: entry.column for entry in self._earlier if entry.column}
        sources = [SourceColumn(source, table.sketches.get(column, Sketch())) for source, column in settled.items()]
        sources += [self._source(self._profile.of(label)) for label in labels]
        share = self._pipeline.settings.matching.belongs_share
        return self._pipeline.matcher.match(sources, table.targets(), share, settled)

    def _named_by_intent(self, columns: list[ColumnMatch], spread: list[str]) -> list[ColumnMatch]:
        table = self._table
        new = [column.source for column in columns if column.decision == "new" and column.source not in spread]
        if not table.intent or not new:
            return columns
        sources = [SourceColumn(source, self._profile.of(source).sketch) for source in new]
        fields = self._pipeline.matcher.name_fields(sources, table.intent, table.types)
        return [
            column.but(target=field.name, evidence=(*column.evidence, f"Named after the intent's field {field.name}."))
            if (field := fields.get(column.source))
            else column
            for column in columns
        ]

    def _source(self, column: ColumnProfile) -> SourceColumn:
        types = self._table.types
        unfit = {wanted for wanted in set(types.values()) if not self._can_fill(column, wanted)}
        cannot_fill = {name for name, wanted in types.items() if wanted in unfit} - self._table.unfilled
        return SourceColumn(column.header, column.sketch, frozenset(cannot_fill))

    def _can_fill(self, column: ColumnProfile, wanted: ColumnType) -> bool:
        if column.filled and column.type.is_nested != wanted.is_nested and wanted.kind != "list":
            return False
        found = fit(column, wanted, ValueFormat())
        quarantine = self._pipeline.settings.quarantine
        too_many = 2 * found.strays > column.filled or quarantine.is_exceeded(found.strays, column.rows)
        return not too_many and (found.type.kind == "text") == (wanted.kind == "text")


def _as_before(entry: Entry, partner: str) -> ColumnMatch:
    why = f"{'Approved' if entry.column or entry.spread else 'Skipped'} for {partner} before."
    return ColumnMatch(source=entry.source, decision="map", target=entry.column, confidence=1, evidence=(why,))


def _still_usable(entries: Lookup[str, Entry], headers: Sequence[str]) -> list[Entry]:
    """The entries that this file has the headers for, unless two of them would now fill one column."""
    present = set(map(header_key, headers))
    earlier = [entry for entry in entries.values() if present.issuperset(map(header_key, entry.headers))]
    uses = Counter(entry.column for entry in earlier)
    contested = {header_key(h) for entry in earlier if entry.column and uses[entry.column] > 1 for h in entry.headers}
    return [entry for entry in earlier if contested.isdisjoint(map(header_key, entry.headers))]
