import io
import shutil

from event_pipeline.cli import demo
from event_pipeline.cli.demo_story import read_story
from event_pipeline.cli.demo_telling import Telling
from event_pipeline.matching import embedding
from event_pipeline.settings import HOME_VARIABLE


def test_the_story_runs_through_dagster_and_leaves_the_users_things_alone(real_cli, home, tmp_path, monkeypatch):
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path / "users_instance"))
    told = real_cli("demo").stdout
    assert told.count("The demo approves it.") == 3 and told.count("Nobody was asked") == 2
    assert '{"Till":"North gate"}' in told and '"400" is out of range (Range: 1 to 10)' in told
    assert f"DAGSTER_HOME= {HOME_VARIABLE}=event-pipeline-demo/1 " in told
    assert real_cli.json("files") == [] and not (tmp_path / "users_instance").exists()

    monkeypatch.setenv(HOME_VARIABLE, "event-pipeline-demo/1")
    tables = {table["name"]: (table["version"], table["rows"]) for table in real_cli.json("tables")}
    assert tables == {"events.music_events": (2, 20), "events.ticket_sales": (1, 4)}
    [stranger] = real_cli.json("plans")
    assert stranger["table"] not in tables


def test_it_can_be_run_twice(cli):
    first, second = cli.json("demo"), cli.json("demo", "--yes")
    assert first["home"] != second["home"]
    for run in (first, second):
        assert [receipt["status"] for receipt in run["receipts"]] == ["loaded", "loaded", "loaded", "held", "loaded"]


def test_it_says_so_when_the_model_is_missing_and_a_file_is_asked_about(cli, tmp_path, monkeypatch):
    def unreachable(_):
        raise ConnectionError("no network")

    monkeypatch.setattr(embedding, "_locate", unreachable)
    monkeypatch.setattr(demo, "SAMPLES", shutil.copytree(demo.SAMPLES, tmp_path / "samples"))
    for path in (demo.SAMPLES / "story.yaml", demo.SAMPLES / "tidewater" / "shows.csv"):
        path.write_text(path.read_text().replace("Starts At", "Doors"))
    told = " ".join(cli("demo").stdout.split())
    assert told.count("could not be loaded") == 1 and told.count("Nobody was asked") == 1
    assert told.count("The demo approves it.") == 4 and "version 2, with 20 rows" in told
    assert "version 1, with 4 rows" in told


def test_declining_the_declaration_ends_the_story_with_no_table(home, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    declared = [act for act in read_story(demo.SAMPLES) if act.declaration]
    assert Telling(demo.SAMPLES, home.path, pauses=True).tell(declared) == []
    assert "so it stops here" in capsys.readouterr().out
    assert home.tables() == [] and len(home.plans()) == 1
