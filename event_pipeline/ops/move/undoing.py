"""Puts a home that was moved back to work, and stops the one that took over."""

from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import moves
from event_pipeline.lock_waits.patience import Warn
from event_pipeline.ops.move.places import as_copy
from event_pipeline.ops.move.result import GivenUp
from event_pipeline.settings import Settings, load_settings


def undo(pipeline: Pipeline) -> GivenUp:
    """The other home stops first, so that a kill never leaves both at work."""
    settings = pipeline.settings
    with pipeline.ledger.read() as db:
        if (moved := moves.get(db, "moved")) is None:
            raise PipelineError(f"{settings.home} has not been moved away, so there is nothing to undo.")
    way, copies, obstacle = [str(settings.home), moved["to"]], [moved["copy"]], None
    try:
        while (further := _stop(Path(way[-1]), way[-2], settings, pipeline.patience.warn)) and further["to"] not in way:
            way.append(further["to"])
            copies.append(further["copy"])
    except PipelineError as error:
        obstacle = str(error)
    except (OSError, sa.exc.DBAPIError) as error:
        obstacle = f"{str(getattr(error, 'orig', None) or error).strip().rstrip('.')}."
    with pipeline.ledger.write() as db:
        moves.put(db, "left behind", [*(moves.get(db, "left behind") or ()), *copies])
        moves.drop(db, "moved")
    return GivenUp(Path(way[-1]), obstacle)


def _stop(home: Path, came_from: str, back_to: Settings, warn: Warn) -> dict[str, str] | None:
    """If that home has itself moved, returns its note of where to."""
    if not (settings := load_settings(home)).state.is_dir():
        raise PipelineError("There is no home at that path now.")
    with closing(Pipeline(settings, warn=warn, is_arriving=True)) as other, other.ledger.write() as db:
        if moves.get(db, "arriving"):  # it refuses everything already
            return None
        if came_from not in (copy["home"] for copy in moves.get(db, "left behind") or ()):
            raise PipelineError("Another home is at that path now.")
        further: dict[str, str] | None = moves.get(db, "moved")
        if not further:
            moves.put(db, "moved", {"to": str(back_to.home), "copy": as_copy(back_to), "is given up": True})
        return further
