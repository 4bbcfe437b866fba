"""Real second processes that hold locks."""

import subprocess
import sys

import pytest

from event_pipeline.ledger import locks
from event_pipeline.lock_waits import patience, postgresql

SECRET = "s3cr3t"

_HOLD = """
print(flush=True)
sys.stdin.read()
"""
_TRANSACTION = """
import sys
if "://" in sys.argv[1]:
    import psycopg
    db = psycopg.connect(sys.argv[1].replace("+psycopg", ""), application_name="psql", autocommit=True)
else:
    import sqlite3
    db = sqlite3.connect(sys.argv[1], isolation_level=None)
for statement in sys.argv[3:]:
    db.execute(statement)
"""
_NAMED_LOCK = """
import sys
from pathlib import Path
from event_pipeline.ledger.database import Ledger
ledger = Ledger(sys.argv[2] or None, Path(sys.argv[3]))
held = ledger.locks.hold(sys.argv[4]) if sys.argv[4] else ledger.write()
held.__enter__()
"""


class Holders:
    def __init__(self, folder):
        self._program, self._started = folder / "event-pipeline", []

    def transaction(self, database, *statements):
        return self._start("-c", _TRANSACTION + _HOLD, database, f"--password={SECRET}", *statements)

    def command(self, home, lock=""):
        """An `ingest` that holds a named lock, or else is writing to the ledger."""
        self._program.write_text(_NAMED_LOCK + _HOLD)
        return self._start(self._program, "ingest", home.settings.storage.ledger or "", home.settings.state, lock)

    def release(self):
        while self._started:
            self._started.pop().communicate()

    def _start(self, *words):
        process = subprocess.Popen([sys.executable, *map(str, words)], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._started.append(process)
        assert process.stdout.readline()
        return process


@pytest.fixture
def holders(home, tmp_path):
    yield (made := Holders(tmp_path))
    made.release()


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    for module in (patience, postgresql, locks):
        monkeypatch.setattr(module, "QUIET_SECONDS", 0.1)
    monkeypatch.setattr(postgresql, "_LOOK_SECONDS", 0.05)
    monkeypatch.setattr(postgresql, "_ASK_SECONDS", 0.05)
