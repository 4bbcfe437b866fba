"""Every change of state that a file may go through, and which fields each clears. All other fields are kept."""

from collections.abc import Collection
from dataclasses import fields
from typing import Any

from event_pipeline.ledger.file_record import (
    Counts,
    FileRecord,
    ForNextPlan,
    Load,
    Reason,
    State,
    Verdict,
    with_changes,
)

_BLANK = {field.name: field.default for field in fields(FileRecord)}


class IllegalTransition(Exception):
    """A bug."""


class Transition:
    def __init__(self, sources: Collection[State], target: State, *clears: str | type) -> None:
        """Each of `clears` is a field or a group of fields."""
        self.sources, self.target = frozenset(sources), target
        groups = ([each] if isinstance(each, str) else [field.name for field in fields(each)] for each in clears)
        self._cleared = {name: _BLANK[name] for group in groups for name in group}

    def __call__(self, file: FileRecord, **given: Any) -> FileRecord:
        return with_changes(file, self.changes(file, **given))

    def changes(self, file: FileRecord, **given: Any) -> dict[str, Any]:
        """The fields that change, for a commit to apply once it has landed."""
        if file.state not in self.sources:
            raise IllegalTransition(f"A file that is {file.state} cannot become {self.target} this way.")
        return self._cleared | given | {"state": self.target}


_ANY = frozenset(State)
_WAITING = {State.ARCHIVED, State.HELD, State.RELEASED}
_STOPPED = {State.FAILED, State.REJECTED}

# On the way in.
ARCHIVE = Transition({State.SEEN}, State.ARCHIVED)
UNPACK = Transition({State.SEEN}, State.UNPACKED)
HOLD = Transition(_WAITING, State.HELD)
RELEASE = Transition(_WAITING, State.RELEASED, Reason)
SEND_BACK = Transition({State.RELEASED}, State.ARCHIVED)
LOAD = Transition({State.RELEASED, State.LOADED}, State.LOADED, Reason, ForNextPlan, "rows_superseded")

# Kept out.
FIND_DUPLICATE = Transition({State.UNPACKED, *_WAITING}, State.DUPLICATE, "rows_read", "replan", "earlier")
REJECT = Transition({State.HELD}, State.REJECTED)  # by a reviewer
TURN_AWAY = Transition(_WAITING, State.REJECTED, "replan")  # by an answer, or as a copy of an unloaded file
FIND_ROWS_GONE = Transition({State.DUPLICATE, State.LOADED}, State.REJECTED, Counts, "rows_read", "covered_by")
FAIL = Transition({State.SEEN, State.FAILED, *_WAITING}, State.FAILED)
GIVE_WAY = Transition({State.FAILED}, State.REJECTED, "retry_at")  # to a newer version of a file that was never read
RETRY = Transition(_STOPPED, State.ARCHIVED, Reason, "retry_at")
FETCH_AGAIN = Transition(_STOPPED, State.SEEN, Reason, "retry_at")

# Taken out. A released file is replaced when a later one overtakes it within their commit.
REPLACE = Transition({State.LOADED, State.RELEASED}, State.REPLACED)
UNLOAD = Transition({State.LOADED}, State.UNLOADED, Counts)
ROLL_BACK = Transition({State.LOADED}, State.ARCHIVED, Verdict, ForNextPlan, Counts, Load)
FORGET = Transition(_ANY, State.REJECTED)
FORGET_ORIGINAL = Transition(_ANY, State.REJECTED, Verdict, "edits", "covered_by")

# Let in again.
RESTORE = Transition({State.UNLOADED}, State.ARCHIVED, Reason, ForNextPlan, "read_spec", "rows_superseded")
REOPEN = Transition({State.DUPLICATE}, State.ARCHIVED, Reason, Verdict, "covered_by")  # its original has gone
BRING_BACK = Transition(_ANY - {State.LOADED}, State.RELEASED)  # by a rollback to a version that had its rows
