"""CSV: one large file, the same under a declared table's rules, and many small ones."""

import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import inputs
from meter import SEED_ROWS, Bench, Figure, ratio


def large(bench: Bench) -> Iterator[Figure]:
    rows = bench.megabytes * inputs.ROWS_IN_MEGABYTE
    path = bench.input("large.csv", rows)
    tenth = bench.input("tenth.csv", rows // 10)
    sides = {
        "known": partial(bench.ours, path, rows),
        "append": partial(bench.peer, "append", path),
        "new": partial(bench.ours, path, rows, is_known=False),
        "tenth": partial(bench.ours, tenth, rows // 10),
    }
    costs = bench.in_turns(sides | ({"dlt": partial(bench.peer, "dlt", path)} if find_spec("dlt") else {}))
    size = f"{path.stat().st_size / 1e6:,.0f} MB"
    yield ratio(f"{size} CSV of known layout, against a plain append", costs["known"], costs["append"], 1.25)
    if "dlt" in costs:
        yield ratio("The same, against dlt", costs["known"], costs["dlt"], 0.75)
    else:
        print("dlt is not installed, so it is left out.", file=sys.stderr)
    peak, small_peak = (max(cost.mebibytes for cost in costs[side]) for side in ("known", "tenth"))
    yield Figure("Peak memory", peak, 450, unit=" MiB")
    yield Figure("Peak memory, against a tenth of the size", peak / small_peak, 1.3, f"{small_peak:.0f} MiB there")
    yield ratio("A new layout, against a known one", costs["new"], costs["known"], 2)


def rules(bench: Bench) -> Iterator[Figure]:
    rows = bench.megabytes * inputs.ROWS_IN_MEGABYTE
    load = partial(bench.ours, bench.input("large.csv", rows), rows)
    intents = {"none": inputs.intent(False), "rules": inputs.intent(True), "unique": inputs.intent(True, True)}
    costs = bench.in_turns({name: partial(load, intent=text) for name, text in intents.items()})
    yield ratio("A declared table with rules, against one without", costs["rules"], costs["none"], 1.15)
    yield ratio("The same with a Unique rule too", costs["unique"], costs["none"], None)


def small(bench: Bench) -> Iterator[Figure]:
    paths = [inputs.write(bench.folder / f"many/{n}.csv", SEED_ROWS + 1 + 100 * n, 100) for n in range(1000)]
    folder = paths[0].parent
    costs = bench.in_turns(
        {
            "one": partial(bench.ours, paths[0], 100),
            "many": partial(bench.ours, folder, 100_000),
            "new": partial(bench.ours, folder, 100_000, is_known=False),
        }
    )
    yield ratio("1,000 small files, against one", costs["many"], costs["one"], 5)
    yield ratio("1,000 small files of a new layout, against a known one", costs["new"], costs["many"], None)
