"""Feeds each series' files to the matcher in order, as a reviewer who knows the answers would, and counts its faults.

python benchmarks/matching/series.py SERIES

A series is a folder of files named 01_..., 02_... with an expect.json whose `same` lists the headers that are one
column, and whose `either` lists pairs that may be.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from cases import sketches

from event_pipeline.matching.columns import SourceColumn, TargetColumn
from event_pipeline.matching.matcher import Matcher
from event_pipeline.matching.names import spelling
from event_pipeline.schema.names import column_name
from event_pipeline.schema.sketch import Sketch, blend


def replay(folder: Path, matcher: Matcher) -> list[str]:
    """Prints the counts, and returns the wrong sure merges."""
    expect = json.loads((folder / "expect.json").read_text(encoding="utf-8"))
    meanings = {spelling(header): spelling(group[0]) for group in expect["same"] for header in group}
    either = [set(map(spelling, pair)) for pair in expect.get("either", [])]
    table: dict[str, TargetColumn] = {}  # by meaning
    wrong, asked, corrected = [], 0, 0
    for path in sorted(folder.glob("0*")):
        found = sketches(path)
        meaning_of = {column.name: meaning for meaning, column in table.items()}
        # No header is settled: each file is matched as if from a new partner.
        for column in matcher.match([SourceColumn(*item) for item in found.items()], list(table.values())).columns:
            meaning = meanings.get(spelling(column.source), spelling(column.source))
            suggested = meaning_of.get(column.target)
            right = suggested == (meaning if meaning in meaning_of.values() else None) or {suggested, meaning} in either
            asked += column.decision == "ask"
            corrected += not right
            if column.decision == "map" and not right:
                wrong.append(f"{folder.name}/{path.name}: {column.source} -> {column.target}")
            name = column_name(column.source, [other.name for other in table.values()])
            filled = table.get(meaning, TargetColumn(name, Sketch()))
            aliases = tuple(dict.fromkeys([*filled.aliases, column.source]))
            table[meaning] = replace(filled, sketch=blend([filled.sketch, found[column.source]]), aliases=aliases)
    print(f"{folder.name}: {len(table)} columns, {asked} asked, {corrected} corrected, {len(wrong)} wrong and sure")
    return wrong


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", type=Path)
    shared = Matcher()
    folders = sorted(path.parent for path in parser.parse_args().series.rglob("expect.json"))
    if not folders:
        parser.error("no expect.json in or under that folder")
    raise SystemExit("\n".join(fault for folder in folders for fault in replay(folder, shared)) or 0)
