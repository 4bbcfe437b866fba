import pytest

from event_pipeline_tests.homes import TABLE
from event_pipeline_tests.snowflake_server import fake_snowflake, snowflake_sign_in  # noqa: F401


@pytest.fixture
def copying(home, fake_snowflake):  # noqa: F811
    """A home whose table is copied to the stand-in."""
    fake_snowflake.copy_tables(home, TABLE)
    return home
