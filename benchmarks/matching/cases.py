"""Reads labelled matching cases: folders with source.csv, target.csv and truth.json."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from event_pipeline.core.plan.file_match import columns_of
from event_pipeline.matching.columns import SourceColumn, TargetColumn
from event_pipeline.matching.names import spelling
from event_pipeline.readers.detection import open_file
from event_pipeline.schema.formats import FileFormat, Limits
from event_pipeline.schema.sketch import Sketch
from event_pipeline.settings import Settings
from event_pipeline.values.profiler import ColumnProfiler


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    files: tuple[Path, Path]  # the target, then the source
    sources: list[SourceColumn]
    targets: list[TargetColumn]
    matches: dict[str, str]
    ambiguous: set[tuple[str, str]]
    unrelated: bool
    purpose: str = ""
    is_altered: bool = False  # made harder, for fitting


def read_cases(*roots: Path) -> list[Case]:
    cases = []
    for root in roots:
        found = [read_case(path.parent) for path in sorted(root.rglob("source.csv"))]
        found += [case for path in sorted(root.rglob("expect.json")) for case in series_cases(path.parent)]
        if not found and not any(root.rglob("fields.json")):
            raise SystemExit(f"{root}: no case, series or family in or under this folder.")
        cases += found
    return cases


def series_cases(folder: Path) -> Iterator[Case]:
    """Each file of a series against the one before it. series.py describes the folder."""
    expect = json.loads((folder / "expect.json").read_text(encoding="utf-8"))
    meanings = {spelling(header): spelling(group[0]) for group in expect["same"] for header in group}
    either = [set(map(spelling, pair)) for pair in expect.get("either", [])]

    def meaning(header: str) -> str:
        return meanings.get(spelling(header), spelling(header))

    for target, source in pairwise(sorted(folder.glob("0*"))):
        sources, targets = columns_of(Settings(home=folder), target, source)
        pairs = [(s.header, t.name) for s in sources for t in targets]
        yield Case(
            name=f"{folder.name}/{source.name}",
            family=folder.name,
            files=(target, source),
            sources=sources,
            targets=targets,
            matches={header: name for header, name in pairs if meaning(header) == meaning(name)},
            ambiguous={pair for pair in pairs if set(map(meaning, pair)) in either},
            unrelated=False,
        )


def read_case(folder: Path) -> Case:
    truth = json.loads((folder / "truth.json").read_text(encoding="utf-8"))
    files = folder / "target.csv", folder / "source.csv"
    sources, targets = columns_of(Settings(home=folder), *files)
    return Case(
        name=folder.name,
        family=truth.get("family", folder.name.partition("__")[0]),
        files=files,
        sources=sources,
        targets=targets,
        matches=truth["matches"],
        ambiguous={(source, target) for source, target in truth.get("ambiguous", [])},
        unrelated=bool(truth.get("unrelated")),
    )


def sketches(path: Path) -> dict[str, Sketch]:
    reader = open_file(path, path.name, FileFormat(), Limits())
    profilers = {header: ColumnProfiler(header) for header in reader.headers}
    for chunk in reader.chunks():
        for profiler, cells in zip(profilers.values(), chunk.cells.columns, strict=True):
            profiler.add(cells)
    return {header: profiler.finish().sketch for header, profiler in profilers.items()}
