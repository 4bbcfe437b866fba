import os

import pytest


@pytest.fixture(autouse=True)
def no_syncing(monkeypatch):
    """A killed process loses nothing that it has written, so waiting for the disk proves nothing here."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
