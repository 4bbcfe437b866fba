"""Which plans files wait on, and which of those are out of date. Nothing here reads a whole record or plan."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

import sqlalchemy as sa

from event_pipeline.ledger import lessons, registry
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.ledger.tables import files


class Wait(NamedTuple):
    """The held files that one batch has on one plan."""

    plan_id: str
    batch: str
    table_name: str
    partner: str
    layout: str
    version: int
    is_unrouted: bool
    planned_at: datetime | None  # the earliest
    first_file: int


Planned = TypeVar("Planned", FileRecord, Wait)

_IS_HELD = files.c.state == State.HELD
_IS_UNROUTED = (files.c.version == sa.literal_column("0")) & files.c.named_table.is_(None) & files.c.edits.is_(None)
_SHARED = (*(files.c[name] for name in Wait._fields[:6]), _IS_UNROUTED)
_WAITS = (
    sa.select(*_SHARED, sa.func.min(files.c.planned_at), sa.func.min(files.c.id))
    .where(_IS_HELD, files.c.plan_id.is_not(None))
    .group_by(*_SHARED)
    .order_by(sa.func.min(files.c.id))
)


def find(db: sa.Connection) -> list[Wait]:
    """The longest wait first."""
    return list(map(Wait._make, db.execute(_WAITS)))


def plan_ids(found: Sequence[Wait]) -> list[str]:
    return list(dict.fromkeys(wait.plan_id for wait in found))


def outdated_plans(db: sa.Connection) -> set[str]:
    """Those that something in the ledger has overtaken. An edited intent does not count."""
    return {wait.plan_id for wait in outdated(db, find(db), intents={})}


def held_files(db: sa.Connection) -> set[int]:
    return set(db.scalars(sa.select(files.c.id).where(_IS_HELD)))


def tables(db: sa.Connection) -> set[str | None]:
    return set(db.scalars(sa.select(files.c.table_name).where(_IS_HELD).distinct()))


def plans_of_arrivals(db: sa.Connection, file_ids: Collection[int]) -> list[str]:
    """Those on which these files or their parts wait, in order of arrival."""
    arrival = sa.func.coalesce(files.c.parent_id, files.c.id)
    query = sa.select(arrival, files.c.id, files.c.plan_id).where(_IS_HELD, files.c.plan_id.is_not(None))
    rows = db.execute(query.order_by(arrival, files.c.id))
    return list(dict.fromkeys(plan_id for whole, own, plan_id in rows if whole in file_ids or own in file_ids))


def outdated(db: sa.Connection, planned: Sequence[Planned], intents: Mapping[str, datetime]) -> list[Planned]:
    """Those whose table has moved on, or that wait on a plan from before a decision or intent that bears on it."""
    if not planned:
        return []
    versions, last_change = registry.current_versions(db), registry.last_change(db)
    learnt = lessons.latest(db, intents) if any(map(_is_held, planned)) else None
    first_loads = registry.first_loads(db) if any(map(_is_reviewed, planned)) else {}

    def had_nothing_to_compare(each: Planned) -> bool:
        """The table had no values yet, so its own were not checked for drift."""
        first = first_loads.get(each.table_name or "")
        return bool(first and each.planned_at and each.planned_at < first and _is_reviewed(each))

    def may_match_now(each: Planned) -> bool:
        """It would get a table of its own, and another has changed."""
        return bool(each.is_unrouted and last_change and each.planned_at and each.planned_at < last_change)

    return [
        each
        for each in planned
        if each.version != versions.get(each.table_name or "", 0)
        or had_nothing_to_compare(each)
        or (learnt and _is_held(each) and (learnt.are_news_to(each) or may_match_now(each)))
    ]


def _is_held(each: FileRecord | Wait) -> bool:
    return isinstance(each, Wait) or each.state is State.HELD


def _is_reviewed(each: FileRecord | Wait) -> bool:
    return isinstance(each, Wait) or each.state is State.HELD or bool(each.decision_id)
