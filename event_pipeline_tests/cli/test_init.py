import re

import pytest

from event_pipeline.matching.intent import load_intents
from event_pipeline.settings import HOME_VARIABLE, SETTINGS_FILE, Settings, load_settings


@pytest.fixture
def folder(real_cli, tmp_path, monkeypatch):
    monkeypatch.setenv(HOME_VARIABLE, str(tmp_path / "new"))
    real_cli("init")
    return tmp_path / "new"


def test_it_changes_no_behaviour(folder, tmp_path):
    assert load_settings(folder) == Settings(home=folder)
    assert (folder / "inbox").is_dir() and list((folder / "prompts" / "tables").glob("*.md"))
    assert load_intents(folder).keys() == load_intents(tmp_path).keys()


def test_its_examples_load_and_state_the_true_defaults(folder, monkeypatch):
    monkeypatch.setenv("LEDGER_URL", "sqlite://")
    monkeypatch.setenv("CATALOG_TOKEN", "token")
    path = folder / SETTINGS_FILE
    path.write_text(re.sub(r"(?m)^# ", "", path.read_text()))
    written, usual = load_settings(folder), Settings(home=folder)
    assert len(written.feeds) == 2
    for section in ("matching", "quarantine", "sensors", "batches", "limits"):
        assert section in written.model_fields_set and getattr(written, section) == getattr(usual, section)


def test_it_never_overwrites(real_cli, folder):
    (folder / SETTINGS_FILE).write_text("mine")
    (folder / "prompts" / "README.md").unlink()
    assert real_cli.json("init")["created"] == ["prompts/README.md"]
    assert (folder / SETTINGS_FILE).read_text() == "mine"


def test_the_command_that_it_suggests_opens_the_same_home(folder, real_cli, monkeypatch):
    assert f"{HOME_VARIABLE}={folder} event-pipeline up" in real_cli("init").stdout
    monkeypatch.chdir(folder)
    assert HOME_VARIABLE not in real_cli("init").stdout
