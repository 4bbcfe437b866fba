"""Counts drift alarms on series of real files, and how many injected faults are found.

python benchmarks/drift.py SERIES

A series is a folder of files named 01_..., 02_... with an expect.json whose `same` lists the headers that are one
column. Every alarm on an untouched file is printed, since some are true drift and only a person can say which.
"""

import argparse
import json
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import combinations
from pathlib import Path

import pyarrow as pa

from event_pipeline.drift.detection import find_drift
from event_pipeline.drift.findings import Compared
from event_pipeline.matching.names import spelling
from event_pipeline.readers.detection import open_file
from event_pipeline.schema.formats import FileFormat, Limits
from event_pipeline.schema.sketch import Sketch, blend
from event_pipeline.values.profiler import ColumnProfiler

Sketches = dict[str, Sketch]
SLICE_ROWS = (10, 25, 50)
SWAPS_PER_FILE = 40


def read(path: Path, meanings: dict[str, str]) -> dict[str, pa.Array]:
    reader = open_file(path, path.name, FileFormat(), Limits())
    chunks = [chunk.cells.columns for chunk in reader.chunks()]
    names = (meanings.get(spelling(header), header) for header in reader.headers)
    return {name: pa.concat_arrays(cells) for name, *cells in zip(names, *chunks, strict=True)}


def sketches(cells: dict[str, pa.Array], start: int = 0, rows: int | None = None) -> Sketches:
    found = {}
    for name, array in cells.items():
        profiler = ColumnProfiler(name)
        profiler.add(array.slice(start, rows))
        found[name] = profiler.finish().sketch
    return found


def compared(now: Sketches, before: Sketches) -> list[Compared]:
    return [Compared(name, name, sketch, before[name]) for name, sketch in now.items() if name in before]


def replay(deliveries: Sequence[tuple[str, Sketches]]) -> Counter[str]:
    """Each delivery is compared with the history and then joins it, as if its questions were answered `load`."""
    history: Sketches = {}
    tally: Counter[str] = Counter()
    for label, now in deliveries:
        columns = compared(now, history)
        found = find_drift(columns)
        tally.update(files=bool(columns), columns=len(columns), held=bool(found), alarms=len(found))
        for drift in found:
            print(f"  {label}: {drift.header} {drift.text}")
        history |= {name: blend([history.get(name, Sketch()), sketch]) for name, sketch in now.items()}
    return tally


def faults(now: Sketches, chance: random.Random) -> Iterator[tuple[str, str, Sketches]]:
    """Each fault's name, the kind of drift it is, and the columns it changes. Subtle faults are not left out."""
    filled = {name: sketch for name, sketch in now.items() if sketch.values}
    for name, sketch in filled.items():
        yield "emptied", "empty", {name: sketch.replace(filled=0, values=())}
        words = sorted(set(sketch.values))
        if sketch.kind in ("long", "double", "decimal") and any(map(float, words)):
            yield "x100", "scale", {name: sketch.replace(values=tuple(f"{Decimal(v) * 100:f}" for v in sketch.values))}
        if sketch.kind == "text" and 2 <= len(words) <= 6:
            codes = tuple(str(words.index(value) + 1) for value in sketch.values)
            yield "recoded", "vocabulary", {name: sketch.replace(kind="long", values=codes)}
    pairs = list(combinations(filled, 2))
    for one, other in chance.sample(pairs, min(len(pairs), SWAPS_PER_FILE)):
        yield "swapped", "swap", {one: now[other], other: now[one]}


def inject(before: Sketches, now: Sketches, results: dict[str, list[bool]]) -> None:
    for fault, kind, changed in faults(now, random.Random(0)):
        found = find_drift(compared(now | changed, before))
        results.setdefault(fault, []).append(any(drift.kind == kind and drift.header in changed for drift in found))


def milliseconds(width: int, files: int) -> float:
    """For a file of ids, words, amounts and dates, 100 values each, against one history."""
    chance = random.Random(0)

    def file(first: int) -> Sketches:
        rows = range(first, first + 100)
        makers = (
            ("long", str),
            ("text", lambda _: f"word {chance.randrange(97)}"),
            ("decimal", lambda _: f"{chance.uniform(1, 500):.2f}"),
            ("date", lambda _: f"{2000 + first // 100}-03-{chance.randint(10, 28)}"),
        )
        return {
            f"c{n}": Sketch(kind=kind, rows=100, filled=100, values=tuple(map(make, rows)))
            for n, (kind, make) in enumerate(makers * (width // 4))
        }

    history = file(0)
    batch = [compared(file(100 * n), history) for n in range(1, files + 1)]
    began = time.process_time()
    for columns in batch:
        find_drift(columns)
    return 1000 * (time.process_time() - began) / files


def main(folders: list[Path]) -> None:
    tallies: dict[str, Counter[str]] = {}
    results: dict[str, list[bool]] = {}
    for folder in folders:
        same = json.loads((folder / "expect.json").read_text(encoding="utf-8")).get("same", [])
        meanings = {spelling(header): group[0] for group in same for header in group}
        files = {f"{folder.name}/{path.name}": read(path, meanings) for path in sorted(folder.glob("[0-9]*"))}
        tallies.setdefault("file after file", Counter()).update(replay([(n, sketches(c)) for n, c in files.items()]))
        for name, cells in files.items():
            rows = len(next(iter(cells.values())))
            for size in SLICE_ROWS:
                slices = [(f"{name}[{n}:{n + size}]", sketches(cells, n, size)) for n in range(0, rows, size)]
                tallies.setdefault(f"slices of {size} rows", Counter()).update(replay(slices))
            inject(sketches(cells, 0, rows // 2), sketches(cells, rows // 2), results)
    for way, tally in tallies.items():
        print(f"{way}: {tally['held']} of {tally['files']} files held, {tally['alarms']} of {tally['columns']} columns")
    for fault, hits in results.items():
        print(f"{fault}: {sum(hits)} of {len(hits)} found ({sum(hits) / len(hits):.0%})")
    print(f"{milliseconds(4, 500):.2f} ms for 4 columns, {milliseconds(200, 10):.1f} ms for 200")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", type=Path)
    series = sorted(path.parent for path in parser.parse_args().series.rglob("expect.json"))
    if not series:
        parser.error("no expect.json in or under that folder")
    main(series)
