"""Works out what should happen to one archived file. It stores nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce

from event_pipeline import plugins
from event_pipeline.convert.admission import objection
from event_pipeline.convert.conversion import Conversion
from event_pipeline.convert.trial import ALL, Trial, try_out
from event_pipeline.core.modes import mode_of
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.drift_questions import can_wait, check_remedy, drift_questions, drifts, with_remedied
from event_pipeline.core.plan.edits_in_force import EditsInForce
from event_pipeline.core.plan.layouts import Layouts
from event_pipeline.core.plan.remembered_reading import with_reading
from event_pipeline.core.plan.row_questions import about_rows
from event_pipeline.core.plan.table_choice import Router, known_layout
from event_pipeline.core.plan.untried import Streaks
from event_pipeline.core.read.archived_files import Opened, conversion_of, keep_for_load, open_as_told
from event_pipeline.core.read.cache import kept_by
from event_pipeline.core.read.file_profiles import profile_here, profile_of, with_transforms
from event_pipeline.core.repeats.duplicates import ONCE_LOADED, as_duplicate, same_bytes, settles
from event_pipeline.core.repeats.resends import Resend, judge_resend
from event_pipeline.errors import PipelineError, UnreadableFile
from event_pipeline.ledger import files, registry, transitions
from event_pipeline.ledger.database import now
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.plans import file_questions
from event_pipeline.plans.builder import Draft, PlanInputs, build_plan
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.field_questions import about_spellings, about_unfilled
from event_pipeline.plans.mapping import Mapping, ReadSpec
from event_pipeline.plans.plan import Plan, Question
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.plans.reshaping_questions import about_reshaping
from event_pipeline.plans.sources import derived_in_effect
from event_pipeline.plans.standing_edits import unmet
from event_pipeline.plans.state import StoredMapping, TableState
from event_pipeline.plans.summaries import why_held
from event_pipeline.readers.rows import Reader
from event_pipeline.schema.changes import RebuildColumn, apply_changes
from event_pipeline.schema.formats import FileFormat
from event_pipeline.schema.types import TEXT, TableTypes

# A larger file is tried on its first rows only. The load checks the rest, and sends it back if they do not fit.
WHOLE_TRIAL_BYTES = 8 * 2**20
LAYOUT_AMBIGUITIES = ("header_row", "delimiter", "record_path")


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
        profilers = (each.profiler(pipeline, self._router, upcoming) for each in plugins.in_use(pipeline.settings))
        self._profiler = next(filter(None, profilers), profile_here)
        self._edits = EditsInForce(pipeline, self._router.state)
        self._remembered = cache(self._read_remembered)
        self._layouts = Layouts(pipeline.ledger)
        self._shared = cache(self._read_shared)
        self._stored_spec: dict[tuple[object, ...], ReadSpec] = {}
        self._streaks = Streaks(upcoming)
        kept_by(pipeline).trials.clear()

    def propose(self, file: FileRecord, fresh: Edits | None = None) -> Proposal:
        """`fresh` are the file's edits that are being made right now. A fault in those is an error, not a question."""
        opened = open_as_told(self._pipeline, file, self._remembered(file.partner))
        reader, file_format = opened.reader, opened.file_format
        layout = self._layouts.of(file.partner, tuple(reader.headers))
        is_same_layout = layout == file.layout
        file = self._edits.brought_up_to_date(file).replace(layout=layout, reason=None, planned_at=self._started)
        if file.earlier and not is_same_layout:
            read_spec = file.earlier.read_spec.replace(mapping=Mapping(entries=()))
            file = file.replace(earlier=file.earlier.replace(read_spec=read_spec))
        table = self._router.settled_table(file, layout)
        stored = table.mapping_for(file.partner, layout) if table else None
        if table and stored:
            file = file.replace(table_name=table.name, version=table.version)
            # Read this way, the file has headers that the partner has used before.
            opened = replace(
                opened, questions=[q for q in opened.questions if q.kind not in LAYOUT_AMBIGUITIES or q.answer]
            )
            original = self._same_bytes(file, table.name)
            if original and settles(original, file):
                if not self._may_outdate_others(original):
                    return Proposal(as_duplicate(file, original))
                if not (file.replan or file.edits):
                    same = original.read_spec and original.read_spec.replace(answers=())
                    return Proposal(transitions.RELEASE(file, plan_id=original.plan_id, read_spec=same))
            edits = file.edits or Edits()
            is_edited = edits.answers or edits.reading or unmet(edits, stored.mapping, table)
            is_plain = not (opened.questions or original or file.replan or is_edited)
            if is_plain and file.earlier and not file.edits and (released := self._as_before(file, reader, table)):
                return Proposal(released)
            if (
                is_plain
                and not file.earlier
                and (released := self._as_stored(file, reader, file_format, stored, table))
            ):
                return Proposal(released)
        return self._plan(file, opened, fresh)

    def _as_before(self, file: FileRecord, reader: Reader, table: TableState) -> FileRecord | None:
        """Released, if it is being restored and the table takes it with the read spec that it had."""
        assert file.earlier
        read_spec = file.earlier.read_spec.replace(is_profiled=True)
        if not (
            file.earlier.is_exact and read_spec.mapping.columns and read_spec.mapping.columns <= table.types.keys()
        ):
            return None
        key = self._settings.table(table.name).key
        trial = try_out(Conversion(reader, read_spec, table.types, key), self._cells_to_try(file))
        resend = self._resend(file.replace(read_spec=read_spec), table.types)
        if trial.conversion.replan or resend.question:
            return None
        return transitions.RELEASE(file, plan_id=file.earlier.plan_id, read_spec=resend.added_to(read_spec))

    def _may_outdate_others(self, original: FileRecord) -> bool:
        table = original.table_name or ""
        return mode_of(self._settings, table)(self._pipeline.ledger, table).repeat_may_replace(original)

    def _as_stored(
        self, file: FileRecord, reader: Reader, file_format: FileFormat, stored: StoredMapping, table: TableState
    ) -> FileRecord | None:
        """Released, if the stored mapping takes the file as it is. No profile is made and no model is called."""
        alike = (table.name, file.partner, tuple(reader.headers), file_format)
        if (read_spec := self._stored_spec.get(alike)) is None or read_spec.path:
            read_spec = self._stored_spec[alike] = _read_spec(
                file, stored.mapping.spelled_as(reader.headers), file_format
            )
        may_drift = not known_layout(self._pipeline, file)
        if may_drift and self._streaks.spares(alike, file):
            read_spec = read_spec.replace(is_untried=True)
        else:
            if not (trial := self._fitting_trial(file, reader, read_spec, table, may_drift)):
                self._streaks.end(alike)
                return None
            is_kept = keep_for_load(self._pipeline, file, trial)
            # Workers make no use of what this process keeps.
            self._streaks.extend(alike, file, is_kept and self._profiler is profile_here)
        resend = self._resend(file.replace(read_spec=read_spec), table.types)
        if resend.question:
            return None
        return transitions.RELEASE(file, plan_id=stored.plan_id, read_spec=resend.added_to(read_spec))

    def _fitting_trial(
        self, file: FileRecord, reader: Reader, read_spec: ReadSpec, table: TableState, may_drift: bool
    ) -> Trial | None:
        rules, limit = self._settings.table(table.name), self._settings.quarantine
        trial = try_out(Conversion(reader, read_spec, table.types, rules.key), self._cells_to_try(file))
        if trial.has_only_bad_rows or objection(trial.conversion, read_spec, table, limit, trial.is_complete):
            return None
        return None if may_drift and drifts(table, file.partner, read_spec.mapping, trial.first_columns) else trial

    def _plan(
        self, file: FileRecord, opened: Opened, fresh: Edits | None, spellings: Sequence[tuple[Question, Edits]] = ()
    ) -> Proposal:
        """`spellings` are the questions about near spellings, once they are known, each with what `map` does."""
        edits, reader, file_format = file.edits or Edits(), opened.reader, opened.file_format
        table, profile, draft, about_edits = self._draft(file, reader, file_format, fresh, spellings)
        types = TableTypes(apply_changes(table.columns, draft.plan.changes))
        read_spec = _read_spec(file, draft.plan.mapping, file_format).replace(is_profiled=True)
        file = file.replace(
            table_name=table.name, version=table.version, read_spec=read_spec, rows_read=profile.rows + profile.filtered
        )
        original = self._original(file, table.name)
        if original and settles(original, file) and self._may_outdate_others(original):
            original = None
        if original and (settles(original, file) or edits.answers.get("duplicate") == "skip"):
            return Proposal(as_duplicate(file, original))
        if edits.answers.get("original") == "skip":
            return Proposal(transitions.TURN_AWAY(file, reason="a reviewer left its rows out."))

        rules = self._settings.table(table.name)
        may_be_held = self._settings.quarantine.is_exceeded(profile.bad_rows + draft.invalid_values, profile.rows)
        needs_all = may_be_held or file.replan is not None or bool(types.rules)
        trial = try_out(
            conversion_of(reader, read_spec, types, rules.key), ALL if needs_all else self._cells_to_try(file)
        )
        if not (spellings or _is_as_before(file, read_spec.mapping)):
            remembered = self._remembered(file.partner)
            near = about_spellings(trial.conversion.unlisted, read_spec.mapping, table.name, types, remembered)
            if spellings := [(question.answered_from(edits.answers), remedy) for question, remedy in near]:
                return self._plan(file, opened, fresh, spellings)
        too_few = about_rows(self._settings, draft.plan, types, profile.rows, trial)
        if too_few and too_few.answered_from(edits.answers).answer == "reject":
            return Proposal(transitions.TURN_AWAY(file, reason="it has no good row."))
        is_as_before = _is_as_before(file, read_spec.mapping)
        is_checked = not (is_as_before or known_layout(self._pipeline, file) or can_wait(profile, edits.answers))
        found = drifts(table, file.partner, read_spec.mapping, trial.first_columns, profile) if is_checked else []
        drifted = list(drift_questions(found, read_spec.mapping, edits.answers))
        for question, remedy in drifted:
            if question.choice != "load":
                others = {asked: answer for asked, answer in edits.answers.items() if asked != question.id}
                file = file.replace(edits=edits.replace(answers=others).then(remedy))
                check_remedy(question, remedy, fresh or Edits())
                remedied = self._plan(file, opened, fresh and fresh.then(remedy))
                return replace(remedied, plan=remedied.plan and with_remedied(remedied.plan, question))

        resend = self._resend(file, types)
        about_file = [
            *about_edits,
            self._about_table(file, draft.plan),
            too_few,
            # Whoever has edited its headers has seen which are left over.
            None if edits.keys else about_unfilled(draft.plan, table, profile, self._settings.quarantine),
            *about_reshaping(draft.plan, table, profile, edits),
            *(question for question, _ in spellings),
            file_questions.about_duplicate(original.uri, original.partner, original.state is State.LOADED)
            if original
            else None,
            file_questions.about_rollback()
            if file.replan and file.replan.needs_person and not file.replan.questions
            else None,
            file_questions.about_restore() if _is_altered(file, read_spec.mapping) else None,
            resend.question,
            *(each for each in (file.replan.questions if file.replan else ()) if _still_arises(each, draft.plan)),
            *(question for question, _ in drifted),
        ]
        questions = [*opened.questions, *(question.answered_from(edits.answers) for question in about_file if question)]
        quarantined = trial.conversion.bad if trial.is_complete else profile.bad_rows + draft.invalid_values
        plan = file_questions.with_questions(draft.plan, questions, file.id).replace(
            notes=(*reader.notes, *draft.plan.notes),
            preview=trial.preview().replace(rows=profile.rows, quarantined=quarantined, filtered=profile.filtered),
            is_one_off=bool(file.earlier and draft.plan.follows),
        )
        plan = with_reading(
            self._pipeline.archive,
            self._pipeline.settings,
            plan.replace(remembers=plan.remembers | resend.remembers(table.name)),
            file,
            opened,
        )

        kinds = {question.kind for question in plan.questions if question.choice != "text"}
        read_spec = read_spec.replace(
            accepts_bad_rows=bool(kinds & {"bad_rows", "strays"}),
            accepts_duplicate=bool(original),
            answers=_load_answers(file, plan.questions),
        )
        is_approved = file.decision_id and file.plan_id == plan.id and file.state is not State.HELD
        file = file.replace(plan_id=plan.id, read_spec=resend.added_to(read_spec))
        keep_for_load(self._pipeline, file, trial)
        if plan.needs_approval and not is_approved:
            return Proposal(transitions.HOLD(file, reason=why_held(plan)), plan)
        return Proposal(transitions.RELEASE(file), plan)

    def _draft(
        self,
        file: FileRecord,
        reader: Reader,
        file_format: FileFormat,
        fresh: Edits | None,
        spellings: Sequence[tuple[Question, Edits]],
    ) -> tuple[TableState, FileProfile, Draft, list[Question]]:
        layout = file.layout or ""
        plain = profile_of(self._pipeline, file, reader, file_format, self._profiler)
        table, suggestion = self._router.route(file, layout, plain)
        remembered, quarantine = self._remembered(file.partner), self._settings.quarantine
        own = file.earlier.read_spec.mapping if file.earlier and file.earlier.is_exact else None

        def attempt(edits: Edits) -> tuple[FileProfile, Draft]:
            edits = known.edits(table).then(edits) if (known := known_layout(self._pipeline, file)) else edits
            edits = reduce(Edits.then, (remedy for question, remedy in spellings if question.choice == "map"), edits)
            profile = with_transforms(self._pipeline, file, file_format, plain, derived_in_effect(suggestion, edits))
            given = PlanInputs(table, file.partner, layout, profile, suggestion, edits, remembered, quarantine, own)
            return profile, build_plan(given)

        (profile, draft), questions = self._edits.apply(file, table, suggestion, reader.headers, fresh, attempt)
        if not draft.plan.mapping.columns and (fresh or not table.is_declared):
            cause = "Every header is skipped, so there is nothing to load."
            raise PipelineError(f"{cause} Reject the plan instead.") if fresh else UnreadableFile(cause)
        return table, profile, draft, questions

    def _resend(self, file: FileRecord, types: TableTypes) -> Resend:
        if not self._shared(file.batch, "origin").get(file.origin, True):
            return Resend()
        return judge_resend(self._pipeline, file, types, self._remembered(file.partner))

    def _about_table(self, file: FileRecord, plan: Plan) -> Question | None:
        assert plan.suggestion
        is_chosen = self._router.settled_table(file, plan.layout) is not None
        share = self._settings.matching.belongs_share
        return file_questions.about_table(plan.table, plan.suggestion.match, is_chosen, share)

    def _original(self, file: FileRecord, table: str) -> FileRecord | None:
        if file.replan and file.replan.original:
            with self._pipeline.ledger.read() as db:
                if found := files.find(
                    db, id=file.replan.original, state=State.LOADED, table_name=table, rows_superseded=0
                ):
                    return found[0]
        return self._same_bytes(file, table)

    def _same_bytes(self, file: FileRecord, table: str) -> FileRecord | None:
        may_be_duplicate = self._shared(file.batch, "content").get(file.content or "", True)
        original = same_bytes(self._pipeline.ledger, self._pipeline.settings, file, table) if may_be_duplicate else None
        # A file on its way back in is there by somebody's wish, whatever became of its copies.
        is_returning = file.earlier or (file.replan and file.replan.needs_person)
        return None if original and is_returning and original.state is not State.LOADED else original

    def _read_shared(self, batch: str, column: str) -> dict[str, bool]:
        """One query shows which of a batch's files share a name or bytes with any whose rows were ever loaded."""
        states = (*ONCE_LOADED, State.DUPLICATE) if column == "origin" else ONCE_LOADED
        with self._pipeline.ledger.read() as db:
            return files.shared_with_batch(db, batch, column, states)

    def _cells_to_try(self, file: FileRecord) -> int:
        """A cell takes a byte of delimited text at least, but none of a record that lacks its key."""
        return WHOLE_TRIAL_BYTES if file.size <= WHOLE_TRIAL_BYTES else 0

    def _read_remembered(self, partner: str) -> dict[str, str]:
        with self._pipeline.ledger.read() as db:
            return registry.answers_of(db, partner)


def _read_spec(file: FileRecord, mapping: Mapping, file_format: FileFormat) -> ReadSpec:
    read_spec = ReadSpec(mapping=mapping, file_format=file_format, path=file.uri if mapping.uses_path else "")
    return (
        read_spec.replace(fixes=file.earlier.read_spec.fixes, omissions=file.earlier.read_spec.omissions)
        if file.earlier
        else read_spec
    )


def _is_as_before(file: FileRecord, mapping: Mapping) -> bool:
    return bool(file.earlier and file.earlier.read_spec.mapping.essence() == mapping.essence())


def _is_altered(file: FileRecord, mapping: Mapping) -> bool:
    """It is being restored, and would be read otherwise than before, though nobody has asked for that."""
    is_edited = file.edits and file.edits.keys
    return bool(file.earlier and file.earlier.is_exact and not is_edited and not _is_as_before(file, mapping))


def _still_arises(question: Question, plan: Plan) -> bool:
    """One about turning a column into text does not, once a reviewer has given its header another type or place."""
    as_text = {change.name for change in plan.changes if isinstance(change, RebuildColumn) and change.new == TEXT}
    return question.kind != "type" or question.id.partition(".")[0] in as_text


def _load_answers(file: FileRecord, asked: Sequence[Question] = ()) -> tuple[tuple[str, str], ...]:
    """With what the plan assumes, since approving it as it stands makes no new read spec."""
    given = dict(file.earlier.read_spec.answers if file.earlier else ()) | {each.id: each.choice for each in asked}
    given |= file.edits.answers if file.edits else {}
    return tuple(sorted(pair for pair in given.items() if pair[0].rpartition(".")[2] in file_questions.LOAD_KINDS))
