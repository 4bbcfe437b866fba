"""The ledger's SQL tables. A change here needs a migration in migrations/versions."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={"ix": "ix_%(table_name)s_%(column_0_N_name)s", "pk": "pk_%(table_name)s"},
)


class UtcDateTime(sa.TypeDecorator[datetime]):
    """UTC on every database; SQLite keeps no zone."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


class Words(sa.TypeDecorator[str]):
    """PostgreSQL refuses a NUL, which a reason may quote from a file."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Any) -> str | None:
        return value.replace("\0", "\\0") if value and "\0" in value else value


def _text(name: str, **options: Any) -> sa.Column[str]:
    return sa.Column(name, Words, **{"nullable": False, **options})


def _number(name: str, **options: Any) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, **{"nullable": False, **options})


def _datetime(name: str, **options: Any) -> sa.Column[datetime]:
    return sa.Column(name, UtcDateTime, **{"nullable": False, **options})


def _serial() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _index_of_few(name: str, condition: str, *columns: str) -> sa.Index:
    return sa.Index(name, *columns, sqlite_where=sa.text(condition), postgresql_where=sa.text(condition))


batches = sa.Table(
    "batches",
    metadata,
    _text("key", primary_key=True),
    _text("feed"),
    _datetime("created_at"),
    _number("revision"),  # counts the changes that a run should show
    _number("shown_revision"),
)

files = sa.Table(
    "files",
    metadata,
    _serial(),
    _number("revision"),
    _text("batch", index=True),
    _text("feed"),
    _text("partner", index=True),
    _text("origin", index=True),
    _text("fingerprint"),
    _number("size"),
    _text("uri"),
    _number("parent_id", nullable=True),
    _text("member", nullable=True),
    _text("sheet", nullable=True),
    _text("named_table", nullable=True),
    _datetime("arrived_at"),
    _text("state", index=True),
    _text("reason", nullable=True),
    _text("cause", nullable=True),
    _text("awaited_content", nullable=True),
    _datetime("retry_at", nullable=True),
    _text("raw_content", nullable=True),
    _text("content", nullable=True, index=True),
    _text("table_name", nullable=True),
    _number("version", nullable=True),
    _datetime("planned_at", nullable=True),
    _text("layout", nullable=True),
    _text("plan_id", nullable=True, index=True),
    _number("decision_id", nullable=True),
    _text("terms", key="read_spec", nullable=True),
    _text("edits", nullable=True),
    _text("snag", key="replan", nullable=True),
    _number("rows_read"),
    _number("rows_loaded"),
    _number("rows_quarantined"),
    _number("rows_superseded"),
    _number("twin_id", key="covered_by", nullable=True, index=True),
    _text("outline", nullable=True, index=True),
    _text("rows_digest", nullable=True),
    _datetime("loaded_at", nullable=True),
    _text("earlier", nullable=True),
    _number("rows_omitted", server_default="0"),
    _number("cells_nulled", server_default="0"),
    _number("rows_filtered", server_default="0"),
    _text("breaches", nullable=True),
    _text("totals", nullable=True),
    _text("uploaded_by", nullable=True),
    _text("folded_uri", server_default=""),  # for search, since a database folds only ASCII, or goes by its locale
    sa.Index(None, "table_name", "state"),
    sa.Index(None, "table_name", "partner"),
    sa.Index(None, "table_name", "feed", "state"),
    _index_of_few("ix_files_breaching", "breaches IS NOT NULL", "table_name", "state", "partner"),
    _index_of_few("ix_files_quarantining", "rows_quarantined > 0", "state"),
    # Row keys are made from the id, so one is never used twice.
    sqlite_autoincrement=True,
)

plans = sa.Table(
    "plans",
    metadata,
    _text("id", primary_key=True),
    _text("table_name"),
    _text("partner", nullable=True),
    _text("body"),
    _datetime("created_at"),
    _datetime("applied_at", nullable=True),
    _text("successor", nullable=True),
)

decisions = sa.Table(
    "decisions",
    metadata,
    _serial(),
    _text("plan_id", index=True),
    _text("resolved_id", index=True),  # the plan with the reviewer's edits, which is what gets applied
    _text("verdict"),
    _text("decided_by"),
    _text("reason", nullable=True),
    _datetime("decided_at"),
    _text("failure", nullable=True),
)

versions = sa.Table(
    "versions",
    metadata,
    _text("table_name", primary_key=True),
    _number("version", primary_key=True, autoincrement=False),
    _text("body"),
    _text("avro"),
    _text("plan_id"),
    _datetime("created_at"),
)

mappings = sa.Table(
    "mappings",
    metadata,
    _serial(),
    _text("table_name", index=True),
    _text("partner"),
    _text("layout"),
    _number("version"),
    _text("plan_id"),
    _text("body", nullable=True),  # null: the layout is no longer known
    _datetime("created_at"),
)

sketches = sa.Table(
    "sketches",
    metadata,
    _text("table_name", primary_key=True),
    _text("partner", primary_key=True),
    _text("column_name", primary_key=True),
    _text("body"),
)

answers = sa.Table(
    "answers", metadata, _text("partner", primary_key=True), _text("kind", primary_key=True), _text("answer")
)

refusals = sa.Table(
    "refusals",
    metadata,
    _serial(),
    _text("table_name", index=True),
    _text("partner"),
    _text("header"),
    _text("column_name"),
)

commits = sa.Table(
    "commits",
    metadata,
    _serial(),
    _text("marker", index=True),
    _text("table_name"),
    _text("state"),
    _text("effects"),
    _number("version"),
    _number("snapshot_id", nullable=True),
    _datetime("created_at"),
    sa.Index(None, "table_name", "state"),
)

llm_answers = sa.Table(
    "llm_answers",
    metadata,
    _text("key", primary_key=True),  # a hash of the question, which is not kept
    _text("partner", nullable=True, index=True),
    _text("body"),
    _datetime("created_at"),
)

# The migrations also make the integrations' tables, which outlive them. Rows of these may lead to any partner's cells.
QUOTING_TABLES = {"alert_outbox": "the details of stored alerts", "sent_reports": "the messages that reports wrote"}
