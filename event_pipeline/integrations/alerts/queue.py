"""Queues alerts. They are derived from the ledger, in one transaction with the note that they have been."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial

import sqlalchemy as sa

from event_pipeline.integrations.alerts import outbox as alerts_outbox
from event_pipeline.integrations.alerts import schedules, texts
from event_pipeline.integrations.alerts.message import Message
from event_pipeline.integrations.alerts.outbox import Mark, told_failures
from event_pipeline.integrations.alerts.settings import Event, alert_settings
from event_pipeline.ledger import commits, files, plans, registry, repairs, tables, waits
from event_pipeline.ledger.commits import Effects, Outcome
from event_pipeline.ledger.database import Ledger, now
from event_pipeline.ledger.file_record import Cause, FileRecord, State
from event_pipeline.plugins import Schedule
from event_pipeline.privacy.names import hidden_in
from event_pipeline.privacy.unsure_headers import doubted_layouts
from event_pipeline.settings import Settings

_STARTED = "started"
# A batch can take several commits. Its message waits this long for the last one.
_MAX_WAIT = timedelta(minutes=5)
_FAILURES_A_LOOK = 10_000

_file, _commit = tables.files.c, tables.commits.c
_IS_FINAL = _file.retry_at.is_(None)
_UNTOLD_FAILURE = (_file.state == State.FAILED) & ~sa.exists().where(
    told_failures.c.file_id == _file.id, told_failures.c.is_final == _IS_FINAL
)


def queue_alert(
    ledger: Ledger,
    settings: Settings,
    key: str,
    event: Event,
    message: Message,
    *,
    tables: Collection[str] = (),
    partner: str | None = None,
) -> bool:
    """Queue it for each channel that wants it. False if this key has been queued before."""
    with _outbox(ledger, settings) as outbox:
        return outbox.queue(f"{event} {key}", event, message, tables, partner)


def start(ledger: Ledger, settings: Settings) -> None:
    """Call before any load. What was loaded or failed while there was no channel is never told."""
    is_on = bool(alert_settings(settings).channels)
    with ledger.read() as db:
        if bool(alerts_outbox.mark(db, _STARTED)) == is_on:
            return
    with _outbox(ledger, settings) as outbox:
        db = outbox.db
        if not is_on:
            alerts_outbox.set_mark(db, _STARTED, None)
        elif not alerts_outbox.mark(db, _STARTED):
            alerts_outbox.set_mark(db, _STARTED, Mark(outbox.at))
            untold = sa.select(_file.id, _IS_FINAL).where(_UNTOLD_FAILURE)
            db.execute(told_failures.insert().from_select(["file_id", "is_final"], untold))
            latest = sa.select(_commit.table_name, sa.func.max(_commit.created_at), sa.func.max(_commit.id))
            for table, at, number in db.execute(latest.filter_by(state="done").group_by(_commit.table_name)).all():
                alerts_outbox.set_mark(db, f"commits {table}", Mark(at, number))


def look(ledger: Ledger, settings: Settings) -> None:
    """Queue an alert for each event that has none yet."""
    start(ledger, settings)
    if not alert_settings(settings).channels:
        return
    with _outbox(ledger, settings) as outbox:
        _waiting_plans(outbox)
        _failed_files(outbox)
        _stopped_tables(outbox)
        for table in outbox.db.scalars(sa.select(tables.versions.c.table_name).distinct()).all():
            _loads(outbox, table)
        for partner, hours in alert_settings(settings).expected_hours.items():
            _lateness(outbox, partner, hours)


@dataclass(frozen=True)
class _Outbox:
    db: sa.Connection
    settings: Settings
    at: datetime

    def queue(self, key: str, event: Event, message: Message, about: Collection[str], partner: str | None) -> bool:
        if alerts_outbox.mark(self.db, key):
            return False
        alerts_outbox.set_mark(self.db, key, Mark(self.at))
        message = message.printable()
        messages = {
            name: (message if channel.send_values else message.replace(details=())).model_dump_json()
            for name, channel in alert_settings(self.settings).channels.items()
            if channel.wants(event, about)
        }
        alerts_outbox.add(self.db, key, event, partner, messages, self.at)
        return True


@contextmanager
def _outbox(ledger: Ledger, settings: Settings) -> Iterator[_Outbox]:
    with ledger.locks.hold("alerts"), ledger.write() as db:
        yield _Outbox(db, settings, now())


def _waiting_plans(outbox: _Outbox) -> None:
    db, settings, decision = outbox.db, outbox.settings, tables.decisions.c
    held = sa.select(_file.plan_id, sa.func.count()).where(_file.state == State.HELD, _file.plan_id.is_not(None))
    pending = dict(db.execute(held.group_by(_file.plan_id)).all()) | dict.fromkeys(repairs.at(db, "open"), 0)
    latest = sa.select(decision.plan_id, sa.func.max(decision.id)).group_by(decision.plan_id)
    last_decisions = dict(db.execute(latest).all())
    current, outdated, state_of = set(), waits.outdated_plans(db), cache(partial(registry.table_state, db))
    for plan_id, count in pending.items():
        # A later file can wait on a plan that was rejected, and that is a new wait.
        wait = f"{plan_id} {last_decisions.get(plan_id)}"
        current |= {alerts_outbox.hashed(f"{event} {wait}") for event in ("plan_waiting", "plan_overdue")}
        if plan_id in outdated:  # it is told of once it has been made again
            continue
        told = alerts_outbox.mark(db, f"plan_waiting {wait}")
        event: Event = "plan_overdue" if told else "plan_waiting"
        if told and outbox.at < told.when + timedelta(hours=alert_settings(settings).overdue_hours):
            continue
        if not alerts_outbox.mark(db, f"{event} {wait}"):
            plan = plans.get(db, plan_id).plan
            hidden = hidden_in(plan, list(map(state_of, plan.tables)), doubted_layouts(db))
            message = texts.plan_waits(plan, hidden, count, settings.review, told.when if told else None)
            partner = plan.partner or (plan.repair.request.get("partner") if plan.repair else None)
            outbox.queue(f"{event} {wait}", event, message, plan.tables, partner)
    unsent = alerts_outbox.waiting(db, alerts_outbox.outbox.c.event.in_(("plan_waiting", "plan_overdue")))
    alerts_outbox.change(db, [entry for entry in unsent if entry.key not in current], status="outdated")


def _failed_files(outbox: _Outbox) -> None:
    groups: dict[tuple[str, str | None], list[FileRecord]] = defaultdict(list)
    for file in files.find(outbox.db, _UNTOLD_FAILURE, limit=_FAILURES_A_LOOK):
        groups[file.partner, file.table_name or file.named_table].append(file)
    for (partner, table), found in groups.items():
        outbox.db.execute(told_failures.insert(), [{"file_id": f.id, "is_final": not f.retry_at} for f in found])
        key = f"file_failed {found[0].id} {not found[0].retry_at}"
        about = [table] if table else _tables_of(outbox.db, partner)
        outbox.queue(key, "file_failed", texts.failed(found, outbox.settings.review), about, partner)


def _stopped_tables(outbox: _Outbox) -> None:
    """Once for each stop, which lasts until the table's next commit."""
    waiting = sa.select(sa.func.min(_file.id), sa.func.count())
    waiting = waiting.where(_file.state == State.RELEASED, _file.cause == Cause.TABLE_STOPPED)
    for first_id, count in outbox.db.execute(waiting.group_by(files.unindexed(_file.table_name))).all():
        [first] = files.find(outbox.db, id=first_id)
        table = first.table_name or ""
        key = f"check_failed stopped {table} {commits.last_marker(outbox.db, table)}"
        outbox.queue(key, "check_failed", texts.stopped(table, first, count, outbox.settings.review), [table], None)


def _loads(outbox: _Outbox, table: str) -> None:
    """One table's commits finish in order, so the last one told is all there is to remember."""
    db = outbox.db
    last = alerts_outbox.mark(db, f"commits {table}")
    query = sa.select(_commit.id, _commit.created_at, _commit.effects).filter_by(table_name=table, state="done")
    fresh = db.execute(query.where(_commit.id > (last.number if last else 0)).order_by(_commit.id)).all()
    if not fresh:
        return
    if outbox.at < fresh[0].created_at + _MAX_WAIT and files.find(db, table_name=table, state=State.RELEASED, limit=1):
        return
    outcomes: dict[int, Outcome] = {}
    for number, created_at, effects in fresh:
        for outcome in Effects.from_json(effects).outcomes:
            # A file that is rebuilt keeps the time of its first load, which is before the previous commit.
            if outcome.state is State.LOADED and outcome.loaded_at and not (last and outcome.loaded_at <= last.when):
                outcomes[outcome.id] = outcome
        last = Mark(created_at, number)
    alerts_outbox.set_mark(db, f"commits {table}", last)
    groups: dict[str, list[tuple[FileRecord, Outcome]]] = defaultdict(list)
    for file in files.among(db, "id", outcomes, state=(State.LOADED, State.REPLACED)):
        groups[file.partner].append((file, outcomes[file.id]))
    for partner, found in groups.items():
        message = texts.loaded(table, found, outbox.settings.review)
        outbox.queue(f"batch_loaded {fresh[-1].id} {partner}", "batch_loaded", message, [table], partner)


def _lateness(outbox: _Outbox, partner: str, hours: float) -> None:
    db = outbox.db
    since = schedules.note_arrivals(db, partner, outbox.at)
    key = f"file_late {since.isoformat()} {partner}"
    if Schedule(hours, since).is_late(outbox.at) and not alerts_outbox.mark(db, key):
        has_sent = schedules.last_arrival(db, partner) is not None
        message = texts.late(partner, hours, since, has_sent, outbox.settings.review)
        outbox.queue(key, "file_late", message, _tables_of(db, partner), partner)


def _tables_of(db: sa.Connection, partner: str) -> list[str]:
    return list(db.scalars(sa.select(tables.mappings.c.table_name).filter_by(partner=partner).distinct()))
