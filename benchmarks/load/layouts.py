"""Decisions while many new layouts wait for one table. Each file has five columns in common, and one of its own."""

import random
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from meter import PROGRAM, TABLE, Bench, Cost, Figure, measured, ratio

from event_pipeline import Home

ROWS = 20
_SHARED = "order_id,customer,amount,ordered_on,paid"


def write_layouts(folder: Path, numbers: range) -> list[str]:
    """Returns each file's own header. The same number gives the same file."""
    folder.mkdir(parents=True)
    headers = []
    for number in numbers:
        pick = random.Random(number)
        own, prefix = ("".join(pick.choices("bcdfghjklmnpqrstvwxz", k=length)) for length in (9, 4))
        lines = [
            f"{number * ROWS + row},customer {pick.randrange(50)},{pick.randrange(1000, 9999) / 100:.2f},"
            f"2025-03-{pick.randrange(13, 29)},{pick.choice(('true', 'false'))},{prefix}-{pick.randrange(99)}\n"
            for row in range(ROWS)
        ]
        (folder / f"orders-{number:05}.csv").write_text(f"{_SHARED},{own}\n{''.join(lines)}")
        headers.append(own)
    return headers


def _with_table(home: Path, drop: Path, count: int) -> list[str]:
    write_layouts(drop / "first", range(1))
    with Home(home) as opened:
        opened.ingest(drop / "first", partner="partner", table=TABLE, yes=True)
    return write_layouts(drop / "rest", range(1, count + 1))


def _check_loaded(home: Path, files: int) -> None:
    with Home(home) as opened:
        if (rows := len(opened.query(f"SELECT order_id FROM {TABLE}"))) != files * ROWS:
            raise SystemExit(f"The table has {rows:,} rows, not {files * ROWS:,}.")


def _approvals(bench: Bench, count: int) -> tuple[list[Cost], list[Cost], list[Cost]]:
    """What it costs to add a column, to skip a header, and to list the plans."""
    (home := bench.folder / "home").mkdir()
    headers = _with_table(home, home / "drop", count)
    with Home(home) as opened:
        opened.ingest(home / "drop" / "rest", partner="partner", table=TABLE)

    def approve(*edits: str) -> Cost:
        with Home(home) as opened:
            plan = opened.plans()[0]
        own = next(header for header in plan.mapping if header in headers)
        return measured(home, PROGRAM, "approve", plan.id, *edits, own)

    adding, skipping, listing = [], [], []
    for _ in range(bench.rounds):
        adding.append(approve("--new"))
        skipping.append(approve("--skip"))
        listing.append(measured(home, PROGRAM, "plans"))
    _check_loaded(home, 1 + 2 * bench.rounds)
    shutil.rmtree(home)
    return adding, skipping, listing


def _unattended(count: int, home: Path) -> Cost:
    _with_table(home, home / "drop", count)
    cost = measured(home, PROGRAM, "ingest", home / "drop" / "rest", "--partner", "partner", "--table", TABLE, "--yes")
    _check_loaded(home, 1 + count)
    return cost


def figures(bench: Bench) -> Iterator[Figure]:
    # Up to ten plans are all made again at once, so fewer than 30 would measure something else.
    few, many = 30, max(bench.scaled(300), 60)
    works = ("An approval that adds a column", "An approval that only teaches a mapping", "Listing the plans")
    for work, crowded, quiet in zip(works, _approvals(bench, many), _approvals(bench, few), strict=True):
        yield ratio(f"{work}, with {many} new layouts waiting against {few}", crowded, quiet, 1.5)
    # One round takes minutes.
    costs = replace(bench, rounds=1).in_turns({str(count): partial(_unattended, count) for count in (many, few)})
    whole = ratio(f"`--yes` over {many} new layouts against {few}, for each layout", *costs.values(), 1.5)
    yield Figure(whole.work, whole.value * few / many, whole.limit, whole.detail)
