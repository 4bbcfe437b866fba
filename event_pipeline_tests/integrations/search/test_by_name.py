import pytest

from event_pipeline_tests.homes import TABLE, sales


@pytest.fixture(autouse=True)
def _by_name(home):
    home.configure(tables={TABLE: {"mode": "by_name"}})


def test_a_file_replaces_only_its_namesake(home):
    home.load("a.csv", sales(1, 3))
    home.load("b.csv", sales(11, 2))
    assert home.send("a.csv", sales(21, 2)).status == "loaded"
    assert home.column("sale_id") == [11, 12, 21, 22]
    assert home.send("a.csv", sales(1, 3)).status == "loaded"
    assert home.send("a.csv", sales(1, 3)).status == "duplicate"
    assert home.column("sale_id") == [11, 12, 1, 2, 3]


def test_a_version_approved_late_does_not_replace_a_later_one(home):
    home.load("a.csv", sales(1, 3))
    held = home.send("a.csv", sales(11, 2, ",courier", ",Swift Post"))
    home.load("a.csv", sales(21, 2))
    home.approve(held.plan)
    assert home.column("sale_id") == [21, 22]
