"""Counts false alarms of the volume check and of the scale alarm on real files, and the injected faults they find.

python benchmarks/deliveries.py FOLDER

Volume: each CSV file under the folder that has a column of dates is split by it into daily, weekly and monthly
deliveries. Scale: a folder with a truth.json names each file's amount, and its files stand in `files/PARTNER/`.
Every alarm on untouched data counts as false, and is printed.
"""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import permutations
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.drift.amounts import Amounts
from event_pipeline.drift.detection import find_drift
from event_pipeline.drift.findings import Compared
from event_pipeline.drift.volume import MIN_DELIVERIES, Delivery, History, Total
from event_pipeline.errors import PipelineError
from event_pipeline.readers.detection import open_file
from event_pipeline.schema.formats import FileFormat, Limits, ValueFormat
from event_pipeline.schema.sketch import Sketch, blend
from event_pipeline.values.casts import cast
from event_pipeline.values.profiler import ColumnProfiler
from event_pipeline.values.spelling import sketch_of

Tallies = dict[str, Counter[str]]
LONG_FILE_ROWS = 1000


def read(path: Path) -> pa.Table:
    """The numbers and dates, typed as a new table would have them."""
    reader = open_file(path, path.name, FileFormat(), Limits())
    chunks = [chunk.cells.columns for chunk in reader.chunks()]
    columns = {}
    for header, *parts in zip(reader.headers, *chunks, strict=True):
        profiler = ColumnProfiler(header)
        profiler.add(cells := pa.concat_arrays(parts))
        kind = profiler.finish().type
        if kind.is_number or (kind.is_temporal and kind.kind != "time"):
            spellings = (
                ValueFormat(date_order=order, decimal_mark=".", century_pivot=70, zone="UTC", unit=unit)
                for order in ("dmy", "mdy")
                for unit in (None, "£", "$")
            )
            columns[header] = min((cast(cells, kind, each).values for each in spellings), key=lambda v: v.null_count)
    return pa.table(columns)


def split(table: pa.Table, unit: str) -> list[pa.Table]:
    dates = next((column for column in table.columns if pa.types.is_temporal(column.type)), None)
    if dates is None:
        return []
    periods = pc.floor_temporal(dates, unit=unit)
    return [table.filter(pc.equal(periods, period)) for period in periods.unique().drop_null().sort()]


def delivery(rows: pa.Table) -> Delivery:
    amounts = Amounts()
    amounts.add({name: rows[name].combine_chunks() for name in rows.column_names})
    return Delivery("series", frozenset(), len(rows), amounts.finish())


def faults(rows: pa.Table, true: Delivery) -> Iterator[tuple[str, Delivery]]:
    if len(rows) >= 10:
        yield "a tenth", delivery(rows.slice(0, len(rows) // 10))
    tenfold = {name: Total(10 * total.size, 10 * total.values) for name, total in true.totals.items()}
    yield "ten times", replace(true, rows=10 * true.rows, totals=tenfold)
    for name, total in true.totals.items():
        if total.size:
            yield "amounts x100", replace(true, totals={**true.totals, name: total._replace(size=100 * total.size)})


def replay(label: str, parts: list[pa.Table], tally: Counter[str]) -> None:
    """Each delivery joins the history, as if it were approved. A fault is tried in its place, and does not."""
    history, sketches = History(), dict[str, Sketch]()
    for number, rows in enumerate(parts):
        true = delivery(rows)
        now = {name: sketch_of(rows[name].combine_chunks()) for name in true.totals}
        if number >= MIN_DELIVERIES:
            found = history.outliers(true)
            count(tally, "false volume", bool(found), f"{label} {number}: {found}")
            scaled = [name for name in now if name in sketches and is_scaled(now[name], sketches[name], True)]
            count(tally, "false scale", bool(scaled), f"{label} {number}: scale of {scaled}")
            for fault, changed in faults(rows, true):
                count(tally, fault, bool(history.outliers(changed)))
        history.add(true)
        sketches |= {name: blend([sketches.get(name, Sketch()), sketch]) for name, sketch in now.items()}


def is_scaled(now: Sketch, before: Sketch, is_own: bool) -> bool:
    return any(drift.kind == "scale" for drift in find_drift([Compared("amount", "amount", now, before, is_own)]))


def partners(folder: Path, tallies: Tallies) -> None:
    """Each file's amounts against each other file's, and against those of all other partners together."""
    sketches = {}
    for name, truth in json.loads((folder / "truth.json").read_text(encoding="utf-8")).get("files", {}).items():
        table = read(folder / "files" / name)
        headers = (header for field in truth.get("sums", ()) for header in truth["fields"][field])
        if header := next((header for header in headers if header in table.column_names), None):
            sketches[Path(name)] = sketch_of(table[header].combine_chunks())
    pairs = [(a, str(b), sketches[b], a.parent == b.parent) for a, b in permutations(sketches, 2)]
    pairs += [(a, "", blend([s for b, s in sketches.items() if b.parent != a.parent]), False) for a in sketches]
    for name, other, before, is_own in pairs:
        against = "its partner's other file" if is_own else "one other partner" if other else "all other partners"
        tally, now = tallies[f"{folder.name}, against {against}"], sketches[name]
        count(tally, "false scale", is_scaled(now, before, is_own), f"{name} against {other or 'all'}")
        hundredfold = now.replace(values=tuple(f"{Decimal(value) * 100:f}" for value in now.values))
        count(tally, "amounts x100", is_scaled(hundredfold, before, is_own))


def count(tally: Counter[str], what: str, is_alarm: bool, shown: str = "") -> None:
    tally.update({what: is_alarm, f"of {what}": 1})
    if is_alarm and shown:
        print(f"  {shown}")


def main(folder: Path) -> None:
    tallies: Tallies = defaultdict(Counter)
    for path in sorted(folder.rglob("*.csv")):
        try:
            table = read(path)
        except (PipelineError, ValueError):
            continue
        top = path.relative_to(folder).parts[0]
        for unit in ("day", "week", "month"):
            series = f"{path.name} by {unit}" if len(table) >= LONG_FILE_ROWS else f"short files in {top}"
            replay(f"{path.name} {unit}", split(table, unit), tallies[series])
    for truth in sorted(folder.rglob("truth.json")):
        partners(truth.parent, tallies)
    for series, tally in tallies.items():
        if counts := [f"{what} {n} of {tally[f'of {what}']}" for what, n in tally.items() if f"of {what}" in tally]:
            print(f"{series}: {'; '.join(counts)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
