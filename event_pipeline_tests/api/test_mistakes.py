"""A mistake is named, and never reads as all clear."""

import pytest

from event_pipeline import Home, PipelineError
from event_pipeline.settings import HOME_VARIABLE
from event_pipeline_tests.homes import TABLE, sales


@pytest.mark.parametrize("command", ["verify --deep", "verify --repair", "doctor", "tables", "plans", "maintain"])
def test_a_missing_home_is_refused_and_not_made(real_cli, tmp_path, monkeypatch, command):
    monkeypatch.setenv(HOME_VARIABLE, str(tmp_path / "typo"))
    assert "the folder does not exist" in real_cli(*command.split(), code=1).stderr
    assert not (tmp_path / "typo").exists()


def test_a_file_or_any_other_folder_is_no_home_to_verify(home):
    path = home.write("north.csv", sales(1, 5))
    with pytest.raises(PipelineError, match="is a file"):
        Home(path)
    with Home(path.parent) as other, pytest.raises(PipelineError, match="it has neither"):
        other.verify()


def test_a_home_that_lost_its_ledger_is_still_verified(home):
    home.load("a.csv", sales(1, 5))
    home.close()
    for lost in (*home.settings.state.glob("ledger.db*"), *home.path.glob("*.yaml")):
        lost.unlink()
    with Home(home.path) as damaged:
        assert {each.table for each in damaged.verify().faults} == {TABLE}
