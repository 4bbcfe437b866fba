"""JSON lines and Parquet of a known layout."""

import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import inputs
from meter import Bench, Figure, ratio

FILES = (
    ("JSON lines", ".jsonl", 2.5),
    ("typed Parquet", inputs.TYPED, 1.15),
    # The peers copy its money as text, and keep its bad rows.
    ("Parquet with money as text and bad rows", ".parquet", 1.15),
)


def figures(bench: Bench) -> Iterator[Figure]:
    if not (has_dlt := find_spec("dlt") is not None):
        print("dlt is not installed, so it is left out.", file=sys.stderr)
    for name, suffix, limit in FILES:
        path = bench.input(f"rows{suffix}", rows := bench.scaled(3_000_000))
        peers = {peer: partial(bench.peer, peer, path) for peer in ("append", *["dlt"] * has_dlt)}
        costs = bench.in_turns({"ours": partial(bench.ours, path, rows), **peers})
        work = f"{path.stat().st_size / 1e6:,.0f} MB of {name}, against a plain append"
        yield ratio(work, costs["ours"], costs["append"], limit)
        if has_dlt:
            yield ratio("The same, against dlt", costs["ours"], costs["dlt"], None)
        yield Figure(f"Peak memory for {name}", max(cost.mebibytes for cost in costs["ours"]), 600, unit=" MiB")
        path.unlink()
