import os

import pytest

from event_pipeline_tests.homes import sales


@pytest.fixture(autouse=True)
def no_syncing(monkeypatch):
    """A killed process loses nothing that it has written, so waiting for the disk proves nothing here."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def folder(home):
    """Three more files for a table that has one. Tests give the second a fault."""
    home.load("a.csv", sales(1, 2))
    for place, name in enumerate(["b", "odd", "q"]):
        home.write(f"in/{name}.csv", sales(3 + 2 * place, 2))
    return home.drop / "in"
