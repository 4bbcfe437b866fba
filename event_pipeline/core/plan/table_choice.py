"""Chooses a profiled file's table."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import PurePosixPath
from typing import Any, Protocol

from event_pipeline import plugins
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.advice.advisor import Adviser
from event_pipeline.core.plan.advice.checks import free_name
from event_pipeline.core.plan.advice.consultation import Arrival, Consultation
from event_pipeline.core.plan.advice.table_pick import MAX_TABLES, NO_TABLE, pick_table
from event_pipeline.core.plan.suggestions import Suggester
from event_pipeline.core.read.archived_files import open_as_told
from event_pipeline.ledger import files, lessons, plans, registry
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.matching.columns import SourceColumn
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.plan import Suggestion
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.plans.state import TableState
from event_pipeline.privacy.rows import are_plainly_headers
from event_pipeline.privacy.unsure_headers import HEADER_QUESTION
from event_pipeline.schema.names import column_name

DEFAULT_NAMESPACE = "feeds"

Route = tuple[TableState, Suggestion]


class KnownLayout(Protocol):
    """A layout whose meaning an integration knows, so that it is neither matched nor checked for drift."""

    table: str

    def suggestion(self, table: TableState) -> Suggestion: ...

    def edits(self, table: TableState) -> Edits:
        """They go before a reviewer's own."""


def known_layout(pipeline: Pipeline, file: FileRecord) -> KnownLayout | None:
    return next(filter(None, (each.known_layout(pipeline, file) for each in plugins.every())), None)


class Router:
    """For one pass of planning. A layout is matched once, so all its files get the same plan."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._share = pipeline.settings.matching.belongs_share
        self._table_of_layout = cache(self._read_table_of_layout)
        self._states: dict[str, TableState] = {}
        self._routes: dict[tuple[str | None, str, str], Route] = {}

    def state(self, table: str) -> TableState:
        if table not in self._states:
            self._states[table] = self._pipeline.table_state(table)
        return self._states[table]

    def settled_table(self, file: FileRecord, layout: str) -> TableState | None:
        """The table that is named for the file, or that its layout is known to fill."""
        known = known_layout(self._pipeline, file)
        was_in = file.table_name if file.earlier else None
        name = (file.edits and file.edits.table) or was_in or (known and known.table) or file.named_table
        name = name or self._table_of_layout(file.partner, layout)
        return self.state(name) if name else None

    def _read_table_of_layout(self, partner: str, layout: str) -> str | None:
        with self._pipeline.ledger.read() as db:
            return registry.table_of_layout(db, partner, layout)

    def route(self, file: FileRecord, layout: str, profile: FileProfile) -> Route:
        table = self.settled_table(file, layout)
        key = (table.name if table else None, file.partner, layout)
        if key not in self._routes:
            self._routes[key] = self._as_pending(file, layout, table) or self._afresh(file, layout, profile, table)
        return self._routes[key]

    def _afresh(self, file: FileRecord, layout: str, profile: FileProfile, settled: TableState | None) -> Route:
        known = known_layout(self._pipeline, file)
        if settled and known and not settled.mapping_for(file.partner, layout):
            return settled, known.suggestion(settled)
        names = [settled.name] if settled else self._existing()
        tried = [self._tried(name, file, layout, profile) for name in names]
        table, suggestion = tried[0] if settled else _best(tried) or self._as_new(file, layout, profile)
        llm = self._pipeline.llm
        if not llm or table.mapping_for(file.partner, layout):
            return table, suggestion
        consultation = Consultation(self._pipeline, llm, self._arrival(file, layout, profile))
        pick = None
        if not (settled or self._surely_belongs(table, suggestion)):
            pick = pick_table(consultation, self._candidates(table, tried))
        if pick and pick != table.name:
            other, local = tried[names.index(pick)] if pick in names else self._tried(pick, file, layout, profile)
            advised = Adviser(consultation, other, local).advise()
            if advised.seems_to_belong:
                return other, consultation.accounted(advised.suggestion)
        elif pick == NO_TABLE and (table.version or table.intent):
            table, suggestion = self._tried(_name_for(file, self._spoken_for()), file, layout, profile)
        advised = Adviser(consultation, table, suggestion).advise()
        is_unnamed = not (settled or table.version or table.intent)
        if is_unnamed and (name := free_name(advised.table_name, _in_default_namespace(self._spoken_for()))):
            table = self.state(f"{DEFAULT_NAMESPACE}.{name}")
        return table, consultation.accounted(advised.suggestion)

    def _arrival(self, file: FileRecord, layout: str, profile: FileProfile) -> Arrival:
        # The profile's reader has been told which line to assume, and has no ambiguity left.
        asked = [each for each in open_as_told(self._pipeline, file, {}).questions if each.kind == HEADER_QUESTION]
        in_doubt = any(not each.answer or not are_plainly_headers(profile.headers) for each in asked)
        return Arrival(file.partner, layout, profile, in_doubt, is_edited=bool(file.edits))

    def _surely_belongs(self, table: TableState, suggestion: Suggestion) -> bool:
        columns = suggestion.match.columns
        sure = sum(column.decision == "map" and column.target is not None for column in columns)
        return sure > 0 and sure >= self._share * min(len(columns), len(table.types))

    def _candidates(self, chosen: TableState, tried: Sequence[Route]) -> list[TableState]:
        """The matcher's own choice, the other tables by their fit, and then the intents that have no table yet."""
        ranked = [table.name for table, _ in sorted(tried, key=_fit, reverse=True)]
        names = [*[chosen.name] * bool(chosen.version or chosen.intent), *ranked, *self._pipeline.intents()]
        return list(map(self.state, list(dict.fromkeys(names))[:MAX_TABLES]))

    def _existing(self) -> list[str]:
        with self._pipeline.ledger.read() as db:
            return list(registry.current_versions(db))

    def _spoken_for(self) -> set[str]:
        """The names that a table, an intent or a setting has."""
        settings = self._pipeline.settings
        named = {feed.table for feed in settings.feeds if feed.table}
        return {*self._existing(), *self._pipeline.intents(), *settings.tables, *named}

    def _as_pending(self, file: FileRecord, layout: str, table: TableState | None) -> Route | None:
        """The route of a plan that already waits for this layout, if nothing has been learnt or changed since."""
        if table and table.mapping_for(file.partner, layout):
            return None
        with self._pipeline.ledger.read() as db:
            alike: dict[str, Any] = {"partner": file.partner, "layout": layout, "named_table": file.named_table}
            learnt = lessons.latest(db, self._pipeline.intents_saved_at())
            # A plan that another file's edits led to may keep a suggestion from before what has been learnt since.
            current = (
                other.plan_id
                for other in files.find(db, state=State.HELD, **alike)
                if not learnt.are_news_to(other) and (other.id == file.id or not other.edits)
            )
            waiting = [plans.get(db, plan_id) for plan_id in dict.fromkeys(current) if plan_id]
            last_change = registry.last_change(db)
        for stored in waiting:
            plan = stored.plan
            is_current = self.state(plan.table).version == plan.version
            is_same_choice = plan.table == table.name if table else not last_change or last_change < stored.created_at
            if plan.suggestion and is_current and is_same_choice:
                return self.state(plan.table), plan.suggestion
        return None

    def _as_new(self, file: FileRecord, layout: str, profile: FileProfile) -> Route:
        existing = set(self._existing())
        unused = [intent for name, intent in self._pipeline.intents().items() if name not in existing]
        sources = [SourceColumn(header, profile.of(header).sketch) for header in profile.headers]
        intent = self._pipeline.matcher.choose_intent(sources, unused, self._share) if unused else None
        return self._tried(intent.table if intent else _name_for(file, existing), file, layout, profile)

    def _tried(self, name: str, file: FileRecord, layout: str, profile: FileProfile) -> Route:
        table = self.state(name)
        return table, Suggester(self._pipeline, table, file.partner, layout, profile).suggest()


def _best(tried: Sequence[Route]) -> Route | None:
    return max((route for route in tried if route[1].match.related), key=_fit, default=None)


def _fit(route: Route) -> float:
    return route[1].match.share + route[1].match.coverage


def _name_for(file: FileRecord, existing: set[str]) -> str:
    """From the file's name, without its numbers and dates."""
    stem = PurePosixPath(file.member or file.origin).name.partition(".")[0]
    stem = f"{stem} {file.sheet}" if file.sheet and file.parent_id else stem
    words = " ".join(re.findall(r"[^\W\d_]+", stem)) or file.partner
    return f"{DEFAULT_NAMESPACE}.{column_name(words, _in_default_namespace(existing))}"


def _in_default_namespace(tables: set[str]) -> set[str]:
    return {name.partition(".")[2] for name in tables if name.startswith(f"{DEFAULT_NAMESPACE}.")}
