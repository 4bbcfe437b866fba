"""Homes that the release wrote."""

from event_pipeline.ops.verify import runner
from event_pipeline_tests.homes import sales
from event_pipeline_tests.release import written_by_release


def test_a_released_home_opens_whole_and_carries_on(home):
    written_by_release(home, 'home.load("a.csv", sales(1, 5))\nhome.send("b.csv", sales(6, 2, ",courier", ",Swift"))')

    home.approve(*home.pending())

    assert home.send("copy.csv", sales(1, 5)).status == "duplicate"
    assert (home.column("sale_id"), runner.verify(home.pipeline).findings) == (list(range(1, 8)), [])
