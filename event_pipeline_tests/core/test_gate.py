import re
from pathlib import Path

import pytest

import event_pipeline
from event_pipeline.core import gate
from event_pipeline.core.repair.columns import Rename
from event_pipeline.core.repair.proposals import draft_repair, propose_repair
from event_pipeline.ledger import files
from event_pipeline_tests.homes import TABLE, sales


def test_nobody_else_makes_an_approval(home):
    with pytest.raises(TypeError, match="Only the gate"):
        gate.Approved(object(), home.pipeline.table_state(TABLE), {})


def test_a_plan_that_waits_gives_no_approval(home):
    pipeline = home.pipeline
    home.load("a.csv", sales(1, 3))
    held = home.send("b.csv", sales(4, 3, ",courier", ",Ann"))
    table, rename = pipeline.table_state(TABLE), Rename(column="item", new_name="article")
    propose_repair(pipeline, TABLE, rename)
    with pipeline.ledger.read() as db:
        waiting = files.find(db, id=held.id)

    with pytest.raises(gate.NotApproved):
        gate.for_files(pipeline.ledger, table, waiting)
    with pytest.raises(gate.NotApproved):
        gate.for_repair(pipeline.ledger, table, draft_repair(pipeline, TABLE, rename))


def test_few_modules_begin_a_commit_without_an_approval():
    package = Path(event_pipeline.__file__).parent
    beginning = {p for p in package.rglob("*.py") if re.search(r"lake\.begin\(", p.read_text())}
    assert {str(path.relative_to(package)) for path in beginning} == {
        "core/commit/transaction.py",  # takes an Approved
        "core/commit/quarantine.py",  # its columns are fixed
        "ops/maintain/tables.py",  # changes no column and no row
        "ops/verify/repair.py",  # puts back the schema that the ledger has as approved
    }
