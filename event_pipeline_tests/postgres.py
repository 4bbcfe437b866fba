"""Runs the tests marked `both_ledgers` on PostgreSQL as well, with the catalog there too."""

import os
import uuid

import pytest
import sqlalchemy as sa

VARIABLE = "EVENT_PIPELINE_TEST_POSTGRES"


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_ledgers") and "ledger_kind" in metafunc.fixturenames:
        metafunc.parametrize("ledger_kind", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def ledger_kind(request):
    return getattr(request, "param", "sqlite")


@pytest.fixture
def postgres_url():
    """An empty database on the server that the variable names."""
    if VARIABLE not in os.environ:
        pytest.skip(f"{VARIABLE} names no PostgreSQL server")
    server = sa.create_engine(os.environ[VARIABLE], poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    name = f"test_{uuid.uuid4().hex}"
    with server.connect() as db:
        db.execute(sa.text(f"CREATE DATABASE {name}"))
    yield server.url.set(database=name).render_as_string(hide_password=False)
    with server.connect() as db:
        db.execute(sa.text(f"DROP DATABASE {name} WITH (FORCE)"))
