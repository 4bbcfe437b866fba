import pytest
import sqlglot

from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.integrations.tasks.test_runner import KEEP, declare


def test_tasks_are_listed_run_and_read(home, cli):
    declare(home)
    home.load("a.csv", sales(0, 10))
    assert "on data" in cli("tasks").stdout
    assert "ran on 10 changes" in cli("tasks", "--run", "keep").stdout
    assert not cli.json("tasks", "--run", "keep")["ran"]
    assert cli.json("tasks", "--query", "SELECT count(*) AS n FROM kept") == [{"n": 10}]
    assert "read-only" in cli("tasks", "--query", "DELETE FROM kept", code=1).output
    assert "The tasks are: keep" in cli("tasks", "--run", "other", code=1).output


def configure(home, tasks, mode="copy", **account):
    tables = {TABLE: {"mode": mode}}
    account = {"account": "a", "user": "u", "private_key": "k", "database": 'my "db', "tables": tables, **account}
    home.write("keep.sql", KEEP, home.path)
    home.write(
        "sum.sql", "INSERT INTO sums SELECT sum(sales.\"price\") FROM sales, kept WHERE item <> 'a$$'", home.path
    )
    home.configure(snowflake=account, tasks={name: {"sql": "sum.sql", **task} for name, task in tasks.items()})


def test_the_snowflake_graph_is_suspended_made_and_resumed_in_order(home, cli):
    keep = {"sql": "keep.sql", "stream": TABLE, "only_with_data": True, "cron": "0 6 * * *"}
    configure(home, {"last": {"after": ["sum", "keep"]}, "sum": {"after": ["keep"]}, "keep": keep}, warehouse="wh")
    script = cli.json("tasks", "--snowflake")
    assert all(len(sqlglot.parse(each, read="snowflake")) == 1 for each in script["statements"])
    shown = [each.replace('"my ""db"."_TASKS".', "") for each in script["statements"]]
    assert [each.split("\n")[0] for each in shown[1:]] == [
        'ALTER TASK IF EXISTS "KEEP" SUSPEND',
        'CREATE STREAM IF NOT EXISTS "KEEP$SHOP$SALES" ON TABLE "my ""db"."SHOP"."SALES" SHOW_INITIAL_ROWS = TRUE',
        *(f'CREATE OR REPLACE TASK "{name}"' for name in ("KEEP", "SUM", "LAST")),
        *(f'ALTER TASK "{name}" RESUME' for name in ("LAST", "SUM", "KEEP")),
    ]
    assert ["SCHEDULE = 'USING CRON 0 6 * * * UTC'" in each for each in shown[3:6]] == [True, False, False]
    assert "WHEN SYSTEM$STREAM_HAS_DATA('\"KEEP$SHOP$SALES\"')" in shown[3] and 'AFTER "SUM", "KEEP"' in shown[5]
    body = sqlglot.parse(shown[3].split("$$\nBEGIN\n")[1].split("EXCEPTION")[0], read="snowflake")
    assert [each.key for each in body] == ["create", "transaction", "insert", "delete", "commit"]
    assert {each.name for each in body[2].find_all(sqlglot.exp.Table)} == {"KEPT", "KEEP$SHOP$SALES"}
    assert 'SUM("SALES"."PRICE") FROM "my ""db"."SHOP"."SALES", "KEPT"' in shown[4] and "IMMEDIATE '" in shown[4]
    assert script["warnings"] == []


def test_a_linked_table_gets_an_insert_only_stream_and_a_warning(home, cli):
    configure(home, {"keep": {"sql": "keep.sql", "stream": TABLE, "only_with_data": True}}, mode="link")
    result = cli("tasks", "--snowflake")
    assert "INSERT_ONLY = TRUE;" in result.stdout and "shows no deletes" in result.stderr
    assert "TARGET_COMPLETION_INTERVAL" in result.stdout and "SCHEDULE" not in result.stdout


@pytest.mark.parametrize(
    ("tasks", "cause"),
    [
        ({"t": {}} | {f"t{n}": {"after": ["t"]} for n in range(101)}, "101 children"),
        ({"t0": {}} | {f"t{n + 1}": {"after": [f"t{n}"]} for n in range(1000)}, "1,001 tasks"),
        ({"t": {"every_seconds": 10**6}}, "8 days"),
        ({"t": {"stream": "shop.other"}}, "snowflake.tables"),
    ],
)
def test_what_snowflake_would_refuse_is_refused(home, cli, tasks, cause):
    configure(home, tasks)
    assert cause in " ".join(cli("tasks", "--snowflake", code=1).output.split())
