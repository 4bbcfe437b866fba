import pytest

from event_pipeline.errors import Unavailable
from event_pipeline.integrations.snowflake.connection import snowflake_connection
from event_pipeline_tests.homes import TABLE
from event_pipeline_tests.integrations.snowflake.copies import synced
from event_pipeline_tests.processors.samples import notes, probe, run, shout
from event_pipeline_tests.snowflake_server import connect_to


def test_cortex_scores_bound_texts_and_its_outage_fails_the_run(home, fake_snowflake, monkeypatch):
    from fakesnow.server import shared_fs

    home.load("a.csv", notes("it's good ?); --", "bad", "good " * 200 + "bad " * 750))
    entry = {"use": "sentiment", "table": TABLE, "properties": {"column": "note", "model": "cortex"}}
    fake_snowflake.configure(home, processors={"step": entry})
    home.approve(run(home).plan)
    with snowflake_connection(home.pipeline.settings) as connection:
        connect_to(connection, monkeypatch)
        with pytest.raises(Unavailable, match="Snowflake said"):
            run(home)
        shared_fs.duck_conn.execute(
            "ATTACH IF NOT EXISTS ':memory:' AS SNOWFLAKE; CREATE SCHEMA SNOWFLAKE.CORTEX; CREATE MACRO "
            "SNOWFLAKE.CORTEX.SENTIMENT(body) AS (CASE WHEN body LIKE '%good%' THEN 0.8 ELSE -0.8 END)::DOUBLE"
        )
        run(home)
    assert home.column("sentiment") == pytest.approx([0.8, -0.8, -0.4], abs=0.01)


def test_a_partitioned_table_and_its_snowflake_copy_follow(home, fake_snowflake):
    probe.reset()
    fake_snowflake.copy_tables(
        home, TABLE, tables={TABLE: {"partition_by": ["_partner"]}}, processors={"step": shout()}
    )
    home.load("a.csv", notes("good", "bad"))
    home.approve(run(home).plan)
    synced(home)
    run(home)
    assert (synced(home).how, home.column("loud")) == ("merged", ["GOOD", "BAD"])
