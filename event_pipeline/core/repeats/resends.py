"""Judges whether new content under an old name corrects the loaded file or follows it."""

from collections.abc import Mapping as Lookup
from dataclasses import dataclass
from functools import partial

from event_pipeline.convert.compare.overlap import compare
from event_pipeline.core.modes import mode_of
from event_pipeline.core.modes.versions import STOOD_IN_FOR, previous_version, stand_in
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.ledger import files
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.plans import overlaps, resends
from event_pipeline.plans.mapping import ReadSpec
from event_pipeline.plans.plan import Question
from event_pipeline.schema.types import TableTypes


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


def judge_resend(pipeline: Pipeline, file: FileRecord, types: TableTypes, remembered: Lookup[str, str]) -> Resend:
    """Compare a file, by its read spec, with the loaded one of the same name."""
    if not mode_of(pipeline.settings, file.table_name or "").compares_rows:
        return Resend()
    with pipeline.ledger.read() as db:
        named = partial(files.find, db, origin=file.origin, table_name=file.table_name)
        other = previous_version(file, named(state=State.LOADED)) or stand_in(db, file, named(state=STOOD_IN_FOR))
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
