import shutil

import pytest

from event_pipeline.cli import demo
from event_pipeline.matching import embedding
from event_pipeline.settings import HOME_VARIABLE


def test_the_story_runs_through_dagster_and_leaves_the_users_things_alone(real_cli, home, tmp_path, monkeypatch):
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path / "users_instance"))
    told = real_cli("demo").stdout
    assert told.count("The demo approves it.") == 2 and told.count("Nobody was asked") == 1
    assert f"DAGSTER_HOME= {HOME_VARIABLE}=event-pipeline-demo/1 " in told
    assert real_cli.json("files") == [] and not (tmp_path / "users_instance").exists()

    monkeypatch.setenv(HOME_VARIABLE, "event-pipeline-demo/1")
    [table] = real_cli.json("tables")
    assert (table["version"], table["rows"]) == (2, 20)
    [stranger] = real_cli.json("plans")
    assert stranger["table"] != table["name"]


def test_it_can_be_run_twice(cli):
    first, second = cli.json("demo"), cli.json("demo", "--yes")
    assert first["home"] != second["home"]
    for run in (first, second):
        assert [receipt["status"] for receipt in run["receipts"]] == ["loaded", "loaded", "loaded", "held"]


@pytest.mark.parametrize("header", ["Show Time", "Doors"])
def test_it_says_so_when_the_model_is_missing_and_a_file_is_asked_about(cli, tmp_path, monkeypatch, header):
    def unreachable(_):
        raise ConnectionError("no network")

    monkeypatch.setattr(embedding, "_locate", unreachable)
    monkeypatch.setattr(demo, "SAMPLES", shutil.copytree(demo.SAMPLES, tmp_path / "samples"))
    for path in (demo.SAMPLES / "story.yaml", demo.SAMPLES / "tidewater" / "shows.csv"):
        path.write_text(path.read_text().replace("Starts At", header))
    told = " ".join(cli("demo").stdout.split())
    assert told.count("could not be loaded") == 1 and "Nobody was asked" not in told
    assert told.count("The demo approves it.") == 3 and "version 2, with 20 rows" in told
