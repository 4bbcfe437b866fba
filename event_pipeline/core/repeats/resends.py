"""Which files' rows stand, when a partner sends one after another. An earlier arrival never replaces a later one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from collections.abc import Mapping as Lookup
from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from event_pipeline.convert.compare.overlap import compare
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.ledger import files
from event_pipeline.ledger.files import FileRecord, State
from event_pipeline.plans import overlaps, resends
from event_pipeline.plans.mapping import ReadSpec
from event_pipeline.plans.plan import Question
from event_pipeline.schema.types import ColumnType

_STOOD_IN_FOR = (State.DUPLICATE, State.REPLACED)


@dataclass(frozen=True)
class Resend:
    previous_version: int | None = None
    corrects: bool = False
    keeps_rows: bool = False  # every row of the previous version is there again, as it was or put right
    question: Question | None = None
    for_same_rows: str | None = None

    def added_to(self, read_spec: ReadSpec) -> ReadSpec:
        if not self.previous_version:
            return read_spec
        answers = ({"overlap": self.for_same_rows} if self.for_same_rows else {}) | dict(read_spec.answers)
        return read_spec.replace(
            previous_version=self.previous_version,
            corrects_previous=self.corrects,
            keeps_previous_rows=self.corrects and self.keeps_rows,
            answers=tuple(sorted(answers.items())),
        )

    def remembers(self, table: str) -> dict[str, str | None]:
        """The rows that later files repeat are dealt with in the same way, whatever those are named."""
        if not self.for_same_rows or self.for_same_rows.endswith("_once"):
            return {}
        return {
            "resend": "add" if self.for_same_rows == overlaps.ADD_ALL else None,
            overlaps.answer_key(table): self.for_same_rows,
        }


def judge_resend(
    pipeline: Pipeline, file: FileRecord, types: Lookup[str, ColumnType], remembered: Lookup[str, str]
) -> Resend:
    """Compare a file, by its read spec, with the loaded one of the same name."""
    if pipeline.settings.table(file.table_name or "").mode != "auto":
        return Resend()
    with pipeline.ledger.read() as db:
        named = partial(files.find, db, origin=file.origin, table_name=file.table_name)
        other = _previous_version(file, named(state=State.LOADED)) or _stand_in(db, file, named(state=_STOOD_IN_FOR))
    if other is None or other.read_spec is None or file.read_spec is None:
        return Resend()
    answers = file.edits.answers if file.edits else {}
    earlier, later = sorted((file, other), key=lambda each: each.arrival if each.id else float("inf"))
    shared = {
        name: types[name] for name in types if name in file.read_spec.mapping.columns & other.read_spec.mapping.columns
    }
    # Each is taken whole, and a value that was put right in the loaded one is no difference between them.
    fixes = (*file.read_spec.fixes, *other.read_spec.fixes)
    pair = (
        each.replace(read_spec=each.read_spec and each.read_spec.replace(fixes=fixes, omissions=()))
        for each in (earlier, later)
    )
    old, new = (convert(pipeline, each, types) for each in pair)
    overlap = compare(old, new, shared)
    rolls = remembered.get(overlaps.answer_key(file.table_name or ""), overlaps.ADD_ALL) != overlaps.ADD_ALL
    corrects = None if "resend" in answers else resends.settle(overlap, remembered.get("resend"), rolls)
    if corrects is not None:
        return Resend(other.id, corrects, overlap.is_correction)
    question = resends.about_resend(overlap).answered_from(answers)
    corrects = question.choice.removesuffix("_once") == "replace"
    return Resend(other.id, corrects, overlap.is_correction, question, resends.for_same_rows(overlap, question.choice))


class Precedence:
    """For one commit. A file that was sent again, and found to be a duplicate, counts as of that later arrival."""

    def __init__(self, pipeline: Pipeline, table: str) -> None:
        self._ledger, self._table = pipeline.ledger, table
        self.mode = pipeline.settings.table(table).mode
        self._latest_wins = self.mode in ("snapshot", "by_name")
        with self._ledger.read() as db:
            self._repeats = files.latest_repeats(db, table, same_name=self.mode == "auto")
        self._standing: dict[object, dict[int, FileRecord]] = defaultdict(dict)
        self._stand_ins: dict[int, FileRecord | None] = {}
        self._kept: list[FileRecord] = []
        self._repeating: list[FileRecord] = []
        self._corrected: list[tuple[FileRecord, FileRecord]] = []

    def rank(self, file: FileRecord) -> int:
        return max(file.arrival, self._repeats.get(file.id, 0))

    def line_up(self, group: Sequence[FileRecord]) -> list[FileRecord]:
        """Find their rivals, and order them. The latest snapshot goes first, so earlier ones need not be written."""
        if column := {"auto": "origin", "by_name": "origin", "snapshot": "partner"}.get(self.mode):
            with self._ledger.read() as db:
                values = {getattr(file, column) for file in group}
                for rival in files.among(db, column, values, state=State.LOADED, table_name=self._table):
                    self._rivals_of(rival)[rival.id] = rival
                if self.mode == "auto":
                    self._find_stand_ins(db, [file for file in group if not self._loaded_previous(file)])
        return sorted(group, key=lambda file: file.arrival, reverse=self._latest_wins)

    def objection(self, file: FileRecord) -> FileRecord | None:
        """What becomes of the file instead, if it may not load."""
        assert file.read_spec
        rivals = list(self._rivals_of(file).values()) if self._latest_wins else []
        if self.mode == "auto":
            other = self._loaded_previous(file) or self._stand_ins.get(file.id)
            # Corrected in this very commit, or never compared with the file that now has its name.
            corrected = (old.id for old, _ in self._corrected)
            repeats = (each for each in self._repeating if each.origin == file.origin)
            is_unsettled = other.id in corrected if other else _previous_version(file, repeats)
            if (other.id if other else None) != file.read_spec.previous_version or is_unsettled:
                return file.replace(state=State.ARCHIVED)
            rivals = [other] if other and file.read_spec.corrects_previous else []
        if later := next((rival for rival in rivals if self.rank(rival) > file.arrival), None):
            return file.replace(
                state=State.DUPLICATE, reason=f"a later file, {later.uri}, stands in its place.", rows_read=0
            )
        return None

    def repeated(self, original: FileRecord, by: FileRecord) -> None:
        self._repeating.append(by)
        if self.mode != "auto" or original.origin == by.origin:
            self._repeats[original.id] = max(self.rank(original), by.arrival)

    def keep(self, file: FileRecord) -> None:
        assert file.read_spec
        if self.mode == "auto" and file.read_spec.corrects_previous and file.read_spec.previous_version:
            old = self._rivals_of(file).get(file.read_spec.previous_version) or self._stand_ins[file.id]
            assert old
            self._corrected.append((old, file))
        self._rivals_of(file)[file.id] = file
        self._kept.append(file)

    def replaced(self) -> list[tuple[FileRecord, FileRecord]]:
        """Each loaded file whose rows must go, with the file that replaces it."""
        if not self._latest_wins:
            return self._corrected
        arrived = sorted([*self._repeating, *self._kept], key=lambda file: file.arrival)
        latest = {self._contest(file): file for file in arrived}.values()
        return [(old, new) for new in latest for old in self._rivals_of(new).values() if self.rank(old) < new.arrival]

    def rivals(self, file: FileRecord) -> list[FileRecord]:
        """The loaded and kept files that it contends with, itself among them if it was kept."""
        return list(self._rivals_of(file).values())

    def _loaded_previous(self, file: FileRecord) -> FileRecord | None:
        return _previous_version(file, self._rivals_of(file).values())

    def _find_stand_ins(self, db: sa.Connection, group: Sequence[FileRecord]) -> None:
        gone, origins = defaultdict[str, list[FileRecord]](list), {file.origin for file in group}
        for other in files.among(db, "origin", origins, state=_STOOD_IN_FOR, table_name=self._table):
            gone[other.origin].append(other)
        self._stand_ins = {file.id: _stand_in(db, file, gone[file.origin]) for file in group}

    def _rivals_of(self, file: FileRecord) -> dict[int, FileRecord]:
        return self._standing[self._contest(file)]

    def _contest(self, file: FileRecord) -> object:
        """What a file has in common with those that it may replace."""
        return {"snapshot": file.partner, "by_name": full_name(file)}.get(self.mode, file.origin)


def full_name(file: FileRecord) -> tuple[str | None, ...]:
    """What `mode: by_name` tells files apart by."""
    return file.partner, file.origin, file.member, file.sheet


def _previous_version(file: FileRecord, same_origin: Iterable[FileRecord]) -> FileRecord | None:
    """The next to arrive after it, or else the last before it."""
    alike = [
        other
        for other in same_origin
        if other.partner == file.partner and other.arrival != file.arrival
        if other.uri == file.uri or (other.member, other.sheet) == (file.member, file.sheet)
    ]
    later = [other for other in alike if file.id and other.arrival > file.arrival]
    return min(later, key=_arrival) if later else max(alike, key=_arrival, default=None)


def _stand_in(db: sa.Connection, file: FileRecord, same_origin: Iterable[FileRecord]) -> FileRecord | None:
    """The loaded file that has the rows of its name: the one that its previous version repeated, or was replaced by."""
    other, met = _previous_version(file, same_origin), set[int]()
    while other and other.state in _STOOD_IN_FOR and other.covered_by and other.id not in met:
        met.add(other.id)
        other = next(iter(files.find(db, id=other.covered_by, partner=file.partner, table_name=file.table_name)), None)
    return other if other and other.state is State.LOADED and other.arrival != file.arrival else None


def _arrival(file: FileRecord) -> int:
    return file.arrival
