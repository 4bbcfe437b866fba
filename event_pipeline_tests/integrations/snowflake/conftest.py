from contextlib import nullcontext

import pytest

from event_pipeline_tests.homes import TABLE


@pytest.fixture
def copying(home, fake_snowflake):
    """A home whose table is copied to the stand-in."""
    fake_snowflake.copy_tables(home, TABLE)
    with home.pipeline.connect_snowflake() as connection:
        # Signing in is most of a small sync's time.
        home.pipeline.connect_snowflake = lambda: nullcontext(connection)
        yield home
