"""The peak memory of a process that ticks over a folder of a million files, against a hundredth as many."""

import os
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from meter import Bench, Cost, Figure, measured

from event_pipeline.core.intake import discovery
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.settings import SETTINGS_FILE, load_settings
from event_pipeline.sources.local import LocalSource

LINKS_A_FILE = 1000  # links are made much faster than files
NEW = 3
_LOADED = """
INSERT INTO files (revision, batch, feed, partner, origin, fingerprint, size, uri, arrived_at, state,
                   rows_read, rows_loaded, rows_quarantined, rows_superseded)
SELECT 0, 'earlier', 'inbox', 'partner', uri, fingerprint, 0, uri, datetime(), 'loaded', 0, 0, 0, 0
FROM listed ORDER BY uri
"""


def fill(folder: Path, count: int) -> None:
    folder.mkdir(parents=True)
    for number in range(count):
        path = f"{folder}/deliveries-{number}.csv"
        if number % LINKS_A_FILE:
            os.link(f"{folder}/deliveries-{number - number % LINKS_A_FILE}.csv", path)
        else:
            Path(path).touch()


def make_home(home: Path, inbox: Path) -> Path:
    home.mkdir()
    (home / SETTINGS_FILE).write_text(f"sensors: {{quiet_seconds: 0}}\nfeeds: [{{name: inbox, sources: ['{inbox}']}}]")
    return home


def note_as_loaded(home: Path, inbox: Path) -> None:
    with closing(Pipeline(load_settings(home))) as pipeline:
        path = pipeline.ledger.engine.url.database
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("PRAGMA cache_size = -500000; CREATE TEMP TABLE listed (uri, fingerprint, stamp)")
        rows = ((item.uri, item.fingerprint, item.stamp) for item in LocalSource(inbox).list())
        db.executemany("INSERT INTO listed VALUES (?, ?, ?)", rows)
        db.execute(_LOADED)
        db.execute("INSERT INTO stamps SELECT row_number() OVER (ORDER BY uri), 'partner', stamp FROM listed")


def tick(*expected: int) -> None:
    """In the measured process: one look for each number of files that it should note."""
    pipeline = Pipeline(load_settings(Path.cwd()))
    [feed] = pipeline.settings.feeds
    if (found := tuple(len(discovery.watch(pipeline, feed, *feed.sources).fresh) for _ in expected)) != expected:
        raise SystemExit(f"The ticks noted {found} files, not {expected}.")


def _costs(folder: Path, count: int) -> tuple[Cost, Cost]:
    """With the files known, and with all of them new."""
    fill((inbox := folder.resolve() / "inbox") / "partner", count)
    note_as_loaded(known := make_home(folder / "known", inbox), inbox)
    for number in range(NEW):
        (inbox / "partner" / f"new-{number}.csv").touch()
    program, first = (sys.executable, Path(__file__).resolve()), min(count + NEW, discovery.FILES_AT_ONCE)
    second = min(count + NEW - first, first)
    costs = measured(known, *program, NEW, 0), measured(make_home(folder / "new", inbox), *program, first, second)
    shutil.rmtree(folder)
    return costs


def figures(bench: Bench) -> Iterator[Figure]:
    many, few = bench.scaled(1_000_000), 10_000
    large, small = (_costs(bench.folder / "sensor", count) for count in (many, few))
    for what, ours, theirs in zip(("known", "new"), large, small, strict=True):
        work = f"A sensor's peak memory with {many:,} {what} files, against {few:,}"
        yield Figure(work, ours.mebibytes / theirs.mebibytes, 1.2, f"{ours} against {theirs}")


if __name__ == "__main__":
    tick(*map(int, sys.argv[1:]))
