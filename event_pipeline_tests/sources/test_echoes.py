import gzip

import pytest

from event_pipeline.core.intake import discovery
from event_pipeline.core.run import run_batch
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.sources.places import states, tick

pytestmark = pytest.mark.both_ledgers

OLD, NEW = sales(1, 2), sales(1, 2).replace(".25", ".75")
MODES = [{"mode": "snapshot"}, {"mode": "upsert", "key": ["sale_id"]}]


def prices(home):
    return sorted(map(str, home.column("price")))


def watch_both(home, mode, *places):
    sections = {name: value for place in places for name, value in place.sections().items()}
    feed = {"name": "drops", "table": TABLE, "sources": [place.uri for place in places]}
    home.configure(feeds=[feed], tables={TABLE: mode}, **sections)


@pytest.mark.parametrize("mode", MODES, ids=["snapshot", "upsert"])
def test_a_late_copy_in_a_second_source_brings_no_old_rows_back(home, mode, drive_folder, sharepoint_folder):
    watch_both(home, mode, drive_folder, sharepoint_folder)
    for name, body in (("acme/1.csv", OLD), ("acme/2.csv", NEW)):
        drive_folder.put(name, body)
        tick(home)

    sharepoint_folder.put("acme/first.csv", OLD)
    assert (states(tick(home)), prices(home)) == (["duplicate"], ["1.75", "2.75"])

    for place in (sharepoint_folder, drive_folder):
        place.put("acme/3.csv", OLD)
    assert (states(tick(home)), prices(home)) == (["loaded", "duplicate"], ["1.25", "2.25"])


def test_a_copy_is_known_even_if_its_batch_runs_first(home, folder, s3):
    home.load("first.csv", sales(50, 2))
    watch_both(home, MODES[0], folder, s3)
    folder.put("acme/1.csv", OLD)
    folder.put("acme/2.csv", NEW)
    s3.put("acme/1.csv", OLD)
    [feed] = home.pipeline.settings.feeds

    for batch in reversed([discovery.watch(home.pipeline, feed, source).batches[0] for source in feed.sources]):
        run_batch(home.pipeline, batch)

    assert prices(home) == ["1.75", "2.75"]


def test_a_rotated_file_is_no_delivery_but_ingesting_it_by_name_is(home, folder):
    watch_both(home, MODES[0], folder)
    home.write("acme/now.csv.gz", gzip.compress(OLD.encode()), folder.path)
    tick(home)
    home.write("acme/next.csv", NEW, folder.path)
    tick(home)
    folder.rename("acme/now.csv.gz", "acme/before.csv.gz")
    folder.rename("acme/next.csv", "acme/now.csv.gz")

    assert (states(tick(home)), prices(home)) == (["duplicate"] * 2, ["1.75", "2.75"])
    home.ingest(folder.path / "acme/before.csv.gz")
    assert prices(home) == ["1.25", "2.25"]
