import csv
from decimal import Decimal

import openpyxl
import pytest

from event_pipeline_tests.homes import TABLE, sales

RAW = "=2+2,cup;=1+1,TBD,2025-04-01"


@pytest.fixture
def bad_row(home):
    home.load("a.csv", sales(1, 5))
    home.load("private folder/b.csv", f"{sales(6, 2)}{RAW}\n")


def test_a_clean_table_has_nothing_in_quarantine(cli, home):
    home.load("a.csv", sales(1, 5))

    assert cli.json("quarantine", TABLE) == []


@pytest.mark.usefixtures("bad_row")
def test_rows_are_listed_with_their_place_and_reason(cli, home):
    home.load("c.csv", sales(20, 5), partner="beta")
    [row] = cli.json("quarantine", TABLE)

    assert (row["line"], row["raw"], row["partner"], "TBD" in row["reason"]) == (4, RAW, "acme", True)
    assert cli.json("quarantine", TABLE, "--partner", "beta") == []
    assert "TBD" in cli("quarantine", TABLE).stdout


@pytest.mark.usefixtures("bad_row")
def test_no_cell_of_a_report_is_a_formula(cli, tmp_path):
    cli("quarantine", TABLE, "-o", "report.xlsx")
    cli("quarantine", TABLE, "-o", "report.csv")

    file, line, _, raw = openpyxl.load_workbook(tmp_path / "report.xlsx").active[2]
    assert (file.value, line.value, raw.value, raw.data_type) == ("b.csv", 4, RAW, "s")
    [row] = csv.DictReader((tmp_path / "report.csv").read_text("utf-8-sig").splitlines())
    assert (row["file"], row["row"]) == ("b.csv", "'=2+2,cup;'=1+1,TBD,2025-04-01")


@pytest.mark.usefixtures("bad_row")
def test_a_report_never_mixes_partners(cli, home):
    home.load("c.csv", sales(20, 30) + "50,cup,TBD,2025-04-01\n", partner="beta")

    assert "--partner" in cli("quarantine", TABLE, "-o", "report.csv", code=1).stderr


@pytest.mark.usefixtures("bad_row")
def test_replay_applies_fixes(cli, home):
    [receipt] = cli.json("replay", TABLE, "--fix", "price", "TBD", "4.50", "--fix", "sale_id", "=2+2", "8")

    assert (receipt["replayed"], home.column("price")[-1]) == (1, Decimal("4.50"))
