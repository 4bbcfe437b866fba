"""Runs a processor on a sample, with the checks that the pipeline makes and no pipeline."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from event_pipeline.errors import PipelineError
from event_pipeline.processors.base import Context, Enricher, Reader, Row
from event_pipeline.processors.records import Records
from event_pipeline.processors.registry import placed
from event_pipeline.processors.results import Caller
from event_pipeline.settings import load_settings


def run_enricher(enricher: Enricher, rows: Iterable[Row], home: Path | None = None) -> list[dict[str, Any]]:
    """The added columns of each row. One that fails has nulls, and its `_error`. `home` gives the settings."""
    if home:
        placed(enricher, Context(load_settings(home)))
    caller, needs, rows = Caller(enricher), enricher.needs(), list(rows)
    if missing := [name for row in rows for name in needs if name not in row]:
        raise PipelineError(f'{enricher.name} needs a column "{missing[0]}", which a row of the sample lacks.')
    inputs = [{name: row[name] for name in needs} for row in rows]
    places, size = [place for place, row in enumerate(inputs) if not enricher.skips(row)], enricher.batch_rows
    enricher.prepare()
    found = [caller.values(None) for _ in inputs]
    for group in (places[start : start + size] for start in range(0, len(places), size)):
        for place, result in zip(group, caller.call([inputs[place] for place in group]), strict=True):
            found[place] = caller.values(result) | ({"_error": result.error} if result.error else {})
    return found


def run_reader(reader: Reader, path: Path, home: Path | None = None) -> list[dict[str, Any]]:
    """The file's records, as JSON data. Raises UnreadableFile, with the reason that its receipt would give."""
    if home:
        placed(reader, Context(load_settings(home)))
    reader.prepare()
    chunks = Records(reader, path, path.name, reader.context.settings.limits).as_rows(()).chunks()
    return [json.loads(raw) for chunk in chunks for raw in chunk.raw(range(len(chunk.lines)))]
