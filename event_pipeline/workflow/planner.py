"""Works out what should happen to one archived file. It stores nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from event_pipeline.errors import PipelineError
from event_pipeline.ledger import files, registry
from event_pipeline.ledger.database import now
from event_pipeline.ledger.files import FileRecord, State
from event_pipeline.loading.conversion import Conversion
from event_pipeline.loading.profiling import with_derived
from event_pipeline.loading.trial import Trial, try_out
from event_pipeline.planning import file_questions
from event_pipeline.planning.building import Draft, PlanInputs, build_plan
from event_pipeline.planning.edits import Edits
from event_pipeline.planning.explaining import why_held
from event_pipeline.planning.mapping import Mapping, Terms, layout_of
from event_pipeline.planning.plan import Plan, Question
from event_pipeline.planning.profiles import FileProfile
from event_pipeline.planning.sources import derived_in_effect
from event_pipeline.planning.state import StoredMapping, TableState
from event_pipeline.reading.rows import Reader
from event_pipeline.schema.changes import apply_changes
from event_pipeline.schema.formats import FileFormat
from event_pipeline.schema.types import ColumnType
from event_pipeline.workflow.cumulative import Cumulative
from event_pipeline.workflow.deliveries import Resend, judge_resend
from event_pipeline.workflow.drifting import drift_questions, drifts
from event_pipeline.workflow.kept import kept_by
from event_pipeline.workflow.opening import keep_for_load, open_with_answers, profile_of
from event_pipeline.workflow.pipeline import Pipeline
from event_pipeline.workflow.routing import Router
from event_pipeline.workflow.search_planning import is_document, with_passage_types
from event_pipeline.workflow.twins import ONCE_LOADED, as_duplicate, same_bytes, settles
from event_pipeline.workflow.workers_profiling import Profiler

# A larger file is tried on its first rows only. The load checks the rest, and sends it back if they do not fit.
WHOLE_TRIAL_BYTES = 8 * 2**20
LAYOUT_DOUBTS = ("header_row", "delimiter", "record_path")


@dataclass(frozen=True)
class Proposal:
    file: FileRecord
    plan: Plan | None = None  # None where the file needs no new one


class Planner:
    """For one pass: it reads each table's state once."""

    def __init__(self, pipeline: Pipeline, upcoming: Sequence[FileRecord] = ()) -> None:
        self._pipeline = pipeline
        self._settings = pipeline.settings
        self._started = now()
        self._router = Router(pipeline)
        self._profiler = Profiler(pipeline, self._router, upcoming)
        self._cumulative = Cumulative(pipeline)
        self._remembered = cache(self._read_remembered)
        self._layout_of = cache(layout_of)
        self._shared = cache(self._read_shared)
        self._stored_terms: dict[tuple[object, ...], Terms] = {}
        kept_by(pipeline).trials.clear()

    def propose(self, file: FileRecord) -> Proposal:
        proposal = self._propose(file)
        if proposal.file.state in (State.HELD, State.RELEASED):
            self._cumulative.passed(proposal.file)
        return proposal

    def _propose(self, file: FileRecord) -> Proposal:
        reader, file_format, questions = open_with_answers(self._pipeline, file, self._remembered(file.partner))
        layout = self._layout_of(tuple(reader.headers))
        file = file.but(layout=layout, reason=None, planned_at=self._started)
        table = self._router.settled_table(file, layout)
        stored = table.mapping_for(file.partner, layout) if table else None
        if table and stored:
            file = _without_spent_edits(file, stored).but(table_name=table.name, version=table.version)
            # Read this way, the file has headers that the partner has used before.
            questions = [q for q in questions if q.kind not in LAYOUT_DOUBTS or q.answer]
            twin = self._same_bytes(file, table.name)
            if twin and settles(twin, file):
                if self._may_outdate_others(twin):
                    return Proposal(file.but(state=State.RELEASED, plan_id=twin.plan_id, terms=twin.terms))
                return Proposal(as_duplicate(file, twin))
            is_plain = not (questions or twin or file.snag or file.edits)
            if is_plain and (released := self._as_stored(file, reader, file_format, stored, table)):
                return Proposal(released)
        return self._plan(file, reader, file_format, questions)

    def _may_outdate_others(self, twin: FileRecord) -> bool:
        """A snapshot that repeats only some of the partner's files takes the rest out, which is for the load to do."""
        if twin.state is not State.LOADED or self._settings.table(twin.table_name or "").mode != "snapshot":
            return False
        with self._pipeline.ledger.read() as db:
            standing = files.find(db, table_name=twin.table_name, partner=twin.partner, state=State.LOADED, limit=2)
        return len(standing) > 1

    def _as_stored(
        self, file: FileRecord, reader: Reader, file_format: FileFormat, stored: StoredMapping, table: TableState
    ) -> FileRecord | None:
        """Released, if the stored mapping takes the file as it is. No profile is made and no model is called."""
        alike = (table.name, file.partner, tuple(reader.headers), file_format)
        if (terms := self._stored_terms.get(alike)) is None or terms.path:
            terms = self._stored_terms[alike] = _terms(file, stored.mapping.spelled_as(reader.headers), file_format)
        rules = self._settings.table(table.name)
        trial = try_out(Conversion(reader, terms, table.types, rules.key), whole=self._is_small(file))
        tried = trial.conversion
        too_bad = trial.is_complete and self._settings.quarantine.is_exceeded(tried.counted, tried.read)
        empties = rules.mode == "snapshot" and not tried.good
        if tried.snag or too_bad or empties or any(tried.filled[column] for column in table.unfilled):
            return None
        resend = self._resend(file.but(terms=terms), table.types)
        if resend.question or self._cumulative.question(file, resend.namesake):
            return None
        if not is_document(self._pipeline, file) and drifts(table, file.partner, terms.mapping, trial):
            return None
        keep_for_load(self._pipeline, file, trial)
        return file.but(state=State.RELEASED, plan_id=stored.plan_id, terms=resend.added_to(terms))

    def _plan(self, file: FileRecord, reader: Reader, file_format: FileFormat, questions: list[Question]) -> Proposal:
        edits = file.edits or Edits()
        table, profile, draft = self._draft(file, reader, file_format, edits)
        types = {column.name: column.type for column in apply_changes(table.columns, draft.plan.changes)}
        terms = _terms(file, draft.plan.mapping, file_format).but(is_profiled=True)
        file = file.but(table_name=table.name, version=table.version, terms=terms, rows_read=profile.rows)
        twin = self._twin(file, table.name)
        if twin and (settles(twin, file) or edits.answers.get("duplicate") == "skip"):
            return Proposal(as_duplicate(file, twin))

        rules = self._settings.table(table.name)
        may_be_held = self._settings.quarantine.is_exceeded(profile.bad_rows + draft.strays, profile.rows)
        whole = self._is_small(file) or may_be_held or file.snag is not None
        trial = try_out(Conversion(reader, terms, types, rules.key), whole)
        found = [] if is_document(self._pipeline, file) else drifts(table, file.partner, terms.mapping, trial, profile)
        drifted = list(drift_questions(found, terms.mapping, edits.answers))
        for question, remedy in drifted:
            if question.choice != "load":
                others = {asked: answer for asked, answer in edits.answers.items() if asked != question.id}
                return self._plan(
                    file.but(edits=edits.but(answers=others).then(remedy)), reader, file_format, questions
                )
        resend = self._resend(file, types)
        empties = rules.mode == "snapshot" and table.version and not trial.conversion.good
        about_file = [
            self._about_table(file, draft.plan),
            self._about_bad_rows(draft, profile, trial),
            file_questions.about_twin(twin.uri, twin.partner, twin.state is State.LOADED) if twin else None,
            file_questions.about_empty_snapshot(table.name, file.partner) if empties else None,
            file_questions.about_rollback() if file.snag and file.snag.needs_person else None,
            resend.question or self._cumulative.question(file, resend.namesake),
            *(question for question, _ in drifted),
        ]
        questions += [question.answered_from(edits.answers) for question in about_file if question]

        quarantined = trial.conversion.bad if trial.is_complete else profile.bad_rows + draft.strays
        plan = file_questions.with_questions(draft.plan, questions, file.id).but(
            notes=(*reader.notes, *draft.plan.notes),
            preview=trial.preview().but(rows=profile.rows, quarantined=quarantined),
        )
        kinds = {question.kind for question in plan.questions if question.choice != "text"}
        terms = terms.but(accepts_bad_rows=bool(kinds & {"bad_rows", "strays"}), accepts_twin=bool(twin))
        is_approved = file.decision_id and file.plan_id == plan.id and file.state is not State.HELD
        file = file.but(plan_id=plan.id, terms=resend.added_to(terms))
        keep_for_load(self._pipeline, file, trial)
        if plan.needs_approval and not is_approved:
            return Proposal(file.but(state=State.HELD, reason=why_held(plan)), plan)
        return Proposal(file.but(state=State.RELEASED), plan)

    def _draft(
        self, file: FileRecord, reader: Reader, file_format: FileFormat, edits: Edits
    ) -> tuple[TableState, FileProfile, Draft]:
        layout = layout_of(reader.headers)
        profile = profile_of(self._pipeline, file, reader, file_format, self._profiler)
        table, suggestion = self._router.route(file, layout, profile)
        edits = with_passage_types(edits, table) if is_document(self._pipeline, file) else edits
        profile = with_derived(profile, derived_in_effect(suggestion, edits))
        remembered, quarantine = self._remembered(file.partner), self._settings.quarantine
        draft = build_plan(PlanInputs(table, file.partner, layout, profile, suggestion, edits, remembered, quarantine))
        if not draft.plan.mapping.columns:
            raise PipelineError("Every header is skipped, so there is nothing to load. Reject the plan instead.")
        return table, profile, draft

    def _resend(self, file: FileRecord, types: dict[str, ColumnType]) -> Resend:
        if not self._shared(file.batch, "origin").get(file.origin, True):
            return Resend()
        return judge_resend(self._pipeline, file, types, self._remembered(file.partner).get("resend"))

    def _about_table(self, file: FileRecord, plan: Plan) -> Question | None:
        assert plan.suggestion
        is_chosen = self._router.settled_table(file, plan.layout) is not None
        share = self._settings.matching.belongs_share
        return file_questions.about_table(plan.table, plan.suggestion.match, is_chosen, share)

    def _about_bad_rows(self, draft: Draft, profile: FileProfile, trial: Trial) -> Question | None:
        key = self._settings.table(draft.plan.table).key
        if profile.rows and (unfilled := [name for name in key if name not in draft.plan.mapping.columns]):
            return file_questions.about_missing_key(unfilled[0], draft.plan.table)
        is_asked = any(question.kind == "strays" and question.choice != "text" for question in draft.plan.questions)
        bad = trial.conversion.counted
        if is_asked or not self._settings.quarantine.is_exceeded(bad, profile.rows):
            return None
        return file_questions.about_bad_rows(bad, profile.rows, trial.reasons)

    def _twin(self, file: FileRecord, table: str) -> FileRecord | None:
        if file.snag and file.snag.twin:
            with self._pipeline.ledger.read() as db:
                if found := files.find(db, id=file.snag.twin, state=State.LOADED, table_name=table, rows_superseded=0):
                    return found[0]
        return self._same_bytes(file, table)

    def _same_bytes(self, file: FileRecord, table: str) -> FileRecord | None:
        may_have_twin = self._shared(file.batch, "content").get(file.content or "", True)
        return same_bytes(self._pipeline, file, table) if may_have_twin else None

    def _read_shared(self, batch: str, column: str) -> dict[str, bool]:
        """One query shows which of a batch's files share a name or bytes with any whose rows were ever loaded."""
        states = (*ONCE_LOADED, State.DUPLICATE) if column == "origin" else ONCE_LOADED
        with self._pipeline.ledger.read() as db:
            return files.shared_with_batch(db, batch, column, states)

    def _is_small(self, file: FileRecord) -> bool:
        return file.size <= WHOLE_TRIAL_BYTES

    def _read_remembered(self, partner: str) -> dict[str, str]:
        with self._pipeline.ledger.read() as db:
            return registry.answers_of(db, partner)


def _terms(file: FileRecord, mapping: Mapping, file_format: FileFormat) -> Terms:
    return Terms(mapping=mapping, file_format=file_format, path=file.uri if mapping.uses_path else "")


def _without_spent_edits(file: FileRecord, stored: StoredMapping) -> FileRecord:
    """Once a mapping has been stored for the layout, it has overtaken the column edits made before it."""
    if file.edits and file.version is not None and stored.version > file.version:
        answers = file.edits.answers
        return file.but(edits=Edits(answers=answers, table=file.edits.table) if answers or file.edits.table else None)
    return file
