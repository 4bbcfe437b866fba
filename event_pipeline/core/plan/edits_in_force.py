"""Which edits a file is planned with: its reviewers' own, and beneath them what was decided for it or its partner."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.earlier_specs import column_fates
from event_pipeline.errors import PipelineError, Unavailable, UnreadableFile
from event_pipeline.ledger import file_decisions, files, tables
from event_pipeline.ledger.file_record import Earlier, FileRecord, State
from event_pipeline.plans import standing_edits
from event_pipeline.plans.edits import Choice, Edits
from event_pipeline.plans.plan import Question, Suggestion
from event_pipeline.plans.standing_edits import only
from event_pipeline.plans.state import TableState
from event_pipeline.schema.names import header_key

Result = TypeVar("Result")


class EditsInForce:
    """For one pass of planning."""

    def __init__(self, pipeline: Pipeline, state_of: Callable[[str], TableState]) -> None:
        self._pipeline, self._state_of = pipeline, state_of
        self._edited = cache(self._read_edited)

    def brought_up_to_date(self, file: FileRecord) -> FileRecord:
        """Its edits and earlier read spec name columns as they were when it was last planned."""
        if not (file.edits or file.earlier) or not file.table_name or file.version is None:
            return file
        table = self._state_of(file.table_name)
        if table.version == file.version:
            return file
        with self._pipeline.ledger.read() as db:
            fates = column_fates(db, table.name, file.version)
        names = {old: new for old, new in fates.items() if new}
        if file.edits:
            earlier = table.entries_of(file.partner, file.layout or "")
            added = table.types.keys() - names.values()
            file = file.replace(edits=standing_edits.settled(standing_edits.renamed(file.edits, names), earlier, added))
        if file.earlier:
            read_spec = file.earlier.read_spec
            file = file.replace(
                earlier=file.earlier.replace(read_spec=read_spec.replace(mapping=read_spec.mapping.renamed(names)))
            )
        return file

    def apply(
        self,
        file: FileRecord,
        table: TableState,
        suggestion: Suggestion,
        headers: Sequence[str],
        fresh: Edits | None,
        attempt: Callable[[Edits], Result],
    ) -> tuple[Result, list[Question]]:
        """What `attempt` makes of all the edits that apply, and a question for each of the file's own that does not."""
        own, overtaken = self._own(file, table, fresh)
        beneath = Edits(choices=self._taught(file, table, headers))
        if file.earlier:
            beneath = _as_edits(file.earlier, file, table, suggestion).then(beneath)
        lapsed: dict[str, str] = {}
        try:
            result = attempt(beneath.then(own))
        except (Unavailable, UnreadableFile):
            raise
        except PipelineError:
            firm = fresh.keys if fresh else set()
            try:
                attempt(own)
            except PipelineError:
                own, lapsed = standing_edits.applicable(own, firm, attempt)
            result = attempt(standing_edits.applicable(beneath.then(own), own.keys, attempt)[0])
        written = {header_key(header): header for header in (*(file.edits.derived if file.edits else ()), *headers)}
        return result, [
            *(standing_edits.about_lapsed(written.get(key, key), why) for key, why in lapsed.items()),
            *(standing_edits.about_overtaken(written.get(key, key)) for key in sorted(overtaken - lapsed.keys())),
        ]

    def _own(self, file: FileRecord, table: TableState, fresh: Edits | None) -> tuple[Edits, set[str]]:
        """With the headers for which a mapping has been stored since, and says otherwise."""
        edits, stored = file.edits or Edits(), table.mapping_for(file.partner, file.layout or "")
        if fresh is not None or not stored or not (differing := standing_edits.unmet(edits, stored.mapping, table)):
            return edits, set()
        with self._pipeline.ledger.read() as db:
            decided_at = file_decisions.last_decided(db, file.id)
        if decided_at and decided_at > stored.made_at:
            return edits, set()
        # `--yes` only kept these apart because nobody had said where they belong.
        guesses = {key for key, choice in edits.choices.items() if not choice.by_person}
        return only(edits, edits.keys - guesses), differing - guesses

    def _taught(self, file: FileRecord, table: TableState, headers: Sequence[str]) -> dict[str, Choice]:
        if table.mapping_for(file.partner, file.layout or ""):
            return {}
        others = [other for other in self._edited(table.name, file.partner) if other.id != file.id]
        earlier = (entry for other in others if other.earlier for entry in other.earlier.read_spec.mapping.entries)
        skips = Edits(choices={entry.key: Choice() for entry in earlier if not (entry.destination or entry.spread)})
        return standing_edits.taught_by([skips, *(other.edits for other in others if other.edits)], headers)

    def _read_edited(self, table: str, partner: str) -> list[FileRecord]:
        waiting = (State.ARCHIVED, State.HELD, State.RELEASED)
        with self._pipeline.ledger.read() as db:
            is_edited = tables.files.c.edits.is_not(None) | tables.files.c.earlier.is_not(None)
            return files.find(db, is_edited, state=waiting, table_name=table, partner=partner)


def _as_edits(earlier: Earlier, file: FileRecord, table: TableState, suggestion: Suggestion) -> Edits:
    """The edits that would read the file as before. After a rollback, a known header fills its known column."""
    known = {} if earlier.is_exact else table.entries_of(file.partner, file.layout or "")
    suggested = {header_key(match.source): match.target for match in suggestion.match.columns}
    transformed = set(map(header_key, suggestion.derived))
    entries = [entry for entry in earlier.read_spec.mapping.entries if not entry.spread]
    return Edits(
        choices={
            entry.key: Choice(column=entry.destination, new=entry.column not in (None, *table.types))
            for entry in entries
            if not entry.other or (earlier.is_exact and table.is_declared)
            if entry.key not in known or not entry.column
            if earlier.is_exact or not entry.column or suggested.get(entry.key) != entry.column
        },
        derived={e.source: e.derived for e in entries if e.derived or e.key in transformed},
        zones={entry.key: entry.format.zone for entry in entries if entry.format.zone and not entry.derived},
    )
