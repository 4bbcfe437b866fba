"""When a decision or an intent last taught something that a waiting plan should take in."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

import sqlalchemy as sa

from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.ledger.tables import UtcDateTime, decisions, plans
from event_pipeline.plans.outline import OutlinedMapping
from event_pipeline.plans.state import StoredMapping

# An approval teaches once it is applied. Edits that led to a further plan teach at once.
_TAUGHT_AT = sa.type_coerce(
    sa.case((decisions.c.verdict == "edited", decisions.c.decided_at), else_=plans.c.applied_at), UtcDateTime
)
_TAUGHT = (
    sa.select(plans.c.table_name, plans.c.partner, sa.func.max(_TAUGHT_AT))
    .join_from(decisions, plans, decisions.c.resolved_id == plans.c.id)
    .where(decisions.c.verdict != "rejected", _TAUGHT_AT.is_not(None))
    .group_by(plans.c.table_name, plans.c.partner)
)


class Learner(Protocol):
    """A planned file, or several that wait together."""

    @property
    def table_name(self) -> str | None: ...
    @property
    def partner(self) -> str: ...
    @property
    def planned_at(self) -> datetime | None: ...
    @property
    def is_unrouted(self) -> bool: ...


@dataclass(frozen=True)
class Lessons:
    """Matches hold for a table, whoever sent them. Answers hold for a partner, whatever the table."""

    by_table: dict[str, datetime]
    by_partner: dict[str, datetime]
    by_intent: Mapping[str, datetime]  # when each table's was saved

    def are_news_to(self, file: Learner) -> bool:
        taught = (self.by_table.get(file.table_name or ""), self.by_partner.get(file.partner))
        is_taught = any(when and file.planned_at and file.planned_at < when for when in taught)
        return is_taught or has_newer_intent(file, self.by_intent)


def has_newer_intent(file: Learner, saved_at: Mapping[str, datetime]) -> bool:
    """A file that would get a table of its own may suit any intent."""
    times = saved_at.values() if file.is_unrouted else [saved_at.get(file.table_name or "")]
    return any(when and file.planned_at and file.planned_at < when for when in times)


def latest(db: sa.Connection, intents: Mapping[str, datetime]) -> Lessons:
    found = sorted(db.execute(_TAUGHT).all(), key=lambda row: row[2])
    return Lessons({table: at for table, _, at in found}, {partner: at for _, partner, at in found}, intents)


def edited_mappings(db: sa.Connection, since: datetime | None) -> list[tuple[str, StoredMapping]]:
    """With their tables, those of the plans that edits have led to, as if they had been stored then."""
    query = sa.select(plans.c.id, plans.c.table_name, plans.c.partner, plans.c.body, decisions.c.decided_at)
    query = query.join_from(decisions, plans, decisions.c.resolved_id == plans.c.id)
    rows = db.execute(query.where(decisions.c.verdict == "edited", decisions.c.decided_at > since)) if since else ()
    read = ((row, OutlinedMapping.model_validate_json(row.body)) for row in rows)
    return [
        (row.table_name, StoredMapping(row.partner, plan.layout, plan.version, row.id, plan.mapping, row.decided_at))
        for row, plan in read
    ]


def last_teacher(db: sa.Connection, file: FileRecord) -> int | None:
    """The latest decision to have taught the file's table or partner something since the file was planned."""
    query = sa.select(decisions.c.id).join(plans, decisions.c.resolved_id == plans.c.id)
    is_related = (plans.c.table_name == file.table_name) | (plans.c.partner == file.partner)
    query = query.where(decisions.c.verdict != "rejected", is_related, file.planned_at < _TAUGHT_AT)
    return db.scalar(query.order_by(_TAUGHT_AT.desc(), decisions.c.id).limit(1)) if file.planned_at else None
