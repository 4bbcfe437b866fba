"""Works out what should happen to one archived file. It stores nothing."""

from dataclasses import dataclass
from functools import cache

from event_pipeline.errors import PipelineError
from event_pipeline.ledger import files, registry
from event_pipeline.ledger.database import now
from event_pipeline.ledger.files import FileRecord, State
from event_pipeline.loading.conversion import Conversion
from event_pipeline.loading.profiling import profile_file
from event_pipeline.loading.trial import Trial, try_out
from event_pipeline.planning import file_questions
from event_pipeline.planning.building import Draft, FileProfile, PlanInputs, build_plan
from event_pipeline.planning.edits import Edits
from event_pipeline.planning.explaining import why_held
from event_pipeline.planning.mapping import Terms, layout_of
from event_pipeline.planning.plan import Plan, Question
from event_pipeline.planning.state import StoredMapping, TableState
from event_pipeline.reading.rows import Reader
from event_pipeline.schema.changes import apply_changes
from event_pipeline.workflow.opening import open_with_answers
from event_pipeline.workflow.pipeline import Pipeline
from event_pipeline.workflow.routing import Router
from event_pipeline.workflow.twins import as_duplicate, same_bytes

# A larger file is tried on its first rows only. The load checks the rest, and sends it back if they do not fit.
WHOLE_TRIAL_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Proposal:
    file: FileRecord
    plan: Plan | None = None  # None where the file needs no new one


class Planner:
    """For one pass: it reads each table's state once."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._settings = pipeline.settings
        self._started = now()
        self._router = Router(pipeline)
        self._remembered = cache(self._read_remembered)

    def propose(self, file: FileRecord) -> Proposal:
        reader, file_format, questions = open_with_answers(self._pipeline, file, self._remembered(file.partner))
        layout = layout_of(reader.headers)
        file = file.but(layout=layout, reason=None, planned_at=self._started)
        table = self._router.settled_table(file, layout)
        stored = table.mapping_for(file.partner, layout) if table else None
        if table and stored:
            file = _without_spent_edits(file, stored).but(table_name=table.name, version=table.version)
            # The partner's files have had no header row before, and these columns line up with theirs.
            questions = [question for question in questions if question.kind != "header_row" or question.answer]
            twin = same_bytes(self._pipeline, file, table.name)
            if twin and twin.partner == file.partner and twin.state is State.LOADED:
                return Proposal(as_duplicate(file, twin))
            terms = Terms(mapping=stored.mapping.spelled_as(reader.headers), file_format=file_format)
            is_plain = not (questions or twin or file.snag or file.edits)
            if is_plain and self._fits(file, reader, terms, table):
                return Proposal(file.but(state=State.RELEASED, plan_id=stored.plan_id, terms=terms))

        proposal = self._plan(file, reader, questions)
        if proposal.file.terms:
            return Proposal(proposal.file.but(terms=proposal.file.terms.but(file_format=file_format)), proposal.plan)
        return proposal

    def _fits(self, file: FileRecord, reader: Reader, terms: Terms, table: TableState) -> bool:
        """Whether the stored mapping takes the file as it is. No profile is made and no model is called."""
        trial = try_out(Conversion(reader, terms.mapping, table.types), whole=self._is_small(file))
        tried = trial.conversion
        too_bad = trial.is_complete and self._settings.quarantine.is_exceeded(tried.counted, tried.read)
        return not (tried.snag or too_bad or any(tried.filled[column] for column in table.unfilled))

    def _plan(self, file: FileRecord, reader: Reader, questions: list[Question]) -> Proposal:
        layout = layout_of(reader.headers)
        edits = file.edits or Edits()
        self._pipeline.progress(f"Profiling {file.uri}", 0, None)
        profile = profile_file(reader)
        is_chosen = self._router.settled_table(file, layout) is not None
        table, match = self._router.route(file, layout, profile)
        file = file.but(table_name=table.name, version=table.version)
        remembered, quarantine = self._remembered(file.partner), self._settings.quarantine
        draft = build_plan(PlanInputs(table, file.partner, layout, profile, match, edits, remembered, quarantine))
        if not draft.plan.mapping.columns:
            raise PipelineError("Every header is skipped, so there is nothing to load. Reject the plan instead.")
        trial = self._try(file, reader, draft, profile, table)

        about_file = [
            file_questions.about_table(table.name, match, is_chosen, self._settings.matching.belongs_share),
            self._about_bad_rows(draft, profile, trial),
        ]
        if twin := self._twin(file, table.name):
            is_loaded = twin.state is State.LOADED
            if (is_loaded and twin.partner == file.partner) or edits.answers.get("duplicate") == "skip":
                return Proposal(as_duplicate(file, twin))
            about_file.append(file_questions.about_twin(twin.uri, twin.partner, is_loaded))
        questions += [question.answered_from(edits.answers) for question in about_file if question]

        plan = file_questions.with_questions(draft.plan, questions, file.id).but(
            notes=(*reader.notes, *draft.plan.notes), preview=trial.preview().but(rows=profile.rows)
        )
        if not trial.is_complete:
            plan = plan.but(preview=plan.preview.but(quarantined=profile.bad_rows + draft.strays))
        kinds = {question.kind for question in plan.questions if question.choice != "text"}
        terms = Terms(
            mapping=plan.mapping,
            is_profiled=True,
            accepts_bad_rows=bool(kinds & {"bad_rows", "strays"}),
            accepts_twin=bool(twin),
        )
        file = file.but(plan_id=plan.id, terms=terms, rows_read=profile.rows)
        if plan.needs_approval:
            return Proposal(file.but(state=State.HELD, reason=why_held(plan)), plan)
        return Proposal(file.but(state=State.RELEASED), plan)

    def _try(self, file: FileRecord, reader: Reader, draft: Draft, profile: FileProfile, table: TableState) -> Trial:
        types = {column.name: column.type for column in apply_changes(table.columns, draft.plan.changes)}
        may_be_held = self._settings.quarantine.is_exceeded(profile.bad_rows + draft.strays, profile.rows)
        whole = self._is_small(file) or may_be_held or file.snag is not None
        return try_out(Conversion(reader, draft.plan.mapping, types), whole)

    def _about_bad_rows(self, draft: Draft, profile: FileProfile, trial: Trial) -> Question | None:
        is_asked = any(question.kind == "strays" and question.choice != "text" for question in draft.plan.questions)
        bad = trial.conversion.counted
        if is_asked or not self._settings.quarantine.is_exceeded(bad, profile.rows):
            return None
        return file_questions.about_bad_rows(bad, profile.rows, trial.reasons)

    def _twin(self, file: FileRecord, table: str) -> FileRecord | None:
        if file.snag and file.snag.twin:
            with self._pipeline.ledger.read() as db:
                if found := files.find(db, id=file.snag.twin, state=State.LOADED, table_name=table):
                    return found[0]
        return same_bytes(self._pipeline, file, table)

    def _is_small(self, file: FileRecord) -> bool:
        return file.size <= WHOLE_TRIAL_BYTES

    def _read_remembered(self, partner: str) -> dict[str, str]:
        with self._pipeline.ledger.read() as db:
            return registry.answers_of(db, partner)


def _without_spent_edits(file: FileRecord, stored: StoredMapping) -> FileRecord:
    """Once a mapping has been stored for the layout, it has overtaken the column edits made before it."""
    if file.edits and file.version is not None and stored.version > file.version:
        answers = file.edits.answers
        return file.but(edits=Edits(answers=answers, table=file.edits.table) if answers or file.edits.table else None)
    return file
