"""Mends a home whose folder was renamed or copied by hand. No data file is copied."""

import json
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from pyiceberg.io import InputFile
from pyiceberg.serializers import FromInputFile

from event_pipeline.core.commit.recovery import recover_idle
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.former_home import WAREHOUSE, displaced, repoint
from event_pipeline.iceberg.storage import DurableFileIO, local_warehouse
from event_pipeline.ledger import consumers, moves, plans
from event_pipeline.ledger.tables import commits
from event_pipeline.ops.move import backlogs, origins
from event_pipeline.ops.move.result import Moved
from event_pipeline.ops.move.table_files import TableFiles
from event_pipeline.ops.move.tables_copy import with_quarantines
from event_pipeline.ops.verify.runner import verify


def mend(pipeline: Pipeline) -> Moved:
    settings, ledger, home = pipeline.settings, pipeline.ledger, str(pipeline.settings.home)
    tables = displaced(settings, pipeline.patience)
    with ledger.write() as db:
        arriving = moves.get(db, "arriving")
        if arriving and "ledger" in arriving:
            moves.check_arrived(db)
        if not (tables or arriving):
            raise PipelineError(f"{home} is this home, and its tables are in place. Name another folder to move to.")
        former = Path(arriving["from"]) if arriving else min(tables.values())
        moves.put(db, "arriving", {"from": str(former), "to": home, "run in": home})
    io, here = DurableFileIO(), partial(_here, settings.state)

    def read(path: str) -> InputFile:
        return io.new_input(here(path))

    for location in tables:
        metadata = FromInputFile.table_metadata(read(location))
        files = TableFiles(read, metadata.location, io, here(metadata.location))
        repoint(settings, pipeline.patience, location, files.transfer(metadata)[0])
    with ledger.write() as db:
        for name in with_quarantines(ledger):
            backlogs.follow(db, name, here)
        unfinished = sa.select(commits.c.id, commits.c.effects).where(commits.c.state != "done")
        for number, text in db.execute(unfinished).all():
            effects = json.loads(text)
            effects["quarantine_paths"] = list(map(here, effects.get("quarantine_paths", ())))
            db.execute(commits.update().filter_by(id=number).values(effects=json.dumps(effects)))
        origins.follow(db, former, settings)
        moves.put(db, "left behind", [*(moves.get(db, "left behind") or ()), {"home": str(former), "places": []}])
        moves.drop(db, "arriving")
    recover_idle(ledger, pipeline.lake)
    return _checked(pipeline, former)


def _here(state: Path, path: str) -> str:
    _, is_inside, rest = path.rpartition(WAREHOUSE)
    return f"{local_warehouse(str(state / 'warehouse'))}/{rest}" if is_inside else path


def _checked(pipeline: Pipeline, former: Path) -> Moved:
    if faults := verify(pipeline).faults:
        raise PipelineError(
            f"The home's paths are mended, but it has a fault: {faults[0].cause} Run `event-pipeline verify`."
        )
    opened = (pipeline.lake.open(name) for name in with_quarantines(pipeline.ledger))
    rows = {live.name: live.row_count for live in opened if live}
    with pipeline.ledger.read() as db:
        waiting, readers = len(plans.pending(db)), len(consumers.list_(db))
    note = f"It was at {former}. Correct any setting, and any other program, that names that path."
    return Moved(pipeline.settings.home, rows, len(pipeline.archive.contents()), waiting, readers, [note])
