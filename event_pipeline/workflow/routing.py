"""Chooses a profiled file's table, and matches its headers to that table's columns."""

import re
from collections import Counter
from pathlib import PurePosixPath

from event_pipeline.ledger import plans, registry
from event_pipeline.ledger.files import FileRecord
from event_pipeline.matching.columns import ColumnMatch, Match, SourceColumn
from event_pipeline.planning.building import FileProfile
from event_pipeline.planning.mapping import Entry
from event_pipeline.planning.state import TableState
from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.names import column_name, header_key
from event_pipeline.schema.types import ColumnType
from event_pipeline.values.fitting import fit
from event_pipeline.values.profile import ColumnProfile
from event_pipeline.workflow.pipeline import Pipeline

DEFAULT_NAMESPACE = "feeds"


class Router:
    """For one pass of planning. A layout is matched once, so all its files get the same plan."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._share = pipeline.settings.matching.belongs_share
        self._states: dict[str, TableState] = {}
        self._routes: dict[tuple[str | None, str, str], tuple[TableState, Match]] = {}

    def state(self, table: str) -> TableState:
        if table not in self._states:
            self._states[table] = self._pipeline.table_state(table)
        return self._states[table]

    def settled_table(self, file: FileRecord, layout: str) -> TableState | None:
        """The table that is named for the file, or that its layout is known to fill."""
        name = (file.edits and file.edits.table) or file.named_table
        if not name:
            with self._pipeline.ledger.read() as db:
                name = registry.table_of_layout(db, file.partner, layout)
        return self.state(name) if name else None

    def route(self, file: FileRecord, layout: str, profile: FileProfile) -> tuple[TableState, Match]:
        table = self.settled_table(file, layout)
        key = (table.name if table else None, file.partner, layout)
        if key not in self._routes:
            self._routes[key] = self._as_pending(file, layout, table) or (
                (table, self._match(table, file, layout, profile)) if table else self._best(file, layout, profile)
            )
        return self._routes[key]

    def _as_pending(self, file: FileRecord, layout: str, table: TableState | None) -> tuple[TableState, Match] | None:
        """The route of a plan that already waits for this layout, if no table has moved since."""
        if table and table.mapping_for(file.partner, layout):
            return None
        with self._pipeline.ledger.read() as db:
            waiting = plans.pending(db, partner=file.partner, layout=layout, named_table=file.named_table)
            last_change = registry.last_change(db)
        for stored in waiting:
            plan = stored.plan
            is_current = self.state(plan.table).version == plan.version
            is_same_choice = plan.table == table.name if table else not last_change or last_change < stored.created_at
            if plan.match and is_current and is_same_choice:
                return self.state(plan.table), plan.match
        return None

    def _best(self, file: FileRecord, layout: str, profile: FileProfile) -> tuple[TableState, Match]:
        with self._pipeline.ledger.read() as db:
            existing = registry.current_versions(db)
        tried = [(self.state(name), self._match(self.state(name), file, layout, profile)) for name in existing]
        if related := [(table, match) for table, match in tried if match.related]:
            return max(related, key=lambda found: found[1].share + found[1].coverage)
        unused = [intent for name, intent in self._pipeline.intents().items() if name not in existing]
        sources = [SourceColumn(column.header, column.sketch) for column in profile.columns]
        intent = self._pipeline.matcher.choose_intent(sources, unused, self._share) if unused else None
        table = self.state(intent.table if intent else _name_for(file, set(existing)))
        return table, self._match(table, file, layout, profile)

    def _match(self, table: TableState, file: FileRecord, layout: str, profile: FileProfile) -> Match:
        earlier = _still_usable(table, file.partner, layout, profile)
        skipped = {header for header, entry in earlier.items() if entry.column is None}
        settled = {header: entry.column for header, entry in earlier.items() if entry.column}
        sources = [self._source(column, table) for column in profile.columns if column.header not in skipped]
        if table.mapping_for(file.partner, layout):
            match = Match(columns=(), related=True, share=1, coverage=1)
        elif table.version:
            match = self._pipeline.matcher.match(sources, table.targets(), self._share, settled)
        else:
            unmatched = (ColumnMatch(source=s.header, decision="new", target=None, confidence=1) for s in sources)
            match = Match(columns=tuple(unmatched), related=True, share=1, coverage=1)
        found = {column.source: column for column in self._named_by_intent(match, sources, table)}
        for header, entry in earlier.items():
            why = f"{'Approved' if entry.column else 'Skipped'} for {file.partner} before."
            found[header] = ColumnMatch(
                source=header, decision="map", target=entry.column, confidence=1, evidence=(why,)
            )
        return match.but(columns=tuple(found[column.header] for column in profile.columns))

    def _named_by_intent(self, match: Match, sources: list[SourceColumn], table: TableState) -> list[ColumnMatch]:
        new = {column.source for column in match.columns if column.decision == "new"}
        if not table.intent or not new:
            return list(match.columns)
        fields = self._pipeline.matcher.name_fields([s for s in sources if s.header in new], table.intent, table.types)
        return [
            column.but(target=field.name, evidence=(*column.evidence, f"Named after the intent's field {field.name}."))
            if (field := fields.get(column.source))
            else column
            for column in match.columns
        ]

    def _source(self, column: ColumnProfile, table: TableState) -> SourceColumn:
        unfit = {wanted for wanted in set(table.types.values()) if not self._can_fill(column, wanted)}
        cannot_fill = {name for name, wanted in table.types.items() if wanted in unfit} - table.unfilled
        return SourceColumn(column.header, column.sketch, frozenset(cannot_fill))

    def _can_fill(self, column: ColumnProfile, wanted: ColumnType) -> bool:
        if column.filled and column.type.is_nested != wanted.is_nested:
            return False
        found = fit(column, wanted, ValueFormat())
        too_many = 2 * found.strays > column.filled or self._pipeline.settings.quarantine.is_exceeded(
            found.strays, column.rows
        )
        return not too_many and (found.type.kind == "text") == (wanted.kind == "text")


def _still_usable(table: TableState, partner: str, layout: str, profile: FileProfile) -> dict[str, Entry]:
    """What the partner's headers meant before, unless two of them would now fill one column."""
    entries = table.entries_of(partner, layout)
    earlier = {c.header: entries[header_key(c.header)] for c in profile.columns if header_key(c.header) in entries}
    uses = Counter(entry.column for entry in earlier.values())
    return {header: entry for header, entry in earlier.items() if entry.column is None or uses[entry.column] == 1}


def _name_for(file: FileRecord, existing: set[str]) -> str:
    """From the file's name, without its numbers and dates."""
    stem = PurePosixPath(file.member or file.origin).name.partition(".")[0]
    words = " ".join(re.findall(r"[^\W\d_]+", stem)) or file.partner
    taken = {name.partition(".")[2] for name in existing if name.startswith(f"{DEFAULT_NAMESPACE}.")}
    return f"{DEFAULT_NAMESPACE}.{column_name(words, taken)}"
