"""What every part of the load benchmark uses: whole processes timed in turns, and the ratios between them."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import inputs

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


@dataclass(frozen=True)
class Bench:
    folder: Path
    megabytes: int  # of the large CSV file. Other sizes are in proportion.
    rounds: int

    def scaled(self, count: int) -> int:
        """`count` is for a run of 1,000 MB."""
        return max(1, count * self.megabytes // 1000)

    def input(self, name: str, rows: int) -> Path:
        return inputs.write(self.folder / name, SEED_ROWS + 1, rows)

    def in_turns(self, sides: dict[str, Callable[[Path], Cost]]) -> dict[str, list[Cost]]:
        costs: dict[str, list[Cost]] = {name: [] for name in sides}
        for _ in range(self.rounds):
            for name, side in sides.items():
                (home := self.folder / "home").mkdir()
                costs[name].append(side(home))
                shutil.rmtree(home)
        return costs

    def ours(self, path: Path, rows: int, home: Path, is_known: bool = True, intent: str = "") -> Cost:
        if intent:
            (home / "prompts" / "tables").mkdir(parents=True)
            (home / "prompts" / "tables" / f"{TABLE}.md").write_text(intent)
            with Home(home) as opened:
                opened.approve(opened.declare(TABLE))
        ingest = partial(measured, home, PROGRAM, "ingest", "--partner", "partner")
        # The first file makes the home's databases. In another table, it leaves the layout new to this one.
        seed = inputs.write(home / f"first{''.join(path.suffixes) or '.csv'}", 1, SEED_ROWS)
        ingest(seed, "--table", TABLE if is_known else "bench.other", "--yes")
        cost = ingest(path, "--table", TABLE, *([] if is_known else ["--yes"]))
        batches = Pipeline(load_settings(home)).lake.open(TABLE).batches(["_line"])
        good = rows if path.name.endswith(inputs.TYPED) else inputs.good_rows(SEED_ROWS + 1, rows)
        found, wanted = sum(map(len, batches)), good + SEED_ROWS * is_known
        # `--yes` never guesses, so a new column with some bad cells may be text and keep them.
        if found != wanted and (is_known or found != rows):
            raise SystemExit(f"After {path.name} the table has {found:,} rows, not {wanted:,}.")
        return cost

    def peer(self, name: str, path: Path, home: Path) -> Cost:
        return measured(home, sys.executable, Path(__file__).resolve().with_name("peers.py"), name, path, home)


def ratio(work: str, ours: list[Cost], theirs: list[Cost], limit: float | None) -> Figure:
    """The median round."""
    rounds = sorted(zip(ours, theirs, strict=True), key=lambda pair: pair[0].seconds / pair[1].seconds)
    value = median(first.seconds / second.seconds for first, second in rounds)
    return Figure(work, value, limit, "{} against {}".format(*rounds[len(rounds) // 2]))
