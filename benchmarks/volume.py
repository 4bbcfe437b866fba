"""What grows with the number of files, for docs/performance.md. Give it the URL of an empty PostgreSQL database."""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import sqlalchemy as sa
import yaml

from event_pipeline.core import ingest
from event_pipeline.core.intake import discovery
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.defs.in_process import run_batch
from event_pipeline.defs.instance import DEFAULTS
from event_pipeline.ledger import cursors, tables
from event_pipeline.settings import load_settings

BATCH, ROWS, RUNS = 2000, 100, 10


def timed(what, action):
    start, cpu = time.perf_counter(), time.process_time()
    result = action()
    print(f"{what}: {time.perf_counter() - start:.2f} s ({time.process_time() - cpu:.2f} s of CPU)", flush=True)
    return result


def main(url, home):
    feeds = [{"name": "inbox", "sources": ["inbox"], "table": "bench.rows"}]
    settings = {"storage": {"ledger": url, "catalog": {"uri": url}}, "matching": {"embedding_model": None}}
    (home / "event_pipeline.yaml").write_text(
        yaml.safe_dump({**settings, "feeds": feeds, "sensors": {"quiet_seconds": 0}})
    )
    dagster_storage = {"postgres": {"postgres_url": url.replace("+psycopg:", "+psycopg2:")}}
    (home / "dagster.yaml").write_text(yaml.safe_dump({**DEFAULTS, "storage": dagster_storage}))
    os.environ["DAGSTER_HOME"] = str(home)
    pipeline, folder = Pipeline(load_settings(home)), home / "inbox" / "acme"
    folder.mkdir(parents=True)

    def offers(first, count):
        paths = [folder / f"{n}.csv" for n in range(first, first + count)]
        for n, path in enumerate(paths, first):
            path.write_text("id,item,price\n" + "".join(f"{n * ROWS + r},item {r % 7},{r}.25\n" for r in range(ROWS)))
        return discovery.offers_at(pipeline, [str(path) for path in paths])

    def load(offered):
        assert {each.status for each in ingest.ingest(pipeline, offered, "bench", run_batch)} == {"loaded"}

    def stored():
        with pipeline.ledger.read() as db:
            return db.scalar(sa.text("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"))

    load(offers(0, 1))
    before = stored()
    timed(f"{RUNS} runs of one file", lambda: [load(offers(n, 1)) for n in range(1, RUNS + 1)])
    print(f"database bytes a run: {(stored() - before) / RUNS:,.0f}")
    before, many = stored(), offers(100, BATCH)
    timed(f"one run of {BATCH} files", lambda: load(many))
    print(f"database bytes a file: {(stored() - before) / BATCH:,.0f}")

    feed, have = pipeline.settings.feeds[0], 0
    for total in (100_000, 1_000_000):
        # Files that were loaded once, and have since left the source.
        copied = {column.name: f'"{column.name}"' for column in tables.files.c if column.name != "id"}
        copied |= {"origin": "origin || n", tables.files.c.read_spec.name: "NULL"}
        with pipeline.ledger.write() as db:
            db.exec_driver_sql(
                f"INSERT INTO {tables.files.name} ({', '.join(copied)}) SELECT {', '.join(copied.values())} "
                f"FROM (SELECT * FROM {tables.files.name} LIMIT 1) f, generate_series({have + 1}, {total}) n"
            )
        have = total
        timed(f"a tick, {total:,} files in the ledger", lambda: discovery.watch(pipeline, feed, feed.sources[0]))
    tick = partial(discovery.watch, pipeline, feed, feed.sources[0])
    for n in range(100_000):
        (folder / f"empty {n}.csv").touch()
    timed("noting 100,000 new files", lambda: sum(iter(lambda: len(tick().fresh), 0)))
    timed("a tick with those known", tick)
    (folder / "one more.csv").touch()
    timed("a tick with one more", tick)
    with pipeline.ledger.write() as db:
        cursors.clear(db)
    timed("a tick that compares them all", tick)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
