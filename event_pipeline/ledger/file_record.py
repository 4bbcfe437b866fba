"""One arrival of a file, and what has become of it. Its fields are grouped by the step that fills them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from pydantic import Field

from event_pipeline.frozen import Frozen
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.mapping import ReadSpec
from event_pipeline.plans.plan import Question


class State(StrEnum):
    SEEN = "seen"
    ARCHIVED = "archived"
    UNPACKED = "unpacked"  # its members or sheets are files of their own
    HELD = "held"
    RELEASED = "released"
    LOADED = "loaded"
    REPLACED = "replaced"  # a later file's rows stand in its place
    UNLOADED = "unloaded"
    DUPLICATE = "duplicate"
    REJECTED = "rejected"
    FAILED = "failed"


IN_MOTION = (State.SEEN, State.ARCHIVED, State.RELEASED)


class Cause(StrEnum):
    """The kinds of reason that code acts on. A reason's words are only ever shown."""

    OUR_BUG = "our_bug"
    TABLE_STOPPED = "table_stopped"
    OWN_COPY_DAMAGED = "own_copy_damaged"
    NEEDED_COPY_DAMAGED = "needed_copy_damaged"
    PGP_KEY = "pgp_key"
    BEING_FORGOTTEN = "being_forgotten"
    FORGOTTEN = "forgotten"
    OVERTAKEN = "overtaken"
    OVERWRITTEN = "overwritten"


class ReplanReason(Frozen):
    """Why a file was sent back to be planned in full."""

    reason: str
    original: int | None = Field(None, alias="twin")  # another partner's file with the same rows
    needs_person: bool = False
    questions: tuple[Question, ...] = ()  # what only the load could ask


class Breaches(Frozen):
    """How many of a file's quarantined rows break each rule."""

    counts: tuple[tuple[str, str, int], ...]  # column, rule and rows

    @classmethod
    def of(cls, counts: Mapping[tuple[str, str], int]) -> "Breaches | None":
        return cls(counts=tuple(sorted((*key, count) for key, count in counts.items()))) if counts else None

    def renamed(self, fates: Mapping[str, str | None]) -> "Breaches | None":
        return self.of({(new, rule): count for column, rule, count in self.counts if (new := fates.get(column))})


class Totals(Frozen):
    """What a file's amounts add up to, whatever their signs. They go by header, and so outlive a column's name."""

    amounts: tuple[tuple[str, float, int], ...]  # header key, total and number of values


class FileSize(NamedTuple):
    """What later deliveries are measured against."""

    origin: str
    layout: str | None
    rows: int  # all that no transform left out
    totals: Totals | None


class Earlier(Frozen):
    """How a file was read before it was taken out."""

    read_spec: ReadSpec = Field(alias="terms")
    is_exact: bool  # it is being restored. Otherwise it was rolled back, and is decided afresh.
    plan_id: str | None = None  # the one that read it

    @property
    def is_rolled_back(self) -> bool:
        """A duplicate that takes its original's place is decided afresh too, but has the original's plan."""
        return not (self.is_exact or self.plan_id)


@dataclass(frozen=True, kw_only=True)
class Arrival:
    """Whose it is and where it was found."""

    feed: str
    partner: str
    origin: str  # where its source lists it
    fingerprint: str
    size: int
    uri: str  # the origin, and the member or sheet where it has several
    arrived_at: datetime
    batch: str = ""
    named_table: str | None = None
    uploaded_by: str | None = None


@dataclass(frozen=True, kw_only=True)
class Content:
    """Its bytes in the archive, by hash, and which part of them it is."""

    raw_content: str | None = None  # as they came
    content: str | None = None  # to read, once unpacked
    parent_id: int | None = None
    member: str | None = None
    sheet: str | None = None


@dataclass(frozen=True, kw_only=True)
class Destination:
    """Where it was last planned to go."""

    table_name: str | None = None
    version: int | None = None  # the table's, at the time
    planned_at: datetime | None = None
    layout: str | None = None


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """How it is to be read, and on whose word."""

    plan_id: str | None = None
    decision_id: int | None = None
    read_spec: ReadSpec | None = None


@dataclass(frozen=True, kw_only=True)
class ForNextPlan:
    """What follows it through every new plan, until it loads."""

    edits: Edits | None = None
    replan: ReplanReason | None = None
    earlier: Earlier | None = None


@dataclass(frozen=True, kw_only=True)
class Counts:
    """What became of the rows that were read."""

    rows_loaded: int = 0
    rows_quarantined: int = 0
    rows_omitted: int = 0  # left out, since another file stands for them
    rows_filtered: int = 0  # left out by a transform
    cells_nulled: int = 0
    breaches: Breaches | None = None
    totals: Totals | None = None


@dataclass(frozen=True, kw_only=True)
class Load:
    """What its load left, by which later files are compared with it."""

    loaded_at: datetime | None = None
    outline: str | None = None
    rows_digest: str | None = None
    rows_superseded: int = 0  # loaded, and overwritten by a later file with the same keys


@dataclass(frozen=True, kw_only=True)
class Reason:
    """Why it is in its state."""

    reason: str | None = None
    cause: Cause | None = None
    awaited_content: str | None = None  # the damaged copy that it needs


@dataclass(frozen=True, kw_only=True)
class FileRecord(Arrival, Content, Destination, Verdict, ForNextPlan, Counts, Load, Reason):
    """Its state changes only by one of `transitions`."""

    id: int = 0
    revision: int = 0
    state: State = State.SEEN
    rows_read: int = 0
    retry_at: datetime | None = None
    covered_by: int | None = None  # the file that a duplicate repeats, or that replaced this one

    @property
    def arrival(self) -> int:
        """Its place in the order of arrival, which the members of one archive share."""
        return self.parent_id or self.id

    @property
    def full_name(self) -> tuple[str | None, ...]:
        """Equal for the versions of one partner's file, member or sheet."""
        return self.partner, self.origin, self.member, self.sheet

    @property
    def is_unrouted(self) -> bool:
        """Its table does not exist yet, and nobody has named one for it."""
        return not (self.version or self.named_table or self.edits)

    @property
    def delivered(self) -> FileSize:
        return FileSize(self.origin, self.layout, self.rows_read - self.rows_filtered, self.totals)

    def replace(self, **changed: Any) -> "FileRecord":
        if "state" in changed:
            raise TypeError("A file's state changes only by a transition.")
        return with_changes(self, changed)


def with_changes(file: FileRecord, changed: dict[str, Any]) -> FileRecord:
    """For the ledger's own modules. New words for a reason come with their own cause, or with none."""
    values = vars(file) | (_NO_REASON | changed if "reason" in changed else changed)
    if len(values) > len(vars(file)):
        raise TypeError(f"A file's record has no {', '.join(changed.keys() - vars(file).keys())}.")
    return record_of(values)


def record_of(values: dict[str, Any]) -> FileRecord:
    """From every field's value. A frozen dataclass's own constructor takes ten times as long."""
    record = object.__new__(FileRecord)
    vars(record).update(values)
    return record


_NO_REASON = vars(Reason())
