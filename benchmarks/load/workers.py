"""Many medium files: on two Dask workers against none, and against the same bytes in a few large files.

The committer's share is the processor time of the command with workers, against that of the command without. However
many workers there are, that much stays in the one process that archives, plans and commits.
"""

import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import inputs
from meter import SEED_ROWS, Bench, Cost, Figure, ratio

from event_pipeline.settings import SETTINGS_FILE

FILES, MEGABYTES, LARGE_FILES, WORKERS = 200, 20, 4, 2
LOOPBACK = "127.0.0.1"


def figures(bench: Bench) -> Iterator[Figure]:
    if not find_spec("distributed"):
        print("Dask is not installed, so it is left out.", file=sys.stderr)
        return
    count, each = max(bench.scaled(FILES), LARGE_FILES), MEGABYTES * inputs.ROWS_IN_MEGABYTE
    many, few, rows = bench.folder / "medium", bench.folder / "few", count * each
    paths = [inputs.write(many / f"{n:03}.csv", SEED_ROWS + 1 + n * each, each) for n in range(count)]
    for n in range(LARGE_FILES):
        _join(paths[n * count // LARGE_FILES : (n + 1) * count // LARGE_FILES], few / f"{n}.csv")
    # One round takes minutes.
    costs = replace(bench, rounds=1).in_turns(
        {
            "few": partial(bench.ours, few, rows),
            "alone": partial(bench.ours, many, rows),
            "spread": partial(_on_workers, bench, many, rows, count),
        }
    )
    for folder in (many, few):
        shutil.rmtree(folder)
    work, [alone], [spread] = f"{count} files of {MEGABYTES} MB", costs["alone"], costs["spread"]
    yield ratio(f"{work}, against the same rows in {LARGE_FILES} files", [alone], costs["few"], None)
    yield ratio(f"{work} on {WORKERS} Dask workers, against none", [spread], [alone], None)
    share = spread.cpu_seconds / alone.cpu_seconds
    bound = f"Of {alone.cpu_seconds:.1f} CPU s it keeps {spread.cpu_seconds:.1f}: at most {1 / share:.1f} times as fast"
    yield Figure("The committer's share of the work", 100 * share, None, bound, "%")


def _join(paths: list[Path], whole: Path) -> None:
    whole.parent.mkdir(exist_ok=True)
    with whole.open("wb") as joined:
        for path in paths:
            with path.open("rb") as part:
                if joined.tell():
                    part.readline()
                shutil.copyfileobj(part, joined)


def _on_workers(bench: Bench, folder: Path, rows: int, files: int, home: Path) -> Cost:
    from distributed import Client, LocalCluster

    # Without a host, Dask looks for its own address by the route to a public one.
    cluster = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        host=LOOPBACK,
        protocol="tcp://",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
        worker_dashboard_address=None,
        local_directory=str(bench.folder / "dask"),
        memory_limit=0,
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        # Workers live long, so their imports are no part of a load.
        client.run(_import, "event_pipeline.integrations.dask.writer")
        (home / SETTINGS_FILE).write_text(f"workers: {{scheduler: '{cluster.scheduler_address}'}}\n")
        cost = bench.ours(folder, rows, home)
        if (done := sum(client.run(_tasks_done).values())) < files:
            raise SystemExit(f"The workers ran {done} tasks for {files} files.")
    return cost


def _import(module: str) -> None:
    import_module(module)


def _tasks_done(dask_worker: Any) -> int:
    return int(dask_worker.state.executed_count)
