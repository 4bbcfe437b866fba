"""The requests that are made to the model about one file, with their cost and their failures."""

from dataclasses import dataclass
from functools import cached_property

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.llm.answers import Answer, LlmError, Output
from event_pipeline.llm.client import Llm
from event_pipeline.llm.prompts import read_prompt
from event_pipeline.plans.plan import ModelUse, Suggestion
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.plans.state import TableState
from event_pipeline.privacy.names import HiddenNames
from event_pipeline.privacy.unsure_headers import doubted_layouts

LONGEST_MESSAGE = 300_000
NO_ADVICE = "This plan has no advice from the model"


@dataclass(frozen=True)
class Arrival:
    """The file that is asked about."""

    partner: str | None
    layout: str
    profile: FileProfile
    is_header_in_doubt: bool
    is_edited: bool = False  # then only answers that are already cached are used


class Consultation:
    def __init__(self, pipeline: Pipeline, llm: Llm, arrival: Arrival, doubted: frozenset[str] = frozenset()) -> None:
        """`doubted` are layouts whose header is in doubt, besides those that the ledger knows of."""
        self.pipeline, self.llm, self.arrival, self._also_doubted = pipeline, llm, arrival, doubted
        self._use: ModelUse | None = None
        self._notes: dict[str, None] = {}
        self._may_call = not arrival.is_edited

    def ask(
        self, prompt: str, message: str, form: type[Output], topic: str | None = None, failure: str = NO_ADVICE
    ) -> Output | None:
        """Messages of one `topic` share an answer. Where none comes, a note begins with `failure`."""
        if len(message) > LONGEST_MESSAGE:
            self._notes[f"The model was not asked: the question would pass {LONGEST_MESSAGE:,} characters."] = None
            return None
        try:
            answer = self._answer(prompt, message, form, topic or message)
        except LlmError as error:
            self._notes[f"{failure}: {error}"] = None
            self._may_call &= error.is_of_question
            return None
        if answer is None:
            return None
        use = self._use or ModelUse(model=self.llm.settings.model, cached=True)
        self._use = use.replace(
            input_tokens=use.input_tokens + answer.input_tokens,
            output_tokens=use.output_tokens + answer.output_tokens,
            cached=use.cached and answer.cached,
        )
        return answer.output

    def accounted(self, suggestion: Suggestion) -> Suggestion:
        """With what all the requests cost, and why any failed."""
        match = suggestion.match
        return suggestion.replace(match=match.replace(notes=(*match.notes, *self._notes)), llm=self._use)

    def hidden(self, *tables: TableState) -> HiddenNames:
        """What must not be sent of the file's headers and these tables' names."""
        hidden, profile = HiddenNames(*tables, doubted=self._doubted), self.arrival.profile
        sketches = {header: profile.of(header).sketch for header in profile.headers}
        hidden.add_file(sketches, in_doubt=self.arrival.is_header_in_doubt)
        return hidden

    @cached_property
    def _doubted(self) -> frozenset[str]:
        with self.pipeline.ledger.read() as db:
            return doubted_layouts(db) | self._also_doubted

    def _answer(self, prompt: str, message: str, form: type[Output], topic: str) -> Answer[Output] | None:
        instructions, partner = read_prompt(self.pipeline.settings.home, prompt), self.arrival.partner
        if not self._may_call:
            return self.llm.recall(instructions, topic, form, partner=partner)
        self.pipeline.progress(f"Asking {self.llm.settings.model}", 0, None)
        return self.llm.ask(instructions, message, form, partner=partner, topic=topic)
