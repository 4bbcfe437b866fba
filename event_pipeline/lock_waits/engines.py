"""Makes a SQLAlchemy engine say what its statements wait for, and give up in time."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa

from event_pipeline.lock_waits import postgresql, sqlite
from event_pipeline.lock_waits.patience import Patience


def make_patient(engine: sa.Engine, role: str, patience: Patience) -> sa.Engine:
    """Call it before the engine connects. `role` is what users call the database."""
    if engine.dialect.name == "postgresql":
        postgresql.Watch(engine, role, patience)
    elif engine.dialect.name == "sqlite":

        @sa.event.listens_for(engine, "do_connect")
        def connect(dialect: Any, record: Any, arguments: Any, options: dict[str, Any]) -> None:
            options["factory"] = sqlite.factory(Path(engine.url.database or "").absolute(), role, patience)

    return engine
