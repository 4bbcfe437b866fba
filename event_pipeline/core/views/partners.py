"""The partners: how each stands, what of its waits, and when it was late."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from event_pipeline import plugins
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.views.tallies import TABLE, Tally, tallies
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import plans, repairs, tombstones, waits
from event_pipeline.ledger.database import Ledger, now
from event_pipeline.ledger.file_record import State
from event_pipeline.ledger.tables import files, mappings
from event_pipeline.plans.plan import Plan
from event_pipeline.plugins import Schedule

MAX_LAPSES = 30


@dataclass(frozen=True)
class Partner:
    name: str
    tables: dict[str, Tally]  # under "" are the files that got to no table
    schedule: Schedule | None
    at: datetime  # when this was read

    @property
    def is_late(self) -> bool:
        return self.schedule is not None and self.schedule.is_late(self.at)

    @property
    def first(self) -> datetime | None:
        return min((each.first for each in self.tables.values() if each.first), default=None)

    @property
    def last(self) -> datetime | None:
        return max((each.last for each in self.tables.values() if each.last), default=None)

    @property
    def files(self) -> int:
        return sum(each.files.total() for each in self.tables.values())

    @property
    def held(self) -> int:
        return sum(each.files["held"] for each in self.tables.values())

    @property
    def failed(self) -> int:
        return sum(each.files["failed"] for each in self.tables.values())

    @property
    def in_quarantine(self) -> int:
        return sum(each.in_quarantine for each in self.tables.values())

    @property
    def concerns(self) -> tuple[bool, ...]:
        """The most pressing first."""
        return self.is_late, self.held > 0, self.failed > 0, self.in_quarantine > 0


class WaitingPlan(NamedTuple):
    id: str
    plan: Plan
    held: Tally  # empty for a repair
    is_outdated: bool = False


class Lapse(NamedTuple):
    due: datetime
    ended: datetime


@dataclass(frozen=True)
class Lapses:
    count: int
    latest: list[Lapse]  # newest first


def list_partners(pipeline: Pipeline) -> list[Partner]:
    """Those that need attention come first. One that is only expected has no tables."""
    schedules, at = plugins.schedules(pipeline), now()
    with pipeline.ledger.read() as db:
        known = _tables_by_partner(db)
    found = [Partner(name, known.get(name, {}), schedules.get(name), at) for name in {*known, *schedules}]
    return sorted(found, key=lambda each: ([not concern for concern in each.concerns], each.name.casefold(), each.name))


def partner_named(pipeline: Pipeline, name: str) -> Partner:
    with pipeline.ledger.read() as db:
        tables = _tables_by_partner(db, name).get(name)
    if not tables:
        raise PipelineError(f'There is no partner "{name}". A partner has a page from its first file on.')
    return Partner(name, tables, plugins.schedules(pipeline).get(name), now())


def _tables_by_partner(db: sa.Connection, name: str | None = None) -> dict[str, dict[str, Tally]]:
    """A partner is gone from the moment that its erasure is approved."""
    gone = ["", *tombstones.being_forgotten(db)]

    def is_wanted(partner: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
        return partner.not_in(gone) if name is None else partner.not_in(gone) & (partner == name)

    # Mappings can be imported before any file comes.
    mapped = sa.select(mappings.c.partner, mappings.c.table_name).where(is_wanted(mappings.c.partner)).distinct()
    found = {tuple(row): Tally() for row in db.execute(mapped)}
    found |= tallies(db, [files.c.partner, TABLE], is_wanted(files.c.partner))
    by_partner: dict[str, dict[str, Tally]] = defaultdict(dict)
    for partner, table in sorted(found, key=lambda key: (not key[1], key)):
        by_partner[partner][table] = found[partner, table]
    return by_partner


def waiting_plans(ledger: Ledger, partner: str, limit: int) -> list[WaitingPlan]:
    """Those of its held files, the longest wait first, and then its repairs."""
    with ledger.read() as db:
        is_held = (files.c.partner == partner, files.c.state == State.HELD, files.c.plan_id.is_not(None))
        held = sorted((tally.first, key, tally) for (key,), tally in tallies(db, [files.c.plan_id], *is_held).items())
        outdated = waits.outdated_plans(db) if held else set()
        found = [WaitingPlan(key, plans.get(db, key).plan, tally, key in outdated) for _, key, tally in held[:limit]]
        for plan_id in repairs.at(db, "open"):
            plan = plans.get(db, plan_id).plan
            if partner in (plan.partner, plan.repair and plan.repair.request.get("partner")):
                found.append(WaitingPlan(plan_id, plan, Tally()))
    return found[:limit]


def lapses_of(ledger: Ledger, partner: Partner, start: datetime) -> Lapses:
    """The gaps between its arrivals that its present schedule would not allow, and that ended after `start`."""
    if partner.schedule is None:
        return Lapses(0, [])
    allowed, arrived = timedelta(hours=partner.schedule.hours), files.c.arrived_at
    before = sa.func.lag(arrived, type_=arrived.type).over(order_by=files.c.id).label("began")
    gaps = sa.select(before, arrived).where(files.c.partner == partner.name, files.c.parent_id.is_(None)).subquery().c
    seconds = sa.extract("epoch", gaps.arrived_at) - sa.extract("epoch", gaps.began)
    query = sa.select(gaps.began, gaps.arrived_at, sa.func.count().over())
    query = query.where(gaps.arrived_at >= start, seconds > int(allowed.total_seconds()))
    with ledger.read() as db:
        found = db.execute(query.order_by(gaps.arrived_at.desc()).limit(MAX_LAPSES)).all()
    return Lapses(found[0][2] if found else 0, [Lapse(began + allowed, ended) for began, ended, _ in found])
