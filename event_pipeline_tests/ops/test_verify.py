import gzip
import hashlib
import json
from pathlib import Path

import pyarrow as pa
import pytest
from click.testing import CliRunner

from event_pipeline.cli.main import main
from event_pipeline.core import run
from event_pipeline.core.commit import recovery
from event_pipeline.iceberg.storage import local_path
from event_pipeline.ledger import commits
from event_pipeline.ops.verify import runner
from event_pipeline.schema.names import quarantine_table
from event_pipeline_tests.faults import scenarios
from event_pipeline_tests.faults.processes import KILLED, die, exit_code, start
from event_pipeline_tests.faults.scenarios import outcome, with_bad_row
from event_pipeline_tests.homes import TABLE, sales


@pytest.fixture
def filled(home):
    home.load("a.csv", sales(1, 3))
    home.load("b.csv", with_bad_row(4, 3))
    return home


def kinds(report):
    return {finding.kind for finding in report.faults}


def repair(home, **options):
    return runner.repair(home.pipeline, **options)


def iceberg(home, name=TABLE):
    return home.pipeline.lake.open(name).iceberg


def data_file(home, name=TABLE):
    return local_path(home.pipeline.lake.open(name).data_files()[0].file_path)


def blob(home, content):
    return home.pipeline.archive.path(hashlib.sha256(content.encode()).hexdigest())


def append(home, **changed):
    table = iceberg(home)
    table.append(pa.Table.from_pylist([home.rows()[0] | changed], table.schema().as_arrow()))


def share_a_key(home):
    first, second = home.rows()[:2]
    table = iceberg(home)
    table.delete(f"_row_key = {second['_row_key']}")
    table.append(pa.Table.from_pylist([second | {"_row_key": first["_row_key"]}], table.schema().as_arrow()))


def scramble(path):
    stored = path.read_bytes()
    path.write_bytes(stored[:4] + b"\xff" * 40 + stored[44:])


DAMAGE = {
    "deleted row": ("rows", lambda home: iceberg(home).delete("sale_id = 2")),
    "doubled row": ("rows", append),
    "shared key": ("row_keys", share_a_key),
    "lost data file": ("data_file", lambda home: data_file(home).unlink()),
    "cut data file": ("data_file", lambda home: data_file(home).write_bytes(b"PAR1")),
    "scrambled data file": ("data_file", lambda home: scramble(data_file(home))),
    "lost quarantine file": ("data_file", lambda home: data_file(home, quarantine_table(TABLE)).unlink()),
    "dropped quarantine": ("rows", lambda home: home.pipeline.lake.catalog.drop_table(quarantine_table(TABLE))),
    "dropped table": ("missing_table", lambda home: home.pipeline.lake.catalog.drop_table(TABLE)),
    "dropped column": ("schema", lambda home: iceberg(home).update_schema().delete_column("item").commit()),
    "lost blob": ("blob", lambda home: blob(home, sales(1, 3)).unlink()),
    "corrupt blob": ("blob", lambda home: scramble(blob(home, sales(1, 3)))),
}
LOSSY = {
    "unknown rows": ("stray_rows", lambda home: append(home, _file_id=77, _row_key=77)),
    "lost metadata": ("metadata", lambda home: local_path(iceberg(home).metadata_location).unlink()),
}


def contents(home):
    rows = [sorted(sorted(row.items()) for row in table) for table in outcome(home)[0]]
    return rows, outcome(home)[1:]


@pytest.mark.parametrize(("kind", "damage"), DAMAGE.values(), ids=DAMAGE)
def test_damage_is_found_and_mended(filled, kind, damage):
    expected = contents(filled)
    damage(filled)

    report = repair(filled, deep=True)

    assert kind in {finding.kind for finding in report.mended}
    assert (report.findings, contents(filled)) == ([], expected)


@pytest.mark.parametrize(("kind", "damage"), LOSSY.values(), ids=LOSSY)
def test_what_the_archive_cannot_give_back_is_removed_only_when_told(filled, kind, damage):
    expected = contents(filled)
    damage(filled)

    assert kind in kinds(repair(filled))
    assert repair(filled, table=TABLE, trust_ledger=True).findings == []
    assert contents(filled) == expected


def test_an_upserted_table_is_rebuilt_with_the_rows_that_won(home):
    scenarios.upsert(home)()
    expected = [(row["sale_id"], row["_file_id"]) for row in home.rows()]
    data_file(home).unlink()

    assert repair(home).findings == []
    assert [(row["sale_id"], row["_file_id"]) for row in home.rows()] == expected


def test_no_row_is_taken_out_when_its_bytes_are_gone_for_good(filled):
    append(filled)
    blob(filled, sales(1, 3)).unlink()
    filled.write("a.csv", sales(1, 4))
    before = filled.rows()

    assert kinds(repair(filled)) == {"rows", "blob", "unrepaired"}
    assert filled.rows() == before


def test_a_lost_member_is_unpacked_again_from_the_archive(home):
    Path(home.load("a.csv.gz", gzip.compress(sales(1, 3).encode())).file).unlink()
    blob(home, sales(1, 3)).unlink()

    assert [finding.kind for finding in repair(home).mended] == ["blob"]


@pytest.mark.parametrize(
    ("owner", "step", "kind"), [(commits, "finish", "commit"), (run, "replan_waiting", "stale_plan")]
)
def test_a_dead_writers_work_is_reported_and_finished(filled, monkeypatch, owner, step, kind):
    held = filled.send("c.csv", sales(10, 2, ",courier", ",Swift"))
    filled.send("d.csv", sales(12, 2, ",paid", ",true"))
    with monkeypatch.context() as patch:
        patch.setattr(owner, step, die)
        assert exit_code(start(filled, lambda: filled.approve(held.plan))) == KILLED

    assert [kinds(runner.verify(filled.pipeline)) for _ in range(2)] == [{kind}] * 2
    assert repair(filled).findings == []


def test_a_landed_commit_is_finished_though_its_quarantine_file_is_lost(home, monkeypatch):
    run = scenarios.load(home)
    with monkeypatch.context() as patch:
        patch.setattr(recovery, "_commit_quarantine", die)
        assert exit_code(start(home, run)) == KILLED
    [staged] = home.pipeline.settings.state.glob("warehouse/*quarantine*/**/*.parquet")
    staged.unlink()

    assert repair(home).findings == []
    assert (len(home.rows()), len(home.quarantined())) == (6, 1)


def test_the_command_exits_with_1_until_the_fault_is_mended(filled):
    def run(*arguments):
        return CliRunner().invoke(main, ["verify", *arguments])

    assert run().exit_code == 0
    append(filled)
    found = run(TABLE)

    assert found.exit_code == 1 and "a.csv" in found.stdout and "verify --repair" in found.stdout
    assert json.loads(run("--repair", "--json").stdout)["ok"]
    assert [run(*each).exit_code for each in ([], ["shop.none"], ["--trust-ledger"])] == [0, 1, 2]
