import pytest

from event_pipeline.integrations.snowflake.connection import snowflake_connection
from event_pipeline_tests.homes import TABLE
from event_pipeline_tests.snowflake_server import connect_to


@pytest.fixture
def copying(home, fake_snowflake, monkeypatch):
    """A home whose table is copied to the stand-in."""
    fake_snowflake.copy_tables(home, TABLE)
    with snowflake_connection(home.pipeline.settings) as connection:
        # Signing in is most of a small sync's time.
        connect_to(connection, monkeypatch)
        yield home
