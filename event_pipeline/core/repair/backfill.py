"""Finds, among the headers that loaded files have kept out of a table's fields, those that could fill a free one."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal

from event_pipeline.convert.profiler import profile_file, with_derived
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.suggestions import Suggester
from event_pipeline.core.read.archived_files import open_archived
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.matching.columns import ColumnMatch
from event_pipeline.plans.derivations import NestedPath
from event_pipeline.plans.mapping import Entry
from event_pipeline.plans.plan import PlannedColumn
from event_pipeline.plans.profiles import FileProfile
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
    paths: dict[str, NestedPath] = field(default_factory=dict)  # into other headers that are nested, by label

    def consider(self, stored: StoredMapping, sample: FileRecord) -> None:
        entries = stored.mapping.entries
        retiring = {entry.key for entry in entries if entry.column in self.retired}
        loose = [entry for entry in entries if entry.key in retiring or not (entry.column or entry.spread)]
        free = [name for name in self.table.fields if name not in stored.mapping.columns]
        if not (loose and free and (self.new or retiring)):
            return
        profile = self._profile(stored, sample)
        inner = {
            label: path for entry in loose if entry.other for label, path in profile.paths_into(entry.source).items()
        }
        inner = {label: path for label, path in inner.items() if label not in stored.mapping.derived}
        loose += [Entry(source=label, column=None, derived=path, other=True) for label, path in inner.items()]
        self.paths |= inner
        moves: dict[str, str] = {}
        for entry in loose:
            if (column := self.chosen.get(entry.key)) in free and column not in moves.values():
                moves[entry.key] = str(column)
        open_entries = [entry for entry in loose if entry.key not in self.chosen]
        found = self._matches(stored, profile, open_entries, [name for name in free if name not in moves.values()])
        for entry in loose:
            said, match = self.shown.get(entry.key), found.get(entry.source)
            if match and match.target and not (said and said.target not in (None, match.target)):
                moves[entry.key] = match.target
            else:
                target, why = moves.get(entry.key), ("Chosen by the reviewer.",) * (entry.key in self.chosen)
                decision: Literal["map", "other"] = "map" if target or not entry.destination else "other"
                match = ColumnMatch(source=entry.source, decision=decision, target=target, confidence=1, evidence=why)
            if not (said and said.target) or match.decision == "ask":
                kind, samples = str(self.table.types.get(match.target or "", "")), profile.of(entry.source).examples
                self.shown[entry.key] = PlannedColumn(**dict(match), type=kind, samples=samples)
        self.moves[stored.partner, stored.layout] = moves

    def _profile(self, stored: StoredMapping, sample: FileRecord) -> FileProfile:
        assert sample.read_spec
        file_format = sample.read_spec.file_format
        profile = profile_file(open_archived(self.pipeline, sample, file_format), sample.uri, file_format.edition)
        return with_derived(profile, stored.mapping.derived)

    def _matches(
        self, stored: StoredMapping, profile: FileProfile, entries: list[Entry], free: list[str]
    ) -> dict[str, ColumnMatch]:
        suggester = Suggester(self.pipeline, self.table, stored.partner, stored.layout, profile)
        # A header that has been kept out of the old fields stays out of them.
        barred = {entry.source: set() if entry.column else set(free) - set(self.new) for entry in entries}
        sources = [suggester.source_of(profile.of(entry.source)) for entry in entries]
        sources = [
            replace(source, header=entry.source, barred=source.barred | barred[entry.source])
            for entry, source in zip(entries, sources, strict=True)
        ]
        targets = [target for target in self.table.targets() if target.name in free]
        found = self.pipeline.matcher.match(sources, targets).columns if sources and targets else ()
        skipped = {entry.source for entry in entries if not entry.destination}
        return {
            match.source: _once_skipped(match) if match.source in skipped else match
            for match in found
            if match.confidence >= _WORTH_SUGGESTING
        }


def _once_skipped(match: ColumnMatch) -> ColumnMatch:
    return match.replace(decision="ask", evidence=(*match.evidence, "It has been skipped until now."))
