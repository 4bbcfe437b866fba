"""`mode: by_name`."""

from collections.abc import Hashable

from event_pipeline.core.modes.latest_wins import LatestWins
from event_pipeline.ledger.file_record import FileRecord, State


class ByName(LatestWins):
    """A file replaces the one that had its name."""

    rivals_share = "origin"

    def contest(self, file: FileRecord) -> Hashable:
        return file.full_name

    def may_repeat(self, file: FileRecord, other: FileRecord) -> bool:
        """Names are replaced one by one, so each needs rows of its own. What was unloaded stays out under any."""
        is_barred = other.state is State.UNLOADED and other.partner == file.partner
        return is_barred or file.full_name == other.full_name
