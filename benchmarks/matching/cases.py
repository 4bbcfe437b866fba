"""Reads labelled matching cases: folders with source.csv, target.csv and truth.json."""

import json
from dataclasses import dataclass
from pathlib import Path

from event_pipeline.matching.columns import SourceColumn, TargetColumn
from event_pipeline.reading.opening import open_file
from event_pipeline.schema.formats import FileFormat, Limits
from event_pipeline.schema.sketch import Sketch
from event_pipeline.settings import Settings
from event_pipeline.values.profile import ColumnProfiler
from event_pipeline.workflow.comparing import columns_of


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    folder: Path
    sources: list[SourceColumn]
    targets: list[TargetColumn]
    matches: dict[str, str]
    ambiguous: set[tuple[str, str]]
    unrelated: bool


def read_cases(root: Path) -> list[Case]:
    folders = sorted(path.parent for path in root.rglob("truth.json"))
    if not folders:
        raise SystemExit(f"{root}: no truth.json in or under this folder.")
    return [read_case(folder) for folder in folders]


def read_case(folder: Path) -> Case:
    truth = json.loads((folder / "truth.json").read_text(encoding="utf-8"))
    sources, targets = columns_of(Settings(home=folder), folder / "target.csv", folder / "source.csv")
    return Case(
        name=folder.name,
        family=truth.get("family", folder.name.partition("__")[0]),
        folder=folder,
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
