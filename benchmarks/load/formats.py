"""JSON lines and Parquet of a known layout."""

from collections.abc import Iterator
from functools import partial

from meter import Bench, Figure, ratio


def figures(bench: Bench) -> Iterator[Figure]:
    for name, suffix, limit in (("JSON lines", "jsonl", 2.5), ("Parquet", "parquet", 1.15)):
        path = bench.input(f"rows.{suffix}", rows := bench.scaled(3_000_000))
        costs = bench.in_turns({"ours": partial(bench.ours, path, rows), "append": partial(bench.peer, "append", path)})
        work = f"{path.stat().st_size / 1e6:,.0f} MB of {name}, against a plain append"
        yield ratio(work, costs["ours"], costs["append"], limit)
