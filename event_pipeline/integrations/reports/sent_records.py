"""Which figures each recipient of a report has been sent. It keeps their digest, and none of their values."""

from dataclasses import asdict, dataclass

import sqlalchemy as sa

from event_pipeline.ledger.database import now
from event_pipeline.ledger.tables import UtcDateTime, metadata

sent_reports = sa.Table(
    "sent_reports",
    metadata,
    sa.Column("report", sa.Text, primary_key=True),
    sa.Column("region", sa.Text, primary_key=True),
    sa.Column("recipient", sa.Text, primary_key=True),
    sa.Column("route", sa.Text, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True),
    sa.Column("figures", sa.Text, nullable=False),
    sa.Column("sent_at", UtcDateTime, nullable=False),
)


@dataclass(frozen=True)
class Subscription:
    report: str
    region: str
    recipient: str
    route: str  # a message that was written to the folder has yet to be mailed


def latest(db: sa.Connection, subscription: Subscription) -> tuple[int, str | None]:
    """How many messages have been sent, and the last one's figures."""
    query = sa.select(sent_reports.c.number, sent_reports.c.figures).filter_by(**asdict(subscription))
    found = db.execute(query.order_by(sent_reports.c.number.desc()).limit(1)).first()
    return (found.number, found.figures) if found else (0, None)


def record(db: sa.Connection, subscription: Subscription, number: int, figures: str) -> None:
    db.execute(sent_reports.insert().values(**asdict(subscription), number=number, figures=figures, sent_at=now()))


def written(db: sa.Connection) -> set[str]:
    """The reports that have messages in the folder."""
    return set(db.scalars(sa.select(sent_reports.c.report).filter_by(route="folder").distinct()))


def mark_erased(db: sa.Connection, report: str) -> None:
    """Its messages in the folder are due again, whatever their figures."""
    db.execute(sent_reports.update().filter_by(report=report, route="folder").values(figures=""))


def erased(db: sa.Connection) -> list[tuple[str, str]]:
    """Each report and region whose messages in the folder are all erased."""
    place = (sent_reports.c.report, sent_reports.c.region)
    query = sa.select(*place).filter_by(route="folder").group_by(*place).order_by(*place)
    return [(report, region) for report, region in db.execute(query.having(sa.func.max(sent_reports.c.figures) == ""))]
