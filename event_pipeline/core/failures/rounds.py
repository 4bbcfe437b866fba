"""Bounds the loops that load a batch and plan it again."""

from collections import Counter
from collections.abc import Collection

from event_pipeline.core.failures.retries import failed
from event_pipeline.ledger import batches, files
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import IN_MOTION, FileRecord

MAX_IDLE_ROUNDS = 10


class NoProgress(Exception):
    """A bug, since no plan should be made only to be made again."""


class Rounds:
    """Any number may go by while files get settled or their tables get new versions."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._times: Counter[int] = Counter()
        self._revisions: dict[int, int] = {}

    def may_go_on(self, batch: str, excluding: Collection[str] = ()) -> bool:
        """Call before each round. False if it has set aside files that go round in vain, outside those tables."""
        with self._ledger.read() as db:
            moving = [file for file in files.find(db, batch=batch, state=IN_MOTION) if file.table_name not in excluding]
        standing = hash(tuple((file.id, file.table_name, file.version) for file in moving))
        self._times[standing] += 1
        # The others may only have been waiting behind these.
        circling = [file for file in moving if file.revision != self._revisions.get(file.id)]
        self._revisions |= {file.id: file.revision for file in moving}
        if self._times[standing] <= MAX_IDLE_ROUNDS:
            return True
        stuck = [_given_up(file) for file in circling or moving[:1]]
        with self._ledger.write() as db:
            files.save(db, stuck)
            batches.touch(db, [batch])
        return False


def _given_up(file: FileRecord) -> FileRecord:
    try:
        raise NoProgress(f"it went round {MAX_IDLE_ROUNDS} times, and was neither loaded nor held")
    except NoProgress as error:
        return failed(file, error)
