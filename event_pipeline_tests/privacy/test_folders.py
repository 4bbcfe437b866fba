import os
import stat

import pytest

from event_pipeline.core.views import tables
from event_pipeline_tests.homes import TABLE, Home, sales


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_new_state_folder_is_private_whatever_the_umask(tmp_path):
    usual = os.umask(0)
    try:
        home = Home(tmp_path)
    finally:
        os.umask(usual)

    assert (mode(home.pipeline.settings.state), mode(home.path)) == (0o700, 0o777)


@pytest.mark.parametrize(("found", "left"), [(0o755, 0o700), (0o775, 0o700), (0o750, 0o750), (0o2775, 0o2770)])
def test_an_open_folder_is_closed_but_not_to_a_chosen_group(home, found, left):
    home.pipeline.settings.state.chmod(found)
    home.configure()

    assert mode(home.pipeline.settings.state) == left


def test_a_home_that_belongs_to_a_group_shares_its_state_with_it(home):
    state = home.pipeline.settings.state
    state.rename(home.path / "earlier")
    home.path.chmod(0o2775)
    home.configure()

    assert mode(state) & (stat.S_IRGRP | stat.S_IRWXO) == stat.S_IRGRP


def test_a_query_spills_into_the_state_folder(home):
    home.load("a.csv", sales(1, 1))

    [(folder,)] = tables.connect(home.pipeline, TABLE).execute("SELECT current_setting('temp_directory')").fetchall()

    assert folder.startswith(str(home.pipeline.settings.state))
