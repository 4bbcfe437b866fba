"""Write modes: which files' rows stand, when a partner sends one after another."""

from event_pipeline.core.modes.append import Append
from event_pipeline.core.modes.auto import Auto
from event_pipeline.core.modes.base import WriteMode
from event_pipeline.core.modes.by_name import ByName
from event_pipeline.core.modes.snapshot import Snapshot
from event_pipeline.core.modes.upsert import Upsert
from event_pipeline.settings import Settings

__all__ = ["WriteMode", "mode_of"]

_MODES: dict[str, type[WriteMode]] = {
    "auto": Auto,
    "append": Append,
    "snapshot": Snapshot,
    "by_name": ByName,
    "upsert": Upsert,
}


def mode_of(settings: Settings, table: str) -> type[WriteMode]:
    return _MODES[settings.table(table).mode]
