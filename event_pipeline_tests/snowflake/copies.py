"""Compares a copy with its Iceberg table, and watches the statements that a sync sends."""

import json
from contextlib import contextmanager
from datetime import date, time
from decimal import Decimal

from event_pipeline.snowflake.names import target_of
from event_pipeline.snowflake.session import Session
from event_pipeline.workflow.snowflake_sync import snowflake_session, sync
from event_pipeline_tests.homes import TABLE


def ask(home, sql, *values):
    with snowflake_session(home.pipeline) as session:
        return session.run(sql, *values)


def copied_rows(home, table=TABLE):
    nested = {name for name, kind in home.pipeline.table_state(table).types.items() if kind.is_nested}
    with home.pipeline.connect_snowflake() as connection:
        name = target_of(home.pipeline.settings, table).name
        cursor = connection.cursor().execute(f"SELECT * FROM {name} ORDER BY _file_id, _line")
        names = [column.name.lower() for column in cursor.description]
        return [
            {
                name: json.loads(value, parse_float=Decimal) if name in nested and value else value
                for name, value in zip(names, row, strict=True)
            }
            for row in cursor.fetchall()
        ]


def iceberg_rows(home, table=TABLE):
    return [
        {name: _as_variant(value) if isinstance(value, dict | list) else value for name, value in row.items()}
        for row in home.rows(table)
    ]


def synced(home, table=TABLE, **options):
    """Syncs, and checks every value."""
    done = sync(home.pipeline, table, **options)
    assert copied_rows(home, table) == iceberg_rows(home, table)
    return done


@contextmanager
def before_each_statement(monkeypatch, watch):
    run = Session.run

    def watched(self, sql, *values, **options):
        watch(sql)
        return run(self, sql, *values, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Session, "run", watched)
        yield


def _as_variant(value):
    if isinstance(value, dict):
        return {key: _as_variant(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_as_variant(item) for item in value]
    return value.isoformat() if isinstance(value, date | time) else value
