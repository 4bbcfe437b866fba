"""A Parquet file of 464 kB that holds 20 GB: one dictionary value of 100 kB in 200,000 rows."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from meter import PROGRAM, TABLE, Bench, Cost, Figure, measured

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.settings import load_settings

ROWS = 200_000
MOST_MEBIBYTES = 600
_VALUE = "left at the gate " * 5883
# The command must fail, and for this reason.
_REFUSED = '"$@" 2>&1 | grep -q expansion_ratio'


def _write(path: Path, rows: int) -> Path:
    notes = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [_VALUE])
    pq.write_table(pa.table({"id": np.arange(rows), "note": notes}), path, compression="zstd", store_schema=False)
    return path


def _ingest(path: Path) -> tuple[object, ...]:
    return PROGRAM, "ingest", path, "--partner", "partner", "--table", TABLE, "--yes"


def _refused(path: Path, home: Path) -> Cost:
    return measured(home, "/bin/sh", "-c", _REFUSED, "sh", *_ingest(path))


def _loaded(path: Path, rows: int, home: Path) -> Cost:
    (home / "event_pipeline.yaml").write_text("limits: {expansion_ratio: 1000000}\n")
    cost = measured(home, *_ingest(path))
    found = sum(map(len, Pipeline(load_settings(home)).lake.open(TABLE).batches(["_line"])))
    if found != rows:
        raise SystemExit(f"After {path.name} the table has {found:,} rows, not {rows:,}.")
    return cost


def figures(bench: Bench) -> Iterator[Figure]:
    whole = _write(bench.folder / "repeated.parquet", ROWS)
    part = _write(bench.folder / "allowed.parquet", rows := bench.scaled(ROWS // 4))
    ordinary = bench.input("ordinary.parquet", count := bench.scaled(1_000_000))
    sides = {
        "refused": partial(_refused, whole),
        "loaded": partial(_loaded, part, rows),
        "ordinary": partial(bench.ours, ordinary, count, is_known=False),
    }
    worst = {name: max(costs, key=lambda cost: cost.mebibytes) for name, costs in bench.in_turns(sides).items()}
    for work, name in (
        (f"Refusing {whole.stat().st_size / 1e3:,.0f} kB of Parquet with one 100 kB value in {ROWS:,} rows", "refused"),
        (f"Loading {rows:,} such rows with the limit raised", "loaded"),
    ):
        yield Figure(f"{work}, peak memory", worst[name].mebibytes, MOST_MEBIBYTES, str(worst[name]), " MiB")
    times = worst["loaded"].mebibytes / worst["ordinary"].mebibytes
    detail = f"{worst['loaded']} against {worst['ordinary']}"
    yield Figure("That load's peak memory, against an ordinary Parquet file's", times, 1.5, detail)
