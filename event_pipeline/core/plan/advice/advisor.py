"""Lets the language model advise on what the matcher left unsure or new."""

from collections.abc import Collection, Mapping
from functools import cached_property

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.advice.checks import LocalEvidence, free_name, one_to_one, plain_text
from event_pipeline.core.plan.advice.questions import (
    Advice,
    Confirmation,
    HeaderAdvice,
    OpenHeader,
    Questions,
    numbers_of,
)
from event_pipeline.core.plan.suggestions import Suggester
from event_pipeline.core.read.archived_files import open_as_told
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.llm.answers import Answer, LlmError, Output
from event_pipeline.llm.client import Llm
from event_pipeline.llm.prompts import read_prompt
from event_pipeline.matching.columns import ColumnMatch, SourceColumn, TargetColumn
from event_pipeline.matching.conflicts import words_conflict
from event_pipeline.matching.names import spelling
from event_pipeline.plans.derivations import consumed_keys
from event_pipeline.plans.plan import ModelUse, Suggestion
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.plans.state import TableState
from event_pipeline.privacy.rows import are_plainly_headers
from event_pipeline.privacy.unsure_headers import HEADER_QUESTION, doubted_layouts
from event_pipeline.schema.names import column_name, header_key
from event_pipeline.schema.sketch import Sketch

MAX_HEADERS = 100
LONGEST_MESSAGE = 300_000
# A header with room for a sentence is never made sure.
LONGEST_SURE_HEADER, MAX_SURE_WORDS = 40, 4


class Adviser:
    """For one layout and its chosen table. Once the file has edits, only answers that are already cached are used."""

    def __init__(
        self,
        pipeline: Pipeline,
        llm: Llm,
        table: TableState,
        file: FileRecord,
        layout: str,
        profile: FileProfile,
    ) -> None:
        self._pipeline, self._llm, self._table, self._profile = pipeline, llm, table, profile
        self._file, self._partner, self._layout, self._may_call = file, file.partner, layout, not file.edits
        self._use: ModelUse | None = None
        self._notes: list[str] = []

    def advise(self, local: Suggestion) -> tuple[Suggestion, str]:
        """The suggestion with the advice taken in, and the model's unchecked name for a new table."""
        asked = self._open_headers(local)
        advice = self._advice(local, asked) if asked else None
        if advice is None:
            return local.replace(match=local.match.replace(notes=(*local.match.notes, *self._notes))), ""
        said = {each.header: each for each in advice.headers if each.header in asked}
        settled = self._settled(asked, said)
        if local.match.related:
            settled |= self._confirmed(asked, said, settled)
        named, docs = self._named(local, settled, said)
        advised = {match.source: match for match in (settled | named).values()}
        columns = tuple(advised.get(match.source, match) for match in local.match.columns)
        # Whether the file belongs stays as the matcher found it.
        match = local.match.replace(columns=columns, notes=(*local.match.notes, *self._notes))
        table_doc = "" if self._table.version else plain_text(advice.table_description)
        return local.replace(match=match, docs=docs, table_doc=table_doc, llm=self._use), advice.table_name

    @cached_property
    def _questions(self) -> Questions:
        # The profile's reader has been told which line to assume, and has no ambiguity left.
        asked = open_as_told(self._pipeline, self._file, {}).questions
        ambiguities = [question for question in asked if question.kind == HEADER_QUESTION]
        in_doubt = any(not each.answer or not are_plainly_headers(self._profile.headers) for each in ambiguities)
        with self._pipeline.ledger.read() as db:
            doubted = doubted_layouts(db)
        return Questions(self._table, self._profile, in_doubt, doubted)

    @cached_property
    def _evidence(self) -> LocalEvidence:
        table, profile = self._table, self._profile
        unused = [field for name, field in table.intent_fields.items() if name not in table.types]
        targets = [*table.targets(), *(TargetColumn(field.name, Sketch(), field.description) for field in unused)]
        return LocalEvidence([SourceColumn(h, profile.of(h).sketch) for h in profile.headers], targets)

    def _open_headers(self, local: Suggestion) -> dict[int, OpenHeader]:
        """By number, each with the columns that it could fill."""
        table, numbers = self._table, numbers_of(self._profile)
        derived = {*map(header_key, (*local.derived, *local.spread)), *consumed_keys(local.derived.values())}
        plain = numbers.keys() - derived
        matches = [m for m in local.match.columns if m.decision != "map" and header_key(m.source) in plain]
        # The intent has named and described these already.
        matches = [m for m in matches if m.decision == "ask" or m.target is None]
        matches.sort(key=lambda match: (match.decision != "ask", header_key(match.source)))
        if len(matches) > MAX_HEADERS:
            self._notes.append(f"The model was asked about only {MAX_HEADERS} of {len(matches):,} open headers.")
        suggester = Suggester(self._pipeline, table, self._partner, self._layout, self._profile)
        unfit = {m.source: suggester.source_of(self._profile.of(m.source)).cannot_fill for m in matches[:MAX_HEADERS]}
        # Whether to turn a column into text is for a person alone.
        matches = [m for m in matches[:MAX_HEADERS] if m.target not in unfit[m.source]]
        sources = {match.source for match in matches}
        taken = {match.target for match in local.match.columns if match.source not in sources}
        refused = {(spelling(header), column) for header, column in table.refusals}

        def may_fill(header: str) -> tuple[str, ...]:
            spelled, closed = spelling(header), taken | unfit[header] | table.enriched.keys()
            return tuple(name for name in table.types if name not in closed and (spelled, name) not in refused)

        return {numbers[header_key(match.source)]: OpenHeader(match, may_fill(match.source)) for match in matches}

    def _advice(self, local: Suggestion, asked: Mapping[int, OpenHeader]) -> Advice | None:
        send_values = self._llm.settings.send_values
        message = self._questions.about_layout(list(asked.values()), local.match.columns, send_values)
        if len(message) > LONGEST_MESSAGE:
            self._notes.append(f"The model was not asked: the question would pass {LONGEST_MESSAGE:,} characters.")
            return None
        return self._ask("advise", message, Advice, self._questions.topic(self._layout, send_values))

    def _ask(self, prompt: str, message: str, output_type: type[Output], topic: str) -> Output | None:
        answer: Answer[Output] | None
        try:
            instructions = read_prompt(self._pipeline.settings.home, prompt)
            if self._may_call:
                self._pipeline.progress(f"Asking {self._llm.settings.model}", 0, None)
                answer = self._llm.ask(instructions, message, output_type, partner=self._partner, topic=topic)
            else:
                answer = self._llm.recall(instructions, topic, output_type, partner=self._partner)
        except LlmError as error:
            outcome = (
                "The model could not confirm its advice" if self._use else "This plan has no advice from the model"
            )
            self._notes.append(f"{outcome}: {error}")
            return None
        if answer is None:
            return None
        use = self._use or ModelUse(model=self._llm.settings.model, cached=True)
        self._use = use.replace(
            input_tokens=use.input_tokens + answer.input_tokens,
            output_tokens=use.output_tokens + answer.output_tokens,
            cached=use.cached and answer.cached,
        )
        return answer.output

    def _settled(self, asked: Mapping[int, OpenHeader], said: Mapping[int, HeaderAdvice]) -> dict[int, ColumnMatch]:
        """The headers whose advice stands. None of them is sure yet."""
        columns = {shown: name for name, shown in self._questions.shown.items()}
        picks: dict[int, str | None] = {}
        for number, advice in said.items():
            if pick := advice.column.strip():
                picks[number] = columns.get(pick, "")
            elif asked[number].local.decision == "new" or advice.confidence == "high":
                picks[number] = None
        standing = one_to_one(picks, asked)
        if ignored := len(picks) - len(standing):
            self._notes.append(f"{ignored} of the model's picks were passed over, being impossible or in conflict.")
        return {number: _as_advised(asked[number].local, column, said[number]) for number, column in standing.items()}

    def _confirmed(
        self, asked: Mapping[int, OpenHeader], said: Mapping[int, HeaderAdvice], settled: Mapping[int, ColumnMatch]
    ) -> dict[int, ColumnMatch]:
        """A sure mapping may load unseen, so an answer that has read the file's cells is not enough for one."""
        pairs = {
            number: match
            for number, match in settled.items()
            if match.decision == "ask" and match.target and match.target == asked[number].local.target
            if said[number].confidence == "high" and not self._questions.hidden.hides(match.source)
            if len(match.source) <= LONGEST_SURE_HEADER and column_name(match.source).count("_") < MAX_SURE_WORDS
            if self._evidence.values_agree(match.source, match.target)
            if not words_conflict(match.source, match.target)
        }
        if not pairs:
            return {}
        message = self._questions.about_pairs(pairs)
        confirmation = self._ask("confirm", message, Confirmation, message)
        why = "Sure, since the values agree and the model confirmed the match from the names alone."
        return {
            number: match.replace(decision="map", evidence=(*match.evidence, why))
            for number, match in pairs.items()
            if confirmation and number in confirmation.same
        }

    def _named(
        self, local: Suggestion, settled: Mapping[int, ColumnMatch], said: Mapping[int, HeaderAdvice]
    ) -> tuple[dict[int, ColumnMatch], dict[str, str]]:
        """The new columns that take the model's name, and the descriptions by header key."""
        taken = {*self._table.types, *(match.target for match in local.match.columns if match.target)}
        taken |= {column_name(match.source) for match in local.match.columns}
        named, docs = {}, {}
        for number, match in sorted(settled.items()):
            if match.decision != "new":
                continue
            if name := self._name(match.source, said[number].new_name, taken):
                named[number] = match.replace(target=name, evidence=(*match.evidence, "Named by the model."))
                taken.add(name)
            if doc := plain_text(said[number].description):
                docs[header_key(match.source)] = doc
        return named, docs

    def _name(self, header: str, proposed: str, taken: Collection[str]) -> str | None:
        name = free_name(proposed, taken)
        return None if name in self._table.intent_fields and words_conflict(header, str(name)) else name


def _as_advised(local: ColumnMatch, column: str | None, advice: HeaderAdvice) -> ColumnMatch:
    words = f'The model ({advice.confidence} confidence) says: "{plain_text(advice.reason)}"'
    if column == local.target:
        return local.replace(evidence=(*local.evidence, words))
    before = f"The matcher suggested {local.target}." if local.target else "The matcher found no column for it."
    decision, confidence = ("ask", 0.5) if column else ("new", 0)
    return local.replace(decision=decision, target=column, confidence=confidence, evidence=(before, words))
