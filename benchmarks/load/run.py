"""The load figures of docs/performance.md. Exits with 1 if one is past its limit, which is set for 1,000 MB."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import commits
import csv_files
import expansion
import formats
import layouts
import preview
import sensor_memory
import sparse
import tick
import wide_tables
import workbook
import workers
from meter import Bench, Figure

PARTS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    "large": csv_files.large,
    "rules": csv_files.rules,
    "small": csv_files.small,
    "formats": formats.figures,
    "sparse": sparse.figures,
    "expansion": expansion.figures,
    "workbook": workbook.figures,
    "dask": workers.figures,
    "commits": commits.figures,
    "preview": preview.figures,
    "layouts": layouts.figures,
    "tick": tick.figures,
    "matching": wide_tables.figures,
    "sensor": sensor_memory.figures,
}


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000, help="the size of the large CSV file")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options, has_missed = parser.parse_args(), False
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.megabytes, options.rounds)
        for figure in (figure for part in options.only for figure in PARTS[part](bench)):
            is_missed = figure.limit is not None and figure.value > figure.limit
            has_missed |= is_missed
            limit = f" ({'PAST ' * is_missed}limit {figure.limit}{figure.unit})" if figure.limit else ""
            print(f"{figure.work}: {figure.value:.2f}{figure.unit}{limit}. {figure.detail}", flush=True)
    return has_missed


if __name__ == "__main__":
    sys.exit(main())
