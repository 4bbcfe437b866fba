"""Runs the very commands of docs/reference/operations/backup.md."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from event_pipeline.core.commit.recovery import OutOfStep
from event_pipeline_tests.faults import scenarios
from event_pipeline_tests.faults.boundaries import at_boundary
from event_pipeline_tests.faults.processes import disconnect
from event_pipeline_tests.faults.scenarios import checkpoint, outcome
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.ops.test_verify import contents, kinds, repair

pytestmark = pytest.mark.skipif(not shutil.which("sqlite3"), reason="needs the sqlite3 program")

PAGE = (Path(__file__).parents[2] / "docs/reference/operations/backup.md").read_text()
BACK_UP, RESTORE = (block.splitlines() for block in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))


def shell(home, lines, backup):
    backup.mkdir(exist_ok=True)
    for line in lines:
        subprocess.run(line, shell=True, check=True, cwd=home.path, env=os.environ | {"BACKUP": str(backup)})


def restore(home, backup):
    disconnect(home)
    shutil.rmtree(home.pipeline.settings.state)
    assert RESTORE[1:] == ["event-pipeline verify --deep --repair"]
    shell(home, RESTORE[:1], backup)
    home.reopen()
    return repair(home, deep=True)


@pytest.mark.parametrize("scenario", [scenarios.evolution, scenarios.upsert])
def test_a_backup_taken_while_a_load_runs_can_be_restored(home, tmp_path, scenario):
    run = scenario(home)
    rewind = checkpoint(home)
    with at_boundary() as met:
        run()
    expected, end = values(home), len(met)
    commits = [number for number, kind in enumerate(met) if kind == "database"]
    # When the catalog is copied, and when the ledger is. The files are copied once the load is over.
    date_times = [(commits[0], end), (commits[-2], end), (commits[-3], commits[-1]), (commits[-1], commits[-1])]

    for place, times in enumerate(date_times):
        rewind()
        backup, due = tmp_path / f"backup{place}", dict(zip(BACK_UP, (*times, end, end), strict=True))

        def copy_due(_=None, due=due, backup=backup):
            shell(home, [line for line in list(due) if due[line] < len(steps) and due.pop(line) >= 0], backup)

        with at_boundary(None, copy_due, every=True) as steps:
            run()
        shell(home, due, backup)

        assert restore(home, backup).findings == [], times
        run()
        assert values(home) == expected, times


def values(home):
    outcome(home)
    return [(row["sale_id"], row["price"], row["_source_file"]) for row in home.rows()], len(home.quarantined())


def test_the_ledger_and_the_archive_are_enough(home, tmp_path):
    scenarios.evolution(home)()
    expected = contents(home)
    shell(home, [line for line in BACK_UP if "ledger" in line or "archive" in line], tmp_path / "backup")

    assert restore(home, tmp_path / "backup").findings == []
    assert contents(home) == expected


def test_tables_ahead_of_a_restored_ledger_refuse_writes_until_the_ledger_is_trusted(home, tmp_path):
    home.load("a.csv", sales(1, 2))
    shell(home, BACK_UP, tmp_path / "backup")
    home.load("b.csv", sales(3, 2, ",courier", ",Swift"))
    home.load("other.csv", "ref,weight\nA,1\n", table="shop.parcels")
    disconnect(home)
    shutil.copy(tmp_path / "backup" / "ledger.db", home.pipeline.settings.state)
    home.reopen()

    with pytest.raises(OutOfStep, match="verify"):
        home.send("c.csv", sales(5, 2))
    report = repair(home)
    assert (kinds(report), report.tables, len(home.rows())) == ({"ahead"}, ["shop.parcels", TABLE], 4)
    for table in report.tables:
        assert repair(home, table=table, trust_ledger=True).faults == []
    home.ingest(home.drop / "b.csv", yes=True)
    home.ingest(home.drop / "other.csv", table="shop.parcels", yes=True)

    assert home.column("sale_id") == [1, 2, 5, 6, 3, 4]
    assert len(home.rows("shop.parcels")) == 1
    outcome(home)
