"""Each kind of commit, with a row for the quarantine in it. A scenario prepares a home and returns what to run."""

import shutil

from event_pipeline.ledger import files
from event_pipeline.ops.verify import runner
from event_pipeline_tests.faults.processes import disconnect
from event_pipeline_tests.homes import TABLE, sales


def with_bad_row(first, count):
    return sales(first, count) + f"{first + count},cup,TBD,2025-04-01\n"


def _delivery(home, name, content):
    home.write(f"in/{name}", content)
    return lambda: home.ingest(home.drop / "in", yes=True)


def creation(home):
    return _delivery(home, "a.csv", sales(1, 3))


def load(home):
    home.load("a.csv", sales(1, 3))
    return _delivery(home, "b.csv", with_bad_row(4, 3))


def evolution(home):
    home.load("a.csv", sales(1, 3))
    home.load("b.csv", with_bad_row(4, 3))
    return _delivery(home, "c.csv", sales(10, 3).replace(".25", ".125"))


def replacement(home):
    home.configure(tables={TABLE: {"mode": "snapshot"}})
    home.load("a.csv", sales(1, 3))
    home.load("b.csv", with_bad_row(1, 4))
    return _delivery(home, "c.csv", with_bad_row(3, 4))


def upsert(home):
    home.configure(tables={TABLE: {"mode": "upsert", "key": ["sale_id"]}})
    home.load("a.csv", sales(1, 4))
    return _delivery(home, "b.csv", with_bad_row(3, 4))


def remap(home):
    home.load("a.csv", sales(1, 3))
    home.load("b.csv", with_bad_row(4, 3))
    plan_id = home.remap(TABLE, "acme", transforms={"price": "divide 100"}).id
    return lambda: home.approve(plan_id) if plan_id in home.pending() else home.ingest()


SCENARIOS = [creation, load, evolution, replacement, upsert, remap]


def outcome(home):
    """All that a user can see, but for times."""
    assert runner.verify(home.pipeline).faults == []
    with home.pipeline.ledger.read() as db:
        records = [(f.uri, f.state, f.rows_read, f.rows_loaded, f.rows_quarantined) for f in files.find(db)]
    rows = [[row | {"_loaded_at": None} for row in table] for table in (home.rows(), home.quarantined())]
    return rows, records, home.types(), home.pipeline.table_state(TABLE).version, home.pending()


def checkpoint(home):
    """Returns a function that puts the home back as it is now."""
    state, copy = home.pipeline.settings.state, home.path.parent / "checkpoint"
    disconnect(home)
    shutil.copytree(state, copy)

    def rewind():
        disconnect(home)
        shutil.rmtree(state)
        shutil.copytree(copy, state)
        home.reopen()

    return rewind
