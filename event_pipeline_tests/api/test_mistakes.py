"""A mistake is named, and never reads as all clear."""

import pytest

from event_pipeline import Home, PipelineError
from event_pipeline.matching.columns import Match
from event_pipeline.plans.file_questions import about_table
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


@pytest.mark.parametrize("command", ["replay", "quarantine"])
def test_an_unknown_partner_is_refused_with_the_real_ones(home, cli, command):
    home.load("a.csv", sales(1, 5), partner="north")
    assert 'no files from "nort". Its partners are: north.' in cli(command, TABLE, "--partner", "nort", code=1).stderr
    cli(command, TABLE, "--partner", "north")


def test_a_preview_cannot_be_approved(home):
    plan = home.send("a.csv", sales(1, 5)).plan
    with pytest.raises(PipelineError, match="original plan with the same edits"):
        home.approve(home.preview(plan, skip="item"))


def test_a_file_that_cannot_be_unloaded_or_restored_has_its_status_named(home):
    first, again = home.load("a.csv", sales(1, 5)), home.send("b.csv", sales(1, 5))
    with pytest.raises(PipelineError, match=r"b\.csv, is a duplicate, and not loaded"):
        home.unload(again)
    with pytest.raises(PipelineError, match=r"a\.csv, is loaded, and not unloaded"):
        home.restore(first)


@pytest.mark.parametrize(("share", "cause"), [(1, "its subject seems to differ"), (0.2, "20% of the columns match")])
def test_a_file_that_does_not_belong_is_told_why(share, cause):
    match = Match(columns=(), related=False, share=share, coverage=share)
    assert cause in about_table(TABLE, match, True, 0.5).text
