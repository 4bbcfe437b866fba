"""A repair's reads of the quarantine do not grow with its files."""

import pytest

from event_pipeline.core.commit import quarantine
from event_pipeline.core.repair.work import loaded_files
from event_pipeline.iceberg.table import LakeTable
from event_pipeline.schema.names import quarantine_table
from event_pipeline_tests.homes import TABLE, sales

FILES = 6


@pytest.fixture
def loaded(home):
    """Files with one or two bad rows each, on lines of their own."""
    home.load("first.csv", sales(1, 60))
    bad = "{},item 1,soon,2025-03-14\n"
    for n in range(1, FILES + 1):
        home.write(f"more/{n}.csv", sales(1000 * n, 60 + n) + bad.format(n) * (1 + n % 2))
    assert {receipt.status for receipt in home.ingest(home.drop / "more")} == {"loaded"}
    return loaded_files(home.pipeline.ledger, home.pipeline.table_state(TABLE))


@pytest.fixture
def reads(monkeypatch):
    """The table of each data file that is read."""
    tables, read = [], LakeTable.read
    monkeypatch.setattr(LakeTable, "read", lambda live, *given: tables.append(live.name) or read(live, *given))
    return tables


def test_lines_that_are_read_in_groups_are_each_file_s_own(home, loaded, reads, monkeypatch):
    lake = home.pipeline.lake
    expected = [set(), *(set(range(62 + n, 63 + n + n % 2)) for n in range(1, FILES + 1))]

    for rows_at_once, groups in ((1, FILES), (3, 3), (100, 1)):
        monkeypatch.setattr(quarantine, "_ROWS_AT_ONCE", rows_at_once)
        reads.clear()
        assert list(map(quarantine.QuarantinedLines(lake, TABLE, loaded).of, loaded)) == expected
        assert len(reads) == groups


def test_a_repair_reads_the_quarantine_once_to_plan_and_not_for_each_file_to_apply(home, loaded, reads):
    plan = home.remap(TABLE, "acme", skip=["item"])
    assert reads.count(quarantine_table(TABLE)) == 1

    reads.clear()
    home.approve(plan)
    assert 0 < reads.count(quarantine_table(TABLE)) < FILES
