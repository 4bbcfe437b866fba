"""Against a real account, if its credentials are in the environment. See docs/reference/integrations/snowflake.md."""

import os
import uuid

import pytest

from event_pipeline.integrations.snowflake.doctor import findings
from event_pipeline.integrations.snowflake.names import target_of
from event_pipeline_tests.integrations.snowflake.copies import ask, synced

VARIABLES = {
    name: f"EVENT_PIPELINE_LIVE_SNOWFLAKE_{name.upper()}"
    for name in ("account", "user", "private_key", "warehouse", "database")
}
RECORD = (
    '{"id": %d, "note": "\\\\N \'x\'", "cost": 1234567890123456789.01, "at": "2025-03-30T01:30:00.123456+05:30", '
    '"local": "2025-03-30T01:30:00", "clock": "23:59:58", "detail": {"a b": [1234567890123456789.01, 2.5]}}\n'
)

pytestmark = pytest.mark.skipif(
    not all(map(os.environ.get, VARIABLES.values())), reason=f"needs {', '.join(VARIABLES.values())}"
)


def test_a_copy_follows_its_table(home):
    table = f"live_{uuid.uuid4().hex[:8]}.records"
    given = {name: f"${{{variable}}}" for name, variable in VARIABLES.items()}
    home.configure(snowflake=given | {"tables": {table: {"mode": "copy"}}})
    target = target_of(home.pipeline.settings, table)
    ask(home, f"CREATE SCHEMA IF NOT EXISTS {target.work_schema}")
    ask(home, f"CREATE SCHEMA {target.schema}")
    try:
        assert not [found for found in findings(home.pipeline) if found.problem]
        home.load("a.jsonl", RECORD % 1 + RECORD % 2, table=table)
        assert synced(home, table).how == "copied"
        home.load("b.jsonl", RECORD % 3, table=table, partner="gone")
        home.approve(home.rename(table, "note", "order"))
        assert synced(home, table).rows_sent == 1
        home.approve(home.forget("gone"))
        assert synced(home, table).rows == 2
        assert not ask(home, f"LIST @{target.stage}")
    finally:
        ask(home, f"DROP SCHEMA {target.schema}")
        ask(home, f"DROP STAGE IF EXISTS {target.stage}")
        ask(home, f"DELETE FROM {target.state} WHERE TABLE_NAME = ?", table)
