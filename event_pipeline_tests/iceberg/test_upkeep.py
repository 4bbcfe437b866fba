from datetime import UTC, datetime, timedelta

from event_pipeline.iceberg import upkeep
from event_pipeline_tests.homes import TABLE, sales


def test_kept_snapshots_and_young_files_survive(home):
    first = home.load("a.csv", sales(1, 2))
    kept = home.pipeline.lake.open(TABLE)
    second = home.load("b.csv", sales(3, 2))
    home.load("c.csv", sales(5, 2))
    home.approve(home.unload(first, second))
    before = home.pipeline.lake.open(TABLE)

    live = upkeep.expire_snapshots(upkeep.rewrite_manifests(before), keep=[kept.snapshot_id])

    assert upkeep.remove_orphans(live, datetime.now(UTC) - timedelta(hours=1)) == 0
    assert upkeep.remove_orphans(live, datetime.now(UTC) + timedelta(hours=1)) > 0
    assert len(list(home.path.rglob("*.parquet"))) == 2
    assert (live.marker, live.row_count, len(live.iceberg.snapshots())) == (before.marker, 2, 2)
    assert [n for batch in live.at_marker(kept.marker).batches() for n in batch["sale_id"].to_pylist()] == [1, 2]
    home.load("d.csv", sales(7, 1))
    assert home.column("sale_id") == [5, 6, 7]
