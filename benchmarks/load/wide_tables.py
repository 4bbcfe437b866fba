"""Matching a file to a table, both as wide as `limits.columns` allows, where no header is a column's name."""

import csv
import json
import random
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from meter import PROGRAM, Bench, Cost, Figure, measured, ratio

from event_pipeline.matching.defaults import DEFAULT_MODEL
from event_pipeline.matching.embedding import Embedder
from event_pipeline.matching.lexicon import lexicon_for

COLUMNS, ROWS, KINDS = 2000, 30, 6
LEAST_FOUND = 0.9  # of the headers, for the right column


def _cell(column: int, words: list[str], dice: random.Random) -> object:
    return [
        dice.randrange(10 ** (1 + column % 5)),
        f"{dice.random() * 10 ** (column % 5):.2f}",
        f"2024-{dice.randint(1, 12):02}-{dice.randint(1, 28):02}",
        dice.choice(words[column : column + 8]),
        f"AB-{dice.randrange(9999)}",
        dice.choice(["true", "false"]),
    ][column % KINDS]


def _files(folder: Path, count: int) -> tuple[list[Path], dict[str, str]]:
    """The table's file and the other, whose headers each add a word to a column's name. Then the right answers."""
    dice = random.Random(count)
    words = sorted(word for word in lexicon_for(None).by_word if re.fullmatch("[a-z]{5,10}", word))
    drawn = dice.sample(words, 2 * count)
    names = list(map(" ".join, zip(drawn[:count], drawn[count:], strict=True)))
    right = {f"{name} {dice.choice(['value', 'field', 'data'])}": name for name in names}
    paths = [folder / f"{side}-{count}.csv" for side in ("table", "file")]
    for path, headers in zip(paths, (names, list(right)), strict=True):
        with path.open("w", newline="") as file:
            rows = ([_cell(column, words, dice) for column in range(count)] for _ in range(ROWS))
            csv.writer(file).writerows([headers, *rows])
    return paths, right


def _match(paths: list[Path], right: dict[str, str], home: Path) -> Cost:
    cost = measured(home, "/bin/sh", "-c", 'exec "$0" match "$1" "$2" --json > match.json', PROGRAM, *paths)
    columns = json.loads((home / "match.json").read_text())["columns"]
    if (found := sum(right[each["source"]] == each["target"] for each in columns)) < LEAST_FOUND * len(right):
        raise SystemExit(f"Only {found:,} of {len(right):,} headers were matched to their columns.")
    return cost


def figures(bench: Bench) -> Iterator[Figure]:
    Embedder(DEFAULT_MODEL)  # without the model, matching would go on and seem quick
    wide = max(4 * KINDS, min(COLUMNS, bench.scaled(COLUMNS)))
    sizes = {"wide": wide, "narrow": wide // 4}
    costs = bench.in_turns({name: partial(_match, *_files(bench.folder, count)) for name, count in sizes.items()})
    work = f"Matching {wide:,} headers to {wide:,} columns"
    yield Figure(f"{work}, peak memory", max(cost.mebibytes for cost in costs["wide"]), 800, unit=" MiB")
    yield ratio(f"{work}, against {wide // 4:,} to {wide // 4:,}", costs["wide"], costs["narrow"], None)
