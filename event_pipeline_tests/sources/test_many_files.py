"""A sensor takes a source's files a few at a time, and asks the ledger only about what has changed."""

import os
import time
import tracemalloc
from functools import partial
from random import Random
from threading import Event

import dagster as dg
import pytest

from event_pipeline.core.intake import arrivals, discovery
from event_pipeline.defs import sensors
from event_pipeline.defs.names import STANDALONE
from event_pipeline.ledger import cursors, files, stamps, tombstones
from event_pipeline.sources import local, pieces
from event_pipeline.sources.listing import Listed
from event_pipeline.sources.pages import Pages, Shelf
from event_pipeline.sources.s3 import S3Source
from event_pipeline.sources.scratch import Spool
from event_pipeline_tests.homes import sales


def look(home):
    [feed] = home.pipeline.settings.feeds
    return discovery.watch(home.pipeline, feed, *feed.sources)


def names(intake):
    return [file.origin.rpartition("/")[2] for file in intake.fresh]


@pytest.fixture
def two_at_once(home, monkeypatch):
    monkeypatch.setattr(discovery, "FILES_AT_ONCE", 2)
    home.configure(batches={"max_files": 2})


@pytest.fixture
def small_pieces(monkeypatch):
    for module in (local, pieces):
        monkeypatch.setattr(module, "USUAL_FILES", 4)
    monkeypatch.setattr(local, "_FINE_SECONDS", -1)
    monkeypatch.setattr(local, "_COARSE_SECONDS", -1)


@pytest.fixture
def asked(monkeypatch):
    """The uris that the ledger was asked about."""
    uris, versions = [], stamps.versions
    monkeypatch.setattr(stamps, "versions", lambda db, feed, some: uris.extend(some) or versions(db, feed, some))
    return uris


def put_backwards(folder, count):
    for age in range(count):
        folder.put(f"acme/{age}.csv", sales(10 * age, 1))
        os.utime(folder.path / f"acme/{age}.csv", (1e9 - age,) * 2)


@pytest.mark.parametrize("kind", ["folder", "s3", "s3_with_queue", "drive_folder", "sharepoint_folder", "sftp_folder"])
def test_a_backlog_is_taken_without_the_source_and_each_file_once(home, two_at_once, request, kind):
    place = request.getfixturevalue(kind)
    for number in range(5):
        place.put(f"acme/{number}.csv", sales(10 * number, 1))
    place.configure(home)
    taken = [look(home)]
    with place.outage():
        taken += [look(home), look(home)]

    assert [(len(each.fresh), each.has_more) for each in taken] == [(2, True), (2, True), (1, False)]
    assert sorted(name for each in taken for name in names(each)) == [f"{number}.csv" for number in range(5)]
    assert names(look(home)) == []


@pytest.mark.both_ledgers
def test_a_backlog_goes_oldest_first_and_before_later_files_even_after_a_crash(home, two_at_once, folder, monkeypatch):
    put_backwards(folder, 5)
    folder.configure(home)
    taken = names(look(home))
    folder.put("acme/later.csv", sales(90, 1))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(discovery.Position, "save", lambda *_: 1 / 0)
        look(home)

    look(home)  # it goes over the same two again

    assert [taken, *(names(look(home)) for _ in range(3))] == [["4.csv", "3.csv"], ["0.csv"], ["later.csv"], []]
    with home.pipeline.ledger.read() as db:
        noted = [file.uri.rpartition("/")[2] for file in files.find(db)]
    assert noted == ["4.csv", "3.csv", "2.csv", "1.csv", "0.csv", "later.csv"]


def test_a_look_that_outlasts_its_tick_goes_on_and_a_later_tick_tells_of_it(home, two_at_once, s3, monkeypatch):
    may_end, listings = Event(), []

    def slow_listing(*_):
        listings.append(may_end.wait(60))
        yield from (Listed(f"{s3.uri}/acme/{number}.csv", "tag@1", 1, 1) for number in range(5))

    monkeypatch.setattr(S3Source, "list", slow_listing)
    s3.configure(home)
    [feed] = home.pipeline.settings.feeds
    made = sensors.source_sensor(home.pipeline.settings, STANDALONE, feed, *feed.sources)
    sensor = partial(made, dg.build_sensor_context())
    with monkeypatch.context() as patch:
        patch.setattr(sensors, "TICK_SECONDS", 0)
        assert all(sensor().skip_message.startswith("Still looking") for _ in range(2))
    may_end.set()

    assert sensor().skip_message.startswith("Noted 5 files") and listings == [True]
    assert sensor().skip_message == "No new files."


def test_a_backlog_of_another_folder_is_not_taken(home, two_at_once, folder):
    put_backwards(folder, 3)
    (link := home.path / "drops").symlink_to(folder.path)
    home.configure(feeds=[{"name": "drops", "sources": ["drops"]}])
    assert look(home).has_more
    link.unlink()
    assert names(look(home)) == []


def test_a_backlogs_files_come_again_if_their_partner_was_being_forgotten(home, two_at_once, drive_folder, monkeypatch):
    for number in range(4):
        drive_folder.put(f"acme/{number}.csv", sales(10 * number, 1))
    drive_folder.configure(home)
    taken = names(look(home))
    with monkeypatch.context() as patch:
        patch.setattr(arrivals.tombstones, "being_forgotten", lambda db: {"acme"})
        assert names(look(home)) == []

    assert sorted(taken + names(look(home))) == [f"{number}.csv" for number in range(4)]


def test_a_position_that_is_cleared_during_a_tick_is_not_stored_in_part(home, two_at_once, folder, monkeypatch):
    folder.configure(home)
    look(home)
    put_backwards(folder, 3)

    def register_and_clear(pipeline, offers):
        with pipeline.ledger.write() as db:
            cursors.clear(db)
        return arrivals.register(pipeline, offers)

    with monkeypatch.context() as patch:
        patch.setattr(discovery, "register", register_and_clear)
        look(home)
    with home.pipeline.ledger.read() as db:
        assert db.execute(cursors.cursors.select()).all() == []
    assert names(look(home)) == ["0.csv"]


@pytest.mark.both_ledgers
def test_only_pieces_that_changed_are_compared_with_the_ledger(home, folder, small_pieces, asked):
    for number in range(120):
        folder.put(f"{['acme', 'acme/deep/er', 'excluded', 'forgotten'][number % 4]}/{number}.csv", "")
    folder.configure(home, exclude=["excluded/"])
    with home.pipeline.ledger.write() as db:
        gone = local.LocalSource(folder.path / "forgotten").list()
        tombstones.add(db, [tombstones.of_listing(item.uri, item.fingerprint) for item in gone])
    assert [len(look(home).fresh) for _ in range(2)] == [60, 0]

    asked.clear()
    assert (names(look(home)), asked) == ([], [])
    folder.put("acme/new.csv", "")
    assert names(look(home)) == ["new.csv"] and len(asked) < 60


def test_a_version_that_returns_between_two_ticks_is_a_delivery(home, s3, monkeypatch):
    listing = [Listed(f"{s3.uri}/acme/a.csv", "first@1", 1, 1)]
    monkeypatch.setattr(S3Source, "list", lambda *_: iter(listing))
    s3.configure(home)
    assert [names(look(home)) for _ in range(3)] == [["a.csv"], [], []]
    by_hand = arrivals.Offer(listing[0]._replace(fingerprint="second@2"), "drops", "acme", None)
    arrivals.register(home.pipeline, [by_hand])

    assert [names(look(home)) for _ in range(2)] == [["a.csv"], []]


def test_ticks_note_what_comparing_every_file_would(home, folder, small_pieces, monkeypatch):
    monkeypatch.setattr(local, "_MOST_OPEN_FOLDERS", 2)
    random, noted = Random(3), {}
    folder.configure(home, exclude=["*.txt"])
    for step in range(40):
        for _ in range(random.choice([0, 1, 1, 8])):
            name = f"acme/{random.choice(['', 'a/', 'a/b/c/', '.d/'])}{random.randrange(20)}"
            name += random.choice([".csv", ".csv", ".txt", ".part"])
            is_deleted = (folder.path / name).exists() and random.random() < 0.5
            folder.delete(name) if is_deleted else folder.put(name, "x" * step)
        there = {str(path): path.stat() for path in folder.path.rglob("*.csv") if ".d" not in path.parts}
        new = {path: status for path, status in there.items() if noted.get(path) != local._fingerprint(status)}
        assert [file.origin for file in look(home).fresh] == sorted(new, key=lambda path: (new[path].st_mtime, path))
        noted |= {path: local._fingerprint(status) for path, status in new.items()}


def test_a_file_is_taken_once_its_quiet_period_ends(home, folder, small_pieces, monkeypatch):
    put_backwards(folder, 3)
    folder.configure(home)
    home.configure(sensors={"quiet_seconds": 600})
    assert names(look(home)) == names(look(home)) == []
    monkeypatch.setattr(local.time, "time", lambda later=time.time() + 601: later)  # noqa: B008
    assert names(look(home)) == ["2.csv", "1.csv", "0.csv"]


def test_memory_does_not_follow_the_listing_and_no_transaction_spans_it(home, s3, two_at_once, monkeypatch):
    def peak(count):
        def listing(*_):
            for number in range(count):
                assert number % 1000 or not home.pipeline.ledger.engine.pool.checkedout()
                yield Listed(f"{s3.uri}/acme/{count}-{number}.csv", "tag@1", 1, -number)

        with home.pipeline.ledger.write() as db:
            cursors.clear(db)
        monkeypatch.setattr(S3Source, "list", listing)
        tracemalloc.start()
        try:
            assert names(look(home))[0] == f"{count}-{count - 1}.csv"
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    monkeypatch.setattr(discovery, "FILES_AT_ONCE", 100)
    monkeypatch.setattr(pieces, "MOST_FILES", 100)
    s3.configure(home)
    home.pipeline.sources.watched(home.pipeline.settings.feeds[0].sources[0])
    peak(200)
    assert peak(3000) - peak(500) < 2500 * 40


def test_a_spool_gives_each_uri_once_oldest_first():
    first, second = Listed("b", "1", 1, 1.5, "f", True, "@1", False), Listed("a", "2", 2, 2)
    assert list(Spool([second._replace(modified=0), second, first])) == [first, second]


def test_a_shelf_is_a_mapping_that_outlasts_its_process():
    random, expected, stored = Random(5), {}, {}
    for turn in range(8):
        shelf = Shelf(pages := Pages(stored, stored.get), "some", start_empty=turn == 4)
        expected = {} if turn == 4 else expected
        for _ in range(100):
            key, value = f"é{random.randrange(150)}", random.choice([None, turn, ["a", turn]])
            assert shelf.get(key) == expected.get(key)
            shelf.put(key, value)
            expected[key] = value
        shelf.save()
        stored = {name: text for name, text in (stored | dict(pages.changes())).items() if text}
        kept = dict(Shelf(Pages(stored, stored.get), "some").items())
        assert kept == {key: value for key, value in expected.items() if value is not None}
