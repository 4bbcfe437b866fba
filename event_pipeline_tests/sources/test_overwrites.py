"""A local file is known by its bytes, once its size and modified time are no guide."""

import io
import os
import zipfile

import pytest

from event_pipeline.core import ingest
from event_pipeline.core.intake import comparison, discovery, overwrites
from event_pipeline.core.views.receipts import recent_receipts
from event_pipeline.ledger import stamps
from event_pipeline.sources import local
from event_pipeline_tests.homes import TABLE, sales

MODES = [{"mode": "append"}, {"mode": "snapshot"}, {"mode": "by_name"}, {"mode": "upsert", "key": ["sale_id"]}, {}]


class Inbox:
    def __init__(self, home, is_watched):
        self.home, self.is_watched, self.path = home, is_watched, home.path / "inbox"

    def put(self, name, content):
        """As `cp -p` does, from files that all have one modified time."""
        path = self.home.write(name, content, self.path / "acme")
        os.utime(path, (1e9, 1e9))
        return path

    def look(self):
        pipeline = self.home.pipeline
        if not self.is_watched:
            return self.home.ingest(self.path, partner=None, yes=True)
        [feed] = pipeline.settings.feeds
        found = discovery.watch(pipeline, feed, feed.sources[0])
        return ingest.run_intake(pipeline, found, "tester")

    def arrivals(self):
        return len(recent_receipts(self.home.pipeline.ledger, limit=99))


@pytest.fixture(params=[True, False], ids=["sensor", "ingest"])
def inbox(home, request):
    home.configure(feeds=[{"name": "inbox", "sources": ["inbox"], "table": TABLE}])
    return Inbox(home, request.param)


@pytest.fixture
def settled(monkeypatch):
    monkeypatch.setattr(local, "_FINE_SECONDS", -1)
    monkeypatch.setattr(local, "_COARSE_SECONDS", -1)


def drop_stamps(home):
    with home.pipeline.ledger.write() as db:
        db.execute(stamps.stamps.delete())


@pytest.mark.parametrize("rules", MODES, ids=lambda rules: rules.get("mode", "auto"))
def test_new_bytes_are_read_and_old_ones_are_not(home, inbox, settled, rules):
    home.configure(tables={TABLE: rules})
    first = inbox.put("a.csv", sales(10, 3))
    inbox.look()
    inbox.put("b.csv", sales(10, 3).replace(".25", ".75") if "key" in rules else sales(30, 3))
    inbox.look()
    rows = home.rows()

    first.chmod(0o600)
    inbox.look()
    drop_stamps(home)
    inbox.look()
    assert (inbox.arrivals(), home.rows()) == (2, rows)

    inbox.put("a.csv", sales(20, 3))
    for _ in range(2):
        inbox.look()
        assert inbox.arrivals() == 3 and {20, 21, 22} <= set(home.column("sale_id"))


def test_a_write_within_one_tick_of_a_coarse_clock_is_seen(home, inbox, monkeypatch):
    monkeypatch.setattr(local, "_FINE_SECONDS", 9999)
    monkeypatch.setattr(local, "_stamp", lambda status: "@1")
    monkeypatch.setattr(local, "digest_of", lambda versions: "the same")
    for first in (10, 20):
        inbox.put("a.csv", sales(first, 2))
        inbox.look()
    assert home.column("sale_id") == [10, 11, 20, 21]


@pytest.mark.both_ledgers
def test_bytes_are_compared_once_for_each_change_time(inbox, settled, monkeypatch):
    path = inbox.put("a.csv", sales(10, 2))
    compared, compare = [], overwrites._has_changed
    monkeypatch.setattr(overwrites, "_has_changed", lambda *given: compared.append(1) or compare(*given))
    for expected in (0, 1):
        inbox.look()
        inbox.look()
        assert len(compared) == expected
        path.chmod(0o600)


def test_a_tick_with_much_to_compare_leaves_some_for_the_next(home, settled, monkeypatch):
    home.configure(feeds=[{"name": "inbox", "sources": ["inbox"], "table": TABLE}])
    inbox = Inbox(home, is_watched=True)
    for n in (1, 2, 3):
        inbox.put(f"{n}.csv", sales(10 * n, 2))
    inbox.look()
    drop_stamps(home)
    monkeypatch.setattr(comparison, "COMPARING_SECONDS", -1)
    inbox.put("3.csv", sales(40, 2))
    inbox.put("new.csv", sales(60, 2))

    ticks = [[each.file.rpartition("/")[2] for each in inbox.look()] for _ in range(4)]
    assert ticks == [["new.csv"], [], ["3.csv"], []]


def test_a_chmod_brings_back_no_file_that_was_rejected_or_ingested_as_another_partners(home, settled):
    home.configure(feeds=[{"name": "inbox", "sources": ["inbox"], "table": TABLE}])
    inbox = Inbox(home, is_watched=True)
    paths = [inbox.put("a.csv", sales(10, 2)), inbox.put("b.csv", "x,y\n1,2\n")]
    home.ingest(paths[0], partner="other", yes=True)
    home.reject(home.ingest(paths[1])[0].plan, "not wanted")
    for path in paths:
        path.chmod(0o600)

    assert inbox.look() == [] and inbox.arrivals() == 2


def test_a_chmod_brings_back_no_forgotten_file(home, inbox, settled):
    path = inbox.put("a.csv", sales(10, 2))
    inbox.look()
    home.approve(home.forget("acme"))
    path.chmod(0o600)
    inbox.look()

    assert home.rows() == [] and inbox.arrivals() == 0


def test_a_zip_with_a_forgotten_member_is_known_by_its_other_members(home, inbox, settled):
    def zipped(first):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            archive.writestr("gone.csv", sales(10, 2))
            archive.writestr("kept.csv", sales(first, 2))
        return buffer.getvalue()

    home.load("a.csv", sales(10, 2), partner="gone")
    home.approve(home.forget("gone"))
    path = inbox.put("a.zip", zipped(20))
    inbox.look()
    path.chmod(0o600)
    inbox.look()
    assert inbox.arrivals() == 2

    inbox.put("a.zip", zipped(30))
    inbox.look()
    assert home.column("sale_id") == [20, 21, 30, 31]
