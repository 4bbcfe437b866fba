"""The load figures of docs/performance.md. Exits with 1 if one is past its limit, which is set for 1,000 MB."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import commits
import inputs
import tick

from event_pipeline import Home
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.settings import load_settings

TABLE = "bench.rows"
SEED_ROWS = 500
PROGRAM = Path(sys.executable).with_name("event-pipeline")
QUIET = {"RUNTIME__DLTHUB_TELEMETRY": "false", "DAGSTER_DISABLE_TELEMETRY": "1"}
# A child inherits the peak of the process that starts it, so a small one stands between.
METER = """
import os, sys
_, status, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), used.ru_utime + used.ru_stime)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} CPU s, {self.mebibytes:,.0f} MiB)"


@dataclass(frozen=True)
class Figure:
    work: str
    value: float
    limit: float | None
    detail: str = ""
    unit: str = "x"


def measured(home: Path, *command: object) -> Cost:
    environment = os.environ | QUIET | {"EVENT_PIPELINE_HOME": str(home)}
    environment.pop("DAGSTER_HOME", None)
    os.sync()
    started = time.perf_counter()
    words = [sys.executable, "-S", "-c", METER, *map(str, command)]
    done = subprocess.run(words, env=environment, cwd=home, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if done.returncode:
        raise SystemExit(f"{' '.join(words[4:])} failed:\n{done.stdout}{done.stderr}")
    return Cost(seconds, *map(float, done.stdout.split()[-2:]))


class Bench:
    def __init__(self, folder: Path, megabytes: int, rounds: int) -> None:
        self._folder, self._rows, self._rounds = folder, megabytes * inputs.ROWS_IN_MEGABYTE, rounds

    def large(self) -> Iterator[Figure]:
        path = self._input("large.csv", self._rows)
        tenth = self._input("tenth.csv", self._rows // 10)
        sides = {
            "known": partial(self._ours, path, self._rows),
            "append": partial(self._peer, "append", path),
            "new": partial(self._ours, path, self._rows, is_known=False),
            "tenth": partial(self._ours, tenth, self._rows // 10),
        }
        costs = self._in_turns(sides | ({"dlt": partial(self._peer, "dlt", path)} if find_spec("dlt") else {}))
        size = f"{path.stat().st_size / 1e6:,.0f} MB"
        yield _ratio(f"{size} CSV of known layout, against a plain append", costs["known"], costs["append"], 1.5)
        if "dlt" in costs:
            yield _ratio("The same, against dlt", costs["known"], costs["dlt"], 0.75)
        else:
            print("dlt is not installed, so it is left out.", file=sys.stderr)
        peak, small_peak = (max(cost.mebibytes for cost in costs[side]) for side in ("known", "tenth"))
        yield Figure("Peak memory", peak, 600, unit=" MiB")
        yield Figure("Peak memory, against a tenth of the size", peak / small_peak, 1.3, f"{small_peak:.0f} MiB there")
        yield _ratio("A new layout, against a known one", costs["new"], costs["known"], 2)

    def rules(self) -> Iterator[Figure]:
        load = partial(self._ours, self._input("large.csv", self._rows), self._rows)
        intents = {"none": inputs.intent(False), "rules": inputs.intent(True), "unique": inputs.intent(True, True)}
        costs = self._in_turns({name: partial(load, intent=text) for name, text in intents.items()})
        yield _ratio("A declared table with rules, against one without", costs["rules"], costs["none"], 1.15)
        yield _ratio("The same with a Unique rule too", costs["unique"], costs["none"], None)

    def small(self) -> Iterator[Figure]:
        paths = [inputs.write(self._folder / f"many/{n}.csv", SEED_ROWS + 1 + 100 * n, 100) for n in range(1000)]
        folder = paths[0].parent
        costs = self._in_turns(
            {
                "one": partial(self._ours, paths[0], 100),
                "many": partial(self._ours, folder, 100_000),
                "new": partial(self._ours, folder, 100_000, is_known=False),
            }
        )
        yield _ratio("1,000 small files, against one", costs["many"], costs["one"], 5)
        yield _ratio("1,000 small files of a new layout, against a known one", costs["new"], costs["many"], None)

    def formats(self) -> Iterator[Figure]:
        for name, suffix in (("JSON lines", "jsonl"), ("Parquet", "parquet")):
            path = self._input(f"rows.{suffix}", rows := self._rows // 5)
            ours, peer = partial(self._ours, path, rows), partial(self._peer, "append", path)
            costs = self._in_turns({"ours": ours, "append": peer})
            work = f"{path.stat().st_size / 1e6:,.0f} MB of {name}, against a plain append"
            yield _ratio(work, costs["ours"], costs["append"], None)

    def commits(self) -> Iterator[Figure]:
        yield Figure("The 1,000th commit, against the 10th", commits.main(), commits.REQUIRED)

    def tick(self) -> Iterator[Figure]:
        ours, bare = tick.main()
        detail = f"{ours:.2f} s against {bare:.2f} s"
        yield Figure("A sensor tick with 100,000 known files, against a bare listing", ours / bare, 2, detail)

    def _input(self, name: str, rows: int) -> Path:
        return inputs.write(self._folder / name, SEED_ROWS + 1, rows)

    def _in_turns(self, sides: dict[str, Callable[[Path], Cost]]) -> dict[str, list[Cost]]:
        costs: dict[str, list[Cost]] = {name: [] for name in sides}
        for _ in range(self._rounds):
            for name, side in sides.items():
                (home := self._folder / "home").mkdir()
                costs[name].append(side(home))
                shutil.rmtree(home)
        return costs

    def _ours(self, path: Path, rows: int, home: Path, is_known: bool = True, intent: str = "") -> Cost:
        if intent:
            (home / "prompts" / "tables").mkdir(parents=True)
            (home / "prompts" / "tables" / f"{TABLE}.md").write_text(intent)
            with Home(home) as opened:
                opened.approve(opened.declare(TABLE))
        ingest = partial(measured, home, PROGRAM, "ingest", "--partner", "partner")
        # The first file makes the home's databases. In another table, it leaves the layout new to this one.
        seed = inputs.write(home / f"first{path.suffix or '.csv'}", 1, SEED_ROWS)
        ingest(seed, "--table", TABLE if is_known else "bench.other", "--yes")
        cost = ingest(path, "--table", TABLE, *([] if is_known else ["--yes"]))
        batches = Pipeline(load_settings(home)).lake.open(TABLE).batches(["_line"])
        found, wanted = sum(map(len, batches)), inputs.good_rows(SEED_ROWS + 1, rows) + SEED_ROWS * is_known
        # `--yes` never guesses, so a new column with some bad cells may be text and keep them.
        if found != wanted and (is_known or found != rows):
            raise SystemExit(f"After {path.name} the table has {found:,} rows, not {wanted:,}.")
        return cost

    def _peer(self, name: str, path: Path, home: Path) -> Cost:
        return measured(home, sys.executable, Path(__file__).resolve().with_name("peers.py"), name, path, home)


def _ratio(work: str, ours: list[Cost], theirs: list[Cost], limit: float | None) -> Figure:
    """The median round."""
    rounds = sorted(zip(ours, theirs, strict=True), key=lambda pair: pair[0].seconds / pair[1].seconds)
    value = median(first.seconds / second.seconds for first, second in rounds)
    return Figure(work, value, limit, "{} against {}".format(*rounds[len(rounds) // 2]))


def main() -> bool:
    parts = ["large", "rules", "small", "formats", "commits", "tick"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000, help="the size of the large CSV file")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options, has_missed = parser.parse_args(), False
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.megabytes, options.rounds)
        for figure in (figure for part in options.only for figure in getattr(bench, part)()):
            is_missed = figure.limit is not None and figure.value > figure.limit
            has_missed |= is_missed
            limit = f" ({'PAST ' * is_missed}limit {figure.limit}{figure.unit})" if figure.limit else ""
            print(f"{figure.work}: {figure.value:.2f}{figure.unit}{limit}. {figure.detail}", flush=True)
    return has_missed


if __name__ == "__main__":
    sys.exit(main())
