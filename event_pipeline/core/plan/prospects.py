"""Tells, without reading a file or running the matcher, which outdated plans a decision may have left nothing to ask.

It only chooses what is planned first. The planner still decides what becomes of each file.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from weakref import WeakKeyDictionary

from rapidfuzz import fuzz, process

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.ledger import lessons, plans, registry
from event_pipeline.ledger.waits import Wait
from event_pipeline.matching.names import spelling
from event_pipeline.plans.column_types import PARTNER_KINDS
from event_pipeline.plans.derivations import Unpivot, unpivot_among
from event_pipeline.plans.outline import Outline, OutlinedColumn
from event_pipeline.plans.state import StoredMapping

_EVEN_CHANCE = 0.5  # of a plan that is held by no header

# Those of the plans that were outdated at the last look. A plan never changes.
_OUTLINES: WeakKeyDictionary[Pipeline, dict[str, Outline]] = WeakKeyDictionary()


class _Vocabulary:
    """When each header was first given a meaning: for all partners, or for one."""

    def __init__(self, mappings: Iterable[StoredMapping]) -> None:
        self.layouts: dict[tuple[str, str], datetime] = {}
        self.meanings: dict[tuple[str | None, str, str | None], datetime] = {}  # by partner, header and column
        self._unpivots: dict[tuple[str, Unpivot], datetime] = {}
        for stored in sorted(mappings, key=lambda stored: stored.made_at):
            self._learn(stored)
        self._latest = {(partner, header): at for (partner, header, _), at in self.meanings.items()}

    def _learn(self, stored: StoredMapping) -> None:
        partner, at = stored.partner, stored.made_at
        self.layouts[partner, stored.layout] = at
        for entry in stored.mapping.entries:
            for header in map(spelling, {entry.source, *entry.headers}):
                self.meanings.setdefault((partner, header, entry.column), at)
            for name in map(spelling, (entry.source, entry.column) if entry.column else ()):
                self.meanings.setdefault((None, name, entry.column), at)
        if unpivot := unpivot_among(stored.mapping.derived.values()):
            self._unpivots.setdefault((partner, unpivot), at)

    def learnt_at(self, partner: str, column: OutlinedColumn) -> datetime | None:
        """When there was last anything new to say of the header, or of the column that it was to get."""
        header = spelling(column.source)
        keys = [(partner, header), (None, header)]
        keys += [(None, spelling(column.target))] if column.decision == "new" and column.target else []
        times = [self._latest[key] for key in keys if key in self._latest]
        times += [at for (own, each), at in self._unpivots.items() if own == partner and each.matching([column.source])]
        return max(times, default=None)


class Prospects:
    """For one look at the outdated plans."""

    def __init__(self, pipeline: Pipeline, outdated: Sequence[Wait]) -> None:
        self._pipeline, self._ledger = pipeline, pipeline.ledger
        self._waits = {wait.plan_id: wait for wait in reversed(outdated)}
        earliest = min(filter(None, (wait.planned_at for wait in outdated)), default=None)
        kept = _OUTLINES.get(pipeline, {})
        with self._ledger.read() as db:
            self._tables = list(registry.current_versions(db))
            self._edited = lessons.edited_mappings(db, earliest)
            read = plans.outlines(db, self._waits.keys() - kept.keys())
        self._outlines = _OUTLINES[pipeline] = {each: kept[each] for each in self._waits if each in kept} | read
        self._state, self._vocabulary = cache(pipeline.table_state), cache(self._read_vocabulary)
        self._answers = cache(self._read_answers)

    def answered(self) -> list[str]:
        """The plans whose every header has a meaning by now, where that or an answer is news to them."""
        return [each for each in self._outlines if self._is_answered(self._waits[each], self._outlines[each])]

    def likeliest(self, since: datetime) -> list[str]:
        """Those whose tables have learnt a mapping `since`. The more their open headers are like it, the earlier."""
        taught = cache(lambda table: self._taught(table, since))
        scores = {}
        for plan_id, outline in self._outlines.items():
            wait = self._waits[plan_id]
            if (found := taught(_table_of(wait))) is not None:
                alike = (_likeness(column, *found) for column in self._unknown(wait, outline))
                scores[plan_id] = min(alike, default=_EVEN_CHANCE)
        # Among equals, each gets its turn.
        return sorted(scores, key=lambda each: (-scores[each], self._waits[each].planned_at or since))

    def _is_answered(self, wait: Wait, outline: Outline) -> bool:
        vocabulary = self._vocabulary(_table_of(wait))

        def is_news(at: datetime | None) -> bool:
            return bool(at and wait.planned_at and wait.planned_at < at)

        if is_news(vocabulary.layouts.get((wait.partner, wait.layout))):
            return True
        return not any(self._unknown(wait, outline)) and (
            any(is_news(vocabulary.learnt_at(wait.partner, column)) for column in outline.columns)
            or any(
                each.old != self._state(wait.table_name).types.get(each.name) for each in outline.changes if each.old
            )
            or any(
                (each.remember_as or each.kind) in self._answers(wait.partner)
                for each in outline.questions
                # The second is asked because the file contradicts the partner's answer.
                if each.answer is None and not (each.kind in PARTNER_KINDS and each.about_file)
            )
        )

    def _unknown(self, wait: Wait, outline: Outline) -> Iterator[OutlinedColumn]:
        vocabulary = self._vocabulary(_table_of(wait))
        unplaced = (column for column in outline.columns if column.decision in ("new", "ask"))
        return (column for column in unplaced if not vocabulary.learnt_at(wait.partner, column))

    def _taught(self, table: str | None, since: datetime) -> tuple[set[str], set[str]] | None:
        """The new headers with their columns' names, and those columns' values. None if no mapping is new."""
        vocabulary = self._vocabulary(table)
        if all(at < since for at in vocabulary.layouts.values()):
            return None
        new = [(header, column) for (_, header, column), at in vocabulary.meanings.items() if column and at >= since]
        columns = {column for _, column in new}
        sketches = (self._state(name).sketches for name in ([table] if table else self._tables))
        values = {value for own in sketches for name in columns & own.keys() for value in own[name].values}
        return {*(header for header, _ in new), *map(spelling, columns)}, values

    def _read_vocabulary(self, table: str | None) -> _Vocabulary:
        with self._ledger.read() as db:
            stored = [
                each for name in ([table] if table else self._tables) for each in registry.current_mappings(db, name)
            ]
        return _Vocabulary([*stored, *(each for name, each in self._edited if table in (None, name))])

    def _read_answers(self, partner: str) -> dict[str, str]:
        with self._ledger.read() as db:
            return registry.answers_of(db, partner)


def _table_of(wait: Wait) -> str | None:
    """None where any table may take the files."""
    return None if wait.is_unrouted else wait.table_name


def _likeness(column: OutlinedColumn, names: set[str], values: set[str]) -> float:
    own = map(spelling, filter(None, (column.source, column.target)))
    nearest = filter(None, (process.extractOne(name, names, scorer=fuzz.ratio) for name in own))
    shared = sum(sample in values for sample in column.samples) / max(len(column.samples), 1)
    by_name = max((score / 100 for _, score, _ in nearest), default=0.0)
    # Either may be enough for the matcher, and both are better.
    return max(by_name, shared) + min(by_name, shared) / 10
