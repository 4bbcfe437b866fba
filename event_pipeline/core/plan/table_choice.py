"""Chooses a profiled file's table."""

import re
from functools import cache
from pathlib import PurePosixPath
from typing import Any, Protocol

from event_pipeline import plugins
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.advice.advisor import Adviser
from event_pipeline.core.plan.advice.checks import free_name
from event_pipeline.core.plan.suggestions import Suggester
from event_pipeline.ledger import files, lessons, plans, registry
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.matching.columns import SourceColumn
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.plan import Suggestion
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.plans.state import TableState
from event_pipeline.schema.names import column_name

DEFAULT_NAMESPACE = "feeds"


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
        self._routes: dict[tuple[str | None, str, str], tuple[TableState, Suggestion]] = {}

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

    def route(self, file: FileRecord, layout: str, profile: FileProfile) -> tuple[TableState, Suggestion]:
        table = self.settled_table(file, layout)
        key = (table.name if table else None, file.partner, layout)
        if key not in self._routes:
            self._routes[key] = self._as_pending(file, layout, table) or self._afresh(file, layout, profile, table)
        return self._routes[key]

    def _afresh(
        self, file: FileRecord, layout: str, profile: FileProfile, settled: TableState | None
    ) -> tuple[TableState, Suggestion]:
        known = known_layout(self._pipeline, file)
        if settled and known and not settled.mapping_for(file.partner, layout):
            return settled, known.suggestion(settled)
        table, suggestion = (
            (settled, self._suggest(settled, file, layout, profile)) if settled else self._best(file, layout, profile)
        )
        llm = self._pipeline.llm
        if not llm or table.mapping_for(file.partner, layout):
            return table, suggestion
        adviser = Adviser(self._pipeline, llm, table, file, layout, profile)
        suggestion, proposed = adviser.advise(suggestion)
        is_unnamed = not (settled or table.version or table.intent)
        if is_unnamed and (name := free_name(proposed, self._spoken_for())):
            table = self.state(f"{DEFAULT_NAMESPACE}.{name}")
        return table, suggestion

    def _spoken_for(self) -> set[str]:
        """The names in the default namespace that a table, an intent or a setting has."""
        settings = self._pipeline.settings
        with self._pipeline.ledger.read() as db:
            names = {*registry.current_versions(db), *self._pipeline.intents(), *settings.tables}
        return _in_default_namespace(names | {feed.table for feed in settings.feeds if feed.table})

    def _as_pending(
        self, file: FileRecord, layout: str, table: TableState | None
    ) -> tuple[TableState, Suggestion] | None:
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

    def _best(self, file: FileRecord, layout: str, profile: FileProfile) -> tuple[TableState, Suggestion]:
        with self._pipeline.ledger.read() as db:
            existing = registry.current_versions(db)
        tried = [(self.state(name), self._suggest(self.state(name), file, layout, profile)) for name in existing]
        if related := [(table, suggestion) for table, suggestion in tried if suggestion.match.related]:
            return max(related, key=lambda found: found[1].match.share + found[1].match.coverage)
        unused = [intent for name, intent in self._pipeline.intents().items() if name not in existing]
        sources = [SourceColumn(header, profile.of(header).sketch) for header in profile.headers]
        intent = self._pipeline.matcher.choose_intent(sources, unused, self._share) if unused else None
        table = self.state(intent.table if intent else _name_for(file, set(existing)))
        return table, self._suggest(table, file, layout, profile)

    def _suggest(self, table: TableState, file: FileRecord, layout: str, profile: FileProfile) -> Suggestion:
        return Suggester(self._pipeline, table, file.partner, layout, profile).suggest()


def _name_for(file: FileRecord, existing: set[str]) -> str:
    """From the file's name, without its numbers and dates."""
    stem = PurePosixPath(file.member or file.origin).name.partition(".")[0]
    stem = f"{stem} {file.sheet}" if file.sheet and file.parent_id else stem
    words = " ".join(re.findall(r"[^\W\d_]+", stem)) or file.partner
    return f"{DEFAULT_NAMESPACE}.{column_name(words, _in_default_namespace(existing))}"


def _in_default_namespace(tables: set[str]) -> set[str]:
    return {name.partition(".")[2] for name in tables if name.startswith(f"{DEFAULT_NAMESPACE}.")}
