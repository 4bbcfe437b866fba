"""Notices that the catalog in a home's folder was written while the folder had another path."""

import shlex
import sqlite3
from pathlib import Path

from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.connection import ROLE
from event_pipeline.lock_waits.patience import Patience
from event_pipeline.lock_waits.sqlite import connected
from event_pipeline.settings import STATE_FOLDER, Settings

WAREHOUSE = f"/{STATE_FOLDER}/warehouse/"


def displaced(settings: Settings, patience: Patience) -> dict[str, Path]:
    """The locations of metadata files that the home holds and its catalog seeks in another, each with that home."""
    path = settings.state / "catalog.db"
    if {"uri", "warehouse"} & settings.storage.catalog.keys() or not path.exists():
        return {}
    try:
        with connected(path, ROLE, patience, read_only=True) as db:
            locations = [location for (location,) in db.execute("SELECT metadata_location FROM iceberg_tables")]
    except sqlite3.DatabaseError:  # it is being made, or is damaged, which whoever opens it reports
        return {}
    found = {}
    for location in locations:
        home, _, rest = location.removeprefix("file://").rpartition(WAREHOUSE)
        if home and Path(home) != settings.home and (settings.state / "warehouse" / rest).exists():
            found[location] = Path(home)
    return found


def check_in_place(settings: Settings, patience: Patience) -> None:
    for location, former in displaced(settings, patience).items():
        if not Path(location.removeprefix("file://")).exists():
            raise PipelineError(
                f"This home was at {former}, and its tables still record that path. Nothing is lost. To mend it where "
                f"it is now, run `event-pipeline move {shlex.quote(str(settings.home))}`."
            )


def repoint(settings: Settings, patience: Patience, old: str, new: str) -> None:
    """Swap one metadata file for another in a single step, which pyiceberg cannot."""
    with connected(settings.state / "catalog.db", ROLE, patience) as db:
        db.execute(
            "UPDATE iceberg_tables SET metadata_location = ?, previous_metadata_location = NULL "
            "WHERE metadata_location = ?",
            (new, old),
        )
