"""Finds, among the headers that loaded files have kept out of a table's fields, those that could fill a free one."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from event_pipeline.convert.profiler import profile_file, with_derived
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.suggestions import Suggester
from event_pipeline.core.read.archived_files import open_archived
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.matching.columns import ColumnMatch
from event_pipeline.plans.mapping import Entry
from event_pipeline.plans.plan import PlannedColumn
from event_pipeline.plans.state import StoredMapping, TableState

# Approving fills the rows of every loaded file, so a mere guess is not offered.
_WORTH_SUGGESTING = 0.5


@dataclass
class Backfill:
    """`table` is as it will be. Its `new` fields have no values yet, and the `retired` columns are gone from it."""

    pipeline: Pipeline
    table: TableState
    new: Collection[str]
    retired: Collection[str]
    chosen: dict[str, str | None]  # what a reviewer has said, by header key
    shown: dict[str, PlannedColumn] = field(default_factory=dict)  # each loose header, by key
    moves: dict[tuple[str, str], dict[str, str]] = field(default_factory=dict)  # by partner and layout, then key

    def consider(self, stored: StoredMapping, sample: FileRecord) -> None:
        entries = stored.mapping.entries
        loose = [entry for entry in entries if entry.other or entry.column in self.retired]
        free = [name for name in self.table.fields if name not in stored.mapping.columns]
        if not (loose and free and (self.new or not all(entry.other for entry in loose))):
            return
        moves: dict[str, str] = {}
        for entry in (entry for entry in loose if entry.key in self.chosen):
            if (column := self.chosen[entry.key]) in free and column not in moves.values():
                moves[entry.key] = str(column)
        free = [name for name in free if name not in moves.values()]
        for entry, match in self._matches(stored, sample, loose, free):
            said = self.shown.get(entry.key)
            if entry.key in self.chosen:
                target = moves.get(entry.key)
                match = match.replace(decision="map" if target else "other", target=target, evidence=("As reviewed.",))
            elif not match.target or (said and said.target not in (None, match.target)):
                match = match.replace(decision="other", target=None)
            else:
                moves[entry.key] = match.target
            if not (said and said.target) or match.decision == "ask":
                kind = str(self.table.types.get(match.target or "", ""))
                self.shown[entry.key] = match.replace(type=kind)
        self.moves[stored.partner, stored.layout] = moves

    def _matches(
        self, stored: StoredMapping, sample: FileRecord, loose: list[Entry], free: list[str]
    ) -> list[tuple[Entry, PlannedColumn]]:
        assert sample.read_spec
        file_format = sample.read_spec.file_format
        profile = profile_file(open_archived(self.pipeline, sample, file_format), sample.uri, file_format.edition)
        profile = with_derived(profile, stored.mapping.derived)
        suggester = Suggester(self.pipeline, self.table, stored.partner, stored.layout, profile)
        open_entries = [entry for entry in loose if entry.key not in self.chosen]
        sources = []
        for entry in open_entries:
            source = suggester.source_of(profile.of(entry.source))
            # A header that has been kept out of the old fields stays out of them.
            barred = set(free) - set(self.new) if entry.other else set()
            sources.append(replace(source, cannot_fill=source.cannot_fill | barred))
        targets = [target for target in self.table.targets() if target.name in free]
        found = self.pipeline.matcher.match(sources, targets).columns if sources and targets else ()
        found = tuple(match for match in found if match.confidence >= _WORTH_SUGGESTING)
        by_source = {match.source: match for match in found if match.target in self.new or not _is_other(match, loose)}

        def planned(entry: Entry) -> PlannedColumn:
            unmatched = ColumnMatch(source=entry.source, decision="other", target=None, confidence=0)
            return PlannedColumn(
                **dict(by_source.get(entry.source, unmatched)), samples=profile.of(entry.source).examples
            )

        return [(entry, planned(entry)) for entry in loose]


def _is_other(match: ColumnMatch, loose: list[Entry]) -> bool:
    return any(entry.other and entry.source == match.source for entry in loose)
