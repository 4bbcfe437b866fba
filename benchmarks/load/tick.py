"""A sensor's look at a folder of files that the ledger knows, against a bare listing with each file's status.

Both are timed inside one process, since a sensor lives in one that keeps running.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from meter import Bench, Figure

from event_pipeline.core.intake import discovery
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.settings import SETTINGS_FILE, load_settings

ROUNDS = 7


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main(count: int = 100_000) -> tuple[float, float]:
    """Seconds for the tick, and for the listing."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        (home / SETTINGS_FILE).write_text("sensors: {quiet_seconds: 0}\n")
        (folder := home / "inbox" / "partner").mkdir(parents=True)
        for number in range(count):
            (folder / f"deliveries-{number}.csv").touch()
        pipeline = Pipeline(load_settings(home))
        feed = pipeline.settings.feeds[0]

        def tick() -> int:
            return len(discovery.watch(pipeline, feed, feed.sources[0]).fresh)

        def listing() -> list[int]:
            return [entry.stat().st_size for entry in os.scandir(folder)]

        if (found := sum(iter(tick, 0))) != count:
            raise SystemExit(f"The first ticks found {found:,} new files, not {count:,}.")
        ticks, listings = zip(*((_seconds(tick), _seconds(listing)) for _ in range(ROUNDS)), strict=True)
    return median(ticks), median(listings)


def figures(bench: Bench) -> Iterator[Figure]:
    ours, bare = main()
    detail = f"{ours:.2f} s against {bare:.2f} s"
    yield Figure("A sensor tick with 100,000 known files, against a bare listing", ours / bare, 2, detail)


if __name__ == "__main__":
    print("tick {:.2f} s, listing {:.2f} s".format(*main(*map(int, sys.argv[1:]))))
