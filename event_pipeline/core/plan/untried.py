"""Spares a pass of planning from converting, file after file, rows that the load converts again.

Once enough files of one kind have fitted their stored mapping in a row, the next are released untried. The load then
asks of each what its trial would have, and sends back any that needs a plan.
"""

from collections import Counter
from collections.abc import Hashable, Sequence

from event_pipeline.convert.conversion import Conversion
from event_pipeline.core.plan.drift_questions import FirstRows, drifts
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.plans.state import TableState

TRIED_BYTES = 16 * 2**20
# A large file's trial reads only its start.
_MOST_FOR_ONE_FILE = 4 * 2**20


class Streaks:
    """For one pass. A dry run announces no files, and no load follows it, so it tries them all."""

    def __init__(self, upcoming: Sequence[FileRecord]) -> None:
        self._new = {file.id for file in upcoming if file.state is State.ARCHIVED}
        self._bytes: Counter[Hashable] = Counter()
        self._kept: set[Hashable] = set()

    def spares(self, kind: Hashable, file: FileRecord) -> bool:
        return file.id in self._new and self._bytes[kind] >= TRIED_BYTES and kind not in self._kept

    def extend(self, kind: Hashable, file: FileRecord, is_kept: bool) -> None:
        """While a trial's rows are kept for the load, sparing the next would only have its file opened twice."""
        self._bytes[kind] += min(file.size, _MOST_FOR_ONE_FILE)
        (self._kept.add if is_kept else self._kept.discard)(kind)

    def end(self, kind: Hashable) -> None:
        del self._bytes[kind]


def trial_objection(table: TableState, file: FileRecord, seen: Conversion, first: FirstRows) -> str | None:
    """What only a trial looks for. `seen` has been through the whole file."""
    assert file.read_spec
    if 0 < seen.bad == seen.wanted:
        return "it has no good row"
    has_drifted = drifts(table, file.partner, file.read_spec.mapping, first)
    return "its values differ from earlier ones" if has_drifted else None
