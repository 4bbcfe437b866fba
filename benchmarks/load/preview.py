"""Previews of plans with 200 columns, from a review page that has just started and has planned none of the files."""

import json
import os
import random
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html.parser import HTMLParser
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import httpx
import xlsxwriter
from meter import PROGRAM, Bench, Figure

from event_pipeline import Home
from event_pipeline.web.mapping_form import field_id

WORDS = "amber birch cedar delta ember fjord grove heath isle jade kelp loch moor nook oak pine quay reed slate tarn"
CELLS: dict[str, Callable[[random.Random], str]] = {
    "count": lambda chance: str(chance.randrange(1000)),
    "size": lambda chance: str(chance.randrange(10_000)),
    "price": lambda chance: f"{chance.uniform(1, 99):.2f}",
    "rate": lambda chance: f"{chance.random():.4f}",
    "day": lambda chance: f"2026-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
    "time": lambda chance: f"2026-03-{chance.randint(1, 28):02}T10:{chance.randrange(60):02}:00",
    "flag": lambda chance: chance.choice(["true", "false"]),
    "code": lambda chance: f"X{chance.randrange(100_000)}",
    "label": lambda chance: chance.choice(WORDS.split()),
    "note": lambda chance: " ".join(chance.sample(WORDS.split(), 3)),
}
HEADERS = [f"{word}_{kind}" for word in WORDS.split() for kind in CELLS]
UNCLEAR = "sent_on"  # its dates read in two ways, so that every plan has a question
ROW_BYTES = 1900
KEYSTROKES = 7
# Calls back with the milliseconds from a key press to the first frame that shows its preview.
TIME_TO_PAINT = """text => void (window.painted = new Promise(done => addEventListener("keydown", ({timeStamp}) => {
  const look = () => document.getElementById("effects").textContent.includes(text) && (watcher.disconnect(),
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - timeStamp))));
  const watcher = new MutationObserver(look);
  watcher.observe(document.getElementById("effects"), {childList: true});
}, {once: true})))"""


def _write(path: Path, headers: list[str], rows: int) -> Path:
    chance = random.Random(path.name)

    def cell(header: str) -> str:
        if header == UNCLEAR:
            return f"{chance.randint(1, 12):02}/{chance.randint(1, 12):02}/2026"
        return CELLS[header.rpartition("_")[2]](chance)

    distinct = [[cell(header) for header in headers] for _ in range(min(rows, 500))]
    if path.suffix == ".xlsx":
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for place, row in enumerate([headers, *islice(cycle(distinct), rows)]):
                sheet.write_row(place, 0, row)
        return path
    is_json = path.suffix == ".jsonl"
    lines = [json.dumps(dict(zip(headers, row, strict=True))) if is_json else ",".join(row) for row in distinct]
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in [",".join(headers)] * (not is_json))
        file.writelines(f"{line}\n" for line in islice(cycle(lines), rows))
    return path


def fill(folder: Path, bench: Bench) -> dict[str, str]:
    """The waiting plans' ids, by what they stand for."""
    large, sent = bench.scaled(200_000_000) // ROW_BYTES, [*HEADERS[:-1], UNCLEAR]
    (intents := folder / "prompts" / "tables").mkdir(parents=True)
    fields = "".join(f"- {name}: A value.\n" + "  Required: yes\n" * name.endswith("count") for name in HEADERS[:-1])
    (intents / "bench.declared.md").write_text(f"# Rows\n\n## Fields\n\n{fields}- {UNCLEAR}: A day.\n  Type: date\n")
    cases = {
        "100 rows": ("small.csv", 100, "existing"),
        "a large CSV file": ("large.csv", large, "existing"),
        "a declared table": ("declared.csv", large // 4, "declared"),
        "JSON lines, new table": ("lines.jsonl", large // 20, "lines"),
        "a workbook, new table": ("book.xlsx", max(large // 100, 100), "book"),
    }
    with Home(folder) as home:
        home.approve(home.declare("bench.declared"))
        home.ingest(_write(folder / "first.csv", HEADERS, 100), partner="first", table="bench.existing", yes=True)
        plans = {}
        for case, (name, rows, table) in cases.items():
            [receipt] = home.ingest(_write(folder / name, sent, rows), partner=name, table=f"bench.{table}")
            (folder / name).unlink()
            plans[case] = receipt.plan
    return plans


@contextmanager
def serving(folder: Path) -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {"EVENT_PIPELINE_HOME": str(folder)}
    with (
        subprocess.Popen([PROGRAM, "review", "--port", str(port)], env=environment, stdout=subprocess.PIPE) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as client,
    ):
        try:
            server.stdout.readline()
            yield client
        finally:
            server.terminate()


class _Inputs(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.fields, self.unchosen = dict[str, str](), dict[str, str]()
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        if tag == "input" and given.get("name") and given.get("type") != "checkbox":
            is_unchosen = given.get("type") == "radio" and "checked" not in given
            (self.unchosen if is_unchosen else self.fields)[given["name"]] = given.get("value") or ""


def _row(header: str, **fields: str) -> dict[str, str]:
    return {f"{part}-{field_id(header)}": value for part, value in fields.items()}


def seconds_by_edit(client: httpx.Client, plan_id: str, rounds: int) -> dict[str, float]:
    """The median of edits that the server has not seen before. `first` is the one that finds its memory empty."""
    page = _Inputs(client.get(f"/plans/{plan_id}").text)
    answer = dict(islice(page.unchosen.items(), 1))
    # Each with what its preview must show.
    edits: dict[str, Callable[[str], tuple[dict[str, str], str]]] = {
        "rename": lambda word: (_row(f"{word}_note", to="+new", name=f"{word}_renamed"), f"{word}_renamed"),
        "skip": lambda word: (_row(f"{word}_code", to="-skip"), 'data-state="edited"'),
        "map": lambda word: (_row(f"{word}_size", to=f"{word}_rate") | _row(f"{word}_rate", to="-skip"), "edited"),
        "type": lambda word: (_row(f"{word}_price", type="double"), '"type">double'),
        "answer": lambda word: (answer, "Before and after"),
        "transform": lambda word: (_row(f"{word}_rate", transform="multiply 7"), "Takes"),
        "filter": lambda word: (_row(f"{word}_label", transform="drop kelp"), "filtered out"),
    }

    def timed(edit: str, word: str) -> float:
        fields, expected = edits[edit](word)
        started = time.perf_counter()
        shown = client.post(f"/plans/{plan_id}", data=page.fields | fields)
        seconds = time.perf_counter() - started
        if shown.status_code != 200 or expected not in shown.text or not answer:
            raise SystemExit(f"The preview of a {edit} in plan {plan_id} does not show it ({shown.status_code}).")
        return seconds

    first, words = timed("rename", "slate"), WORDS.split()[: 2 + rounds]
    if '<option value="amber_rate">' not in client.get(f"/plans/{plan_id}").text:
        del edits["map"]  # a new table has no column to go to
    return {"first": first} | {edit: median(timed(edit, word) for word in words) for edit in edits}


def seconds_of_remap(client: httpx.Client, rounds: int) -> float:
    address, times = "/tables/bench.existing/remap?partner=first", []
    fields = _Inputs(client.get(address).text).fields
    for word in WORDS.split()[: 2 + rounds]:
        started = time.perf_counter()
        shown = client.post(address, data=fields | _row(f"{word}_rate", transform="multiply 7"))
        times.append(time.perf_counter() - started)
        if "100 rows to rebuild" not in shown.text:
            raise SystemExit(f"The preview of a remap does not show it ({shown.status_code}).")
    return median(times)


def seconds_to_paint(address: str, plan_id: str) -> float | None:
    """From a key that changes a new column's name. None without Chromium."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        return None
    from playwright.sync_api import sync_playwright

    with sync_playwright() as browsers:
        page = browsers.chromium.launch(executable_path=chromium).new_page()
        page.goto(f"{address}/plans/{plan_id}", wait_until="networkidle")
        page.locator(f"#name-{field_id(UNCLEAR)}").focus()
        page.keyboard.press("End")
        times = []
        for typed in range(1, KEYSTROKES + 1):
            page.evaluate(TIME_TO_PAINT, UNCLEAR + "x" * typed)
            page.keyboard.press("x")
            times.append(page.evaluate("painted") / 1000)
        return median(times)


def figures(bench: Bench) -> Iterator[Figure]:
    plans = fill(folder := bench.folder / "review", bench)
    with serving(folder) as client:
        found = {case: seconds_by_edit(client, plan_id, bench.rounds) for case, plan_id in plans.items()}
        remap = seconds_of_remap(client, bench.rounds)
        to_paint = seconds_to_paint(str(client.base_url), plans["a large CSV file"])
    shutil.rmtree(folder)
    firsts = {case: times.pop("first") for case, times in found.items()}
    for case, times in found.items():
        detail = ", ".join(f"{edit} {seconds:.2f}" for edit, seconds in times.items())
        yield Figure(f"The slowest kind of preview of 200 columns, {case}", max(times.values()), 0.3, detail, " s")
    yield Figure("A remap's preview of 200 columns", remap, 0.3, unit=" s")
    large, small = (sum(found[case].values()) / len(found[case]) for case in ("a large CSV file", "100 rows"))
    detail = f"{large:.2f} s against {small:.2f} s"
    yield Figure(f"A preview of {bench.scaled(200)} MB of CSV, against 100 rows", large / small, 1.5, detail)
    detail = ", ".join(f"{case} {seconds:.2f}" for case, seconds in firsts.items())
    yield Figure("A plan's first preview, with nothing in memory", median(firsts.values()), None, detail, " s")
    if to_paint:
        yield Figure("From a keystroke to its preview on the screen, in Chromium", to_paint, None, unit=" s")
