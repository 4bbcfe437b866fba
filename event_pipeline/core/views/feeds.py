"""The feeds as the ledger knows them: which there are, the tables they fill, and their batches."""

from collections import Counter
from dataclasses import dataclass

import sqlalchemy as sa

from event_pipeline.core.views.rules import Rule, rules_of
from event_pipeline.ledger import batches, registry
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import IN_MOTION, State
from event_pipeline.ledger.tables import batches as batch_table
from event_pipeline.ledger.tables import files
from event_pipeline.settings import Settings


@dataclass(frozen=True)
class Lineage:
    feeds: list[str]  # those of the settings, and those that have left it with work unfinished
    tables: dict[str, list[str]]  # each table's feeds
    rules: dict[str, list[Rule]]  # of each table that has any


@dataclass(frozen=True)
class RecentBatch:
    key: str
    feed: str
    partners: set[str]
    labels: Counter[str]  # how many of its files stand in each way


def lineage(ledger: Ledger, settings: Settings) -> Lineage:
    configured = settings.feeds
    with ledger.read() as db:
        waiting = db.scalars(sa.select(files.c.feed).where(files.c.state == State.HELD).distinct()).all()
        feeds = sorted({*(feed.name for feed in configured), *waiting, *(batch.feed for batch in batches.due(db))})
        tables = registry.current_versions(db)
        fills = {(feed.table, feed.name) for feed in configured}
        fills |= {(table, feed) for table in tables for feed in feeds if _has_loaded(db, table, feed)}
        rules = {table: own for table in tables if (own := rules_of(db, table))}
    return Lineage(feeds, {table: [feed for feed in feeds if (table, feed) in fills] for table in tables}, rules)


def _has_loaded(db: sa.Connection, table: str, feed: str) -> bool:
    return bool(db.scalar(sa.select(files.c.id).filter_by(table_name=table, feed=feed, state=State.LOADED).limit(1)))


def foremost_batch(ledger: Ledger, feed: str, state: State) -> str | None:
    """The feed's newest batch with a file in this state, or else its newest."""
    newest = sa.select(files.c.batch).where(files.c.feed == feed).order_by(files.c.id.desc()).limit(1)
    with ledger.read() as db:
        return db.scalar(newest.where(files.c.state == state)) or db.scalar(newest)


def batches_with(ledger: Ledger, feed: str, state: State) -> set[str]:
    with ledger.read() as db:
        return set(db.scalars(sa.select(files.c.batch).filter_by(feed=feed, state=state).distinct()))


def recent_batches(ledger: Ledger, limit: int) -> list[RecentBatch]:
    """Newest first. It reads no file's whole record, so it can be asked every few seconds."""
    newest = sa.select(batch_table.c.key, batch_table.c.feed).order_by(batch_table.c.created_at.desc()).limit(limit)
    group = files.c.batch, files.c.partner, files.c.state
    with ledger.read() as db:
        found = {key: RecentBatch(key, feed, set(), Counter()) for key, feed in db.execute(newest)}
        counts = sa.select(*group, sa.func.count()).where(files.c.batch.in_(found), files.c.state != State.UNPACKED)
        for key, partner, state, count in db.execute(counts.group_by(*group)):
            found[key].partners.add(partner)
            found[key].labels["loading" if state in IN_MOTION else State(state).value] += count
    return list(found.values())
