import errno
import re
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from sqlalchemy.exc import OperationalError

from event_pipeline.cli.main import COMMANDS
from event_pipeline.core.run import run_batch
from event_pipeline.defs import in_process
from event_pipeline.settings import SETTINGS_FILE
from event_pipeline_tests.homes import sales

PROGRAM = [sys.executable, "-X", "importtime", "-c", "from event_pipeline.cli.main import main; main()"]


def imported_by(*words):
    done = subprocess.run([*PROGRAM, *words], capture_output=True, text=True, check=True)
    return set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))


def test_quick_commands_import_nothing_heavy(home):
    home.load("a.csv", sales(1, 5))
    assert {"click", "dagster", "pydantic", "sqlalchemy", "pyarrow"} & imported_by("--help") == {"click"}
    assert {"sqlalchemy", "dagster", "pyiceberg"} & imported_by("plans") == {"sqlalchemy"}
    assert {"dagster", "pyiceberg"} & imported_by("tables") == {"pyiceberg"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_flag_is_in_the_manual(real_cli, name):
    manual = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").rglob("*.md"))
    flags = set(re.findall(r"--[a-z-]+", real_cli(name, "--help").stdout)) - {"--help"}
    assert f"`{name}" in manual and not {flag for flag in flags if flag not in manual}


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        (["ingest", "missing.csv"], 1, "missing.csv: No such file"),
        (["ingest", "ftp://host/a.csv"], 1, "not a kind of source"),
        (["ingest", ""], 2, "path is empty"),
        (["plan", "0000"], 1, 'no plan "0000"'),
        (["approve", "0000"], 1, 'no plan "0000"'),
        (["reject", "0000"], 2, "--reason"),
        (["schema", "shop.none"], 1, 'no table "shop.none"'),
        (["query", "SELECT 1", "-o", "no/such.csv"], 1, "there is no folder"),
        (["nonsense"], 2, "No such command"),
    ],
)
def test_a_mistake_is_told_to_people_and_programs(cli, words, code, cause):
    told = cli(*words, code=code)
    assert cause in told.stderr and not told.stdout
    assert cause in cli.json(*words, code=code)["error"]


def test_a_bad_setting_is_named(cli, home):
    (home.path / SETTINGS_FILE).write_text("matchng: {}")
    assert "matchng: there is no such setting" in cli.json("plans", code=1)["error"]


def test_a_missing_bucket_is_named(cli, bucket):
    assert f"{bucket.name}-gone" in cli.json("ingest", f"s3://{bucket.name}-gone/in/", code=1)["error"]


@pytest.mark.parametrize(
    ("failure", "code", "cause"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), 1, "The disk is full"),
        (OperationalError("INSERT", ["private"], sqlite3.OperationalError("disk is full")), 1, "disk is full"),
        (KeyboardInterrupt(), 130, "Interrupted"),
    ],
)
def test_a_run_that_stops(cli, home, monkeypatch, failure, code, cause):
    def stop(*_):
        raise failure

    monkeypatch.setattr(in_process, "run_batch", stop)
    message = cli.json("ingest", home.write("a.csv", sales(1, 5)), code=code)["error"]
    assert cause in message and "private" not in message


def test_a_chatty_library_cannot_spoil_the_json(cli, home, monkeypatch):
    monkeypatch.setattr(in_process, "run_batch", lambda *given: (print("hello"), run_batch(*given)))
    assert cli.json("ingest", home.write("a.csv", sales(1, 5)), "--yes")[0]["status"] == "loaded"


def test_a_closed_pipe_is_no_crash(home):
    words = [PROGRAM[0], *PROGRAM[3:], "query", "FROM range(10000000)", "--format", "csv"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "range\n"
        process.stdout.close()
        assert process.stderr.read() == "The output was closed before all of it was written.\n"
        assert process.wait() == 141
