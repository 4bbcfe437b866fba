"""The 1,000th load into a table against the 10th, with no maintenance between them.

A load is one small file with one bad row, from registration to reconciliation, so it commits to the table and to its
quarantine. Dagster is left out, since its fixed cost would flatter the ratio. The late loads take turns with early
loads into fresh homes, so that both meet the same machine. Means are compared, which count the merges of manifests.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from meter import Bench, Figure

from event_pipeline.core import ingest
from event_pipeline.core.intake import discovery
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.views import tables
from event_pipeline.ledger import files
from event_pipeline.settings import SETTINGS_FILE, load_settings

TABLE = "bench.rows"
EARLY = range(7, 15)
SAMPLES = 64
REQUIRED = 3


class Loader:
    def __init__(self, home: Path) -> None:
        home.mkdir()
        (home / SETTINGS_FILE).write_text("matching: {embedding_model: null}\nsensors: {quiet_seconds: 0}\n")
        self.pipeline, self.loads = Pipeline(load_settings(home)), 0

    def load(self) -> tuple[float, float]:
        """Seconds for the whole load, and for the part of it that is reconciliation."""
        self.loads += 1
        path = self.pipeline.settings.home / f"{self.loads}.csv"
        rows = (f"{self.loads * 100 + n},label {n % 7},{n}.25\n" for n in range(100))
        path.write_text(f"id,label,amount\n{''.join(rows)}1,a,1.25,extra\n")
        started = time.perf_counter()
        offers = discovery.offers_at(self.pipeline, [str(path)], "partner", TABLE)
        [receipt] = ingest.ingest(self.pipeline, offers, "benchmark")
        with self.pipeline.ledger.read() as db:
            [file] = files.among(db, "id", [receipt.id])
        loaded = time.perf_counter()
        found = tables.reconcile(self.pipeline.ledger, self.pipeline.lake, file.batch)
        ended = time.perf_counter()
        if (found.loaded, found.quarantined, found.faults) != (100, 1, []):
            raise SystemExit(f"Load {self.loads} went wrong: {receipt.reason} {found}")
        return ended - started, ended - loaded


def main(commits: int = 1000) -> float:
    """Prints the figures, and returns the ratio for the whole load."""
    with tempfile.TemporaryDirectory() as folder:
        old, early, late = Loader(Path(folder, "old")), [], []
        while old.loads < commits - SAMPLES // 2:
            old.load()
        while len(late) < SAMPLES:
            young = Loader(Path(folder, str(len(late))))
            while young.loads < EARLY.start - 1:
                young.load()
            for _ in EARLY:
                early.append(young.load())
                late.append(old.load())
        started = time.perf_counter()
        count = len(old.pipeline.lake.open(TABLE).data_files())
        listing = time.perf_counter() - started
    ratios = []
    for place, part in enumerate(("whole load", "reconciliation")):
        first, last = (1000 * mean(times[place] for times in side) for side in (early, late))
        ratios.append(last / first)
        print(f"{part}: {first:.0f} ms at commit 10, {last:.0f} ms at commit {commits:,}: {ratios[-1]:.2f}x")
    print(f"listing all {count:,} data files: {1000 * listing:.0f} ms")
    return ratios[0]


def figures(bench: Bench) -> Iterator[Figure]:
    yield Figure("The 1,000th commit, against the 10th", main(), REQUIRED)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])) > REQUIRED)
