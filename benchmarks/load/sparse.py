"""JSON lines whose records each have a few of many keys, against as many values in records that have every key."""

import json
import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from meter import PROGRAM, TABLE, Bench, Cost, Figure, measured, ratio

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.settings import load_settings

KEYS, IN_SPARSE_RECORD = 1900, 3
FEWEST_VALUES = 10 * KEYS
# A sparse table has 600 to 1,900 times as many cells, and Parquet records each empty one.
LIMIT = 2.5


def figures(bench: Bench) -> Iterator[Figure]:
    values = max(bench.scaled(50 * KEYS), FEWEST_VALUES)
    later: dict[int, list[Cost]] = {IN_SPARSE_RECORD: [], 1: [], KEYS: []}
    first = bench.in_turns({str(width): partial(_load_two, values, width, costs) for width, costs in later.items()})
    for width in (IN_SPARSE_RECORD, 1):
        work = f"{values:,} values over {KEYS:,} sparse keys, {width} in a record, against dense records"
        yield ratio(f"{work}: a new layout", first[str(width)], first[str(KEYS)], LIMIT)
        yield ratio("The same, of a known layout", later[width], later[KEYS], LIMIT)


def _load_two(values: int, width: int, later: list[Cost], home: Path) -> Cost:
    """Gives the cost of the first file, and adds that of the second to `later`."""
    rows, ingest = values // width, partial(measured, home, PROGRAM, "ingest", "--partner", "partner", "--table", TABLE)
    cost = ingest(_write(home / "first.jsonl", range(rows), width), "--yes")
    later.append(ingest(_write(home / "second.jsonl", range(rows, 2 * rows), width)))
    batches = Pipeline(load_settings(home)).lake.open(TABLE).batches([f"key_{key}" for key in range(KEYS)])
    found = sum(len(column) - column.null_count for batch in batches for column in batch.columns)
    if found != 2 * rows * width:
        raise SystemExit(f"The table has {found:,} values, not {2 * rows * width:,}.")
    return cost


def _write(path: Path, ids: range, width: int) -> Path:
    chance = random.Random(ids.start)
    with path.open("w") as file:
        for number in ids:
            own = number % KEYS  # so that every key is met
            keys = [own, *((own + step) % KEYS for step in chance.sample(range(1, KEYS), width - 1))]
            cells = {f"key_{key}": chance.randrange(1000) if key % 2 else f"v{chance.randrange(1000)}" for key in keys}
            print(json.dumps({"id": number} | cells), file=file)
    return path
