"""What a repair would do, worked out from its request and the table as it is now."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from event_pipeline.convert.trial import try_out
from event_pipeline.core.commit.quarantine import QuarantinedLines
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.archived_files import convert
from event_pipeline.core.read.previews import sampled
from event_pipeline.errors import PipelineError, UnreadableFile, few_of
from event_pipeline.frozen import Frozen
from event_pipeline.ledger import files
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.mapping import Entry, Mapping
from event_pipeline.plans.plan import LayoutMapping, Plan, Preview, Repair
from event_pipeline.plans.state import TableState
from event_pipeline.plans.summaries import counted
from event_pipeline.schema.changes import RebuildColumn, apply_changes
from event_pipeline.schema.types import TableTypes

_MAX_NAMED_FILES = 500


@dataclass(frozen=True)
class Work:
    plan: Plan
    reload: Sequence[FileRecord] = ()  # with the read spec for each
    relabel: Sequence[FileRecord] = ()  # with new read specs that give the same rows
    remove: Sequence[tuple[FileRecord, dict[str, Any]]] = field(default=())  # each with what its record becomes
    note: Sequence[tuple[int, dict[str, Any]]] = field(default=())  # changes to the records of other files

    @property
    def own_ids(self) -> set[int]:
        return {file.id for file in self.reload} | {file.id for file, _ in self.remove}

    def rebuilt_along(self, loaded: Iterable[FileRecord]) -> list[FileRecord]:
        """The other files that are read again, because a column that they fill gets a new type."""
        rebuilt = {change.name for change in self.plan.changes if isinstance(change, RebuildColumn)}
        own, known = self.own_ids, {file.id: file for file in (*loaded, *self.relabel)}
        return [file for file in known.values() if file.id not in own and mapping_of(file).columns & rebuilt]


class Request(Frozen):
    """It is stored in the plan and worked out again at approval, so it also covers files loaded in between."""

    kind: ClassVar[str]
    needs_table: ClassVar[bool] = True

    def work(self, pipeline: Pipeline, table: TableState) -> Work:
        raise NotImplementedError

    def apply(self, pipeline: Pipeline, approved: Plan) -> list[int] | None:
        """For a repair that is more than one commit. It must close its plan last, and be safe to run again."""
        return None

    def edited(self, edits: Edits) -> "Request":
        raise PipelineError(f"A plan to {self.kind} takes no edits. Approve it as it is, or reject it.")

    def plan(
        self, table: TableState, summary: str, mappings: Iterable[LayoutMapping] = (), warning: str = "", **rest: Any
    ) -> Plan:
        request = self.model_dump(mode="json")
        repair = Repair(kind=self.kind, request=request, summary=summary, mappings=tuple(mappings), warning=warning)
        blank = {"partner": "", "layout": "", "mapping": Mapping(entries=())}
        return Plan(table=table.name, version=table.version, repair=repair, **(blank | rest))


def loaded_files(ledger: Ledger, table: TableState, **equal: Any) -> list[FileRecord]:
    with ledger.read() as db:
        return files.find(db, table_name=table.name, state=State.LOADED, **equal)


def file_notes(effects: Iterable[tuple[FileRecord, str]]) -> tuple[str, ...]:
    """Each starts with its partner, by which it is found when they are forgotten."""
    notes = [f"{file.partner}, {file.uri}: {effect}." for file, effect in effects]
    rest = len(notes) - _MAX_NAMED_FILES
    return (*notes[:_MAX_NAMED_FILES], *[f"And {counted(rest, 'more file')}."] * (rest > 0))


def mapping_of(file: FileRecord) -> Mapping:
    assert file.read_spec
    return file.read_spec.mapping


def with_mapping(file: FileRecord, mapping: Mapping) -> FileRecord:
    assert file.read_spec
    return file.replace(read_spec=file.read_spec.replace(mapping=mapping, path=file.uri if mapping.uses_path else ""))


def changed_everywhere(
    ledger: Ledger, table: TableState, column: str, change: Callable[[Entry], Entry]
) -> tuple[list[LayoutMapping], list[FileRecord]]:
    """The stored mappings and loaded files that fill a column, with its entries changed."""

    def changed(mapping: Mapping) -> Mapping:
        return Mapping(entries=tuple(change(entry) if entry.column == column else entry for entry in mapping.entries))

    mappings = [
        LayoutMapping(partner=stored.partner, layout=stored.layout, mapping=changed(stored.mapping))
        for stored in table.mappings
        if column in stored.mapping.columns
    ]
    concerned = [file for file in loaded_files(ledger, table) if column in mapping_of(file).columns]
    return mappings, [with_mapping(file, changed(mapping_of(file))) for file in concerned]


def check_column(table: TableState, name: str) -> None:
    if name not in table.types:
        raise PipelineError(f'{table.name} has no column "{name}". It has: {few_of(table.types, name)}.')


def previewed(pipeline: Pipeline, table: TableState, work: Work) -> Plan:
    """Every row that would be rebuilt is tried, through the same steps as the commit."""
    types = TableTypes(apply_changes(table.columns, work.plan.changes))
    preview, bad, still_bad, filtered, reasons = Preview(), 0, 0, 0, list[str]()
    tried = sampled(work.reload)
    quarantined = QuarantinedLines(pipeline.lake, table.name, tried)
    for done, file in enumerate(tried):
        pipeline.progress("Previewing", done, len(work.reload))
        try:
            trial = try_out(convert(pipeline, file, types), known_bad=quarantined.of(file))
        except UnreadableFile as error:
            raise PipelineError(f"{file.uri}: {error}") from None
        preview = preview if preview.after else trial.preview()
        bad += trial.conversion.bad - trial.still_bad
        still_bad += trial.still_bad
        filtered += trial.conversion.filtered
        reasons += [f"{file.uri}, {reason}" for reason in trial.reasons]
    rows = sum(file.rows_read for file in work.reload) + sum(file.rows_loaded for file, _ in work.remove)
    preview = preview.replace(rows=rows, quarantined=bad, still_quarantined=still_bad, filtered=filtered)
    return work.plan.replace(preview=preview.replace(reasons=tuple(reasons[:5])))
