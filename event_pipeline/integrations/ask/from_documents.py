"""Answers a question from the passages that a search finds, and cites them."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from event_pipeline import plugins
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.ask.model import Question
from event_pipeline.integrations.ask.settings import ask_settings
from event_pipeline.llm.masking import mask_all

if TYPE_CHECKING:
    from event_pipeline.integrations.search.searcher import Passage

_LIKE_A_CITATION = re.compile(r"\[([\d, ]++)\]")


class Statement(BaseModel):
    text: str
    passages: list[int] = Field(description="The numbers of the passages that support it.")


class Statements(BaseModel):
    statements: list[Statement] = Field(description="Empty if the passages do not answer the question.")


@dataclass(frozen=True)
class DocumentAnswer:
    text: str | None  # with citations such as [2]; None if the passages hold no answer
    cited: "dict[int, Passage]"
    found: int


def ask_documents(pipeline: Pipeline, text: str) -> DocumentAnswer:
    plugins.require("search", "An answer from documents")
    from event_pipeline.integrations.search import searcher

    question = Question(pipeline, text, "documents")
    if not question.llm.settings.send_values:
        raise PipelineError(
            "An answer from documents sends their passages to the model, and llm.send_values is false. "
            "Remove that setting, or read the passages yourself with `event-pipeline search`."
        )
    passages = dict(enumerate(searcher.search(pipeline, text, ask_settings(pipeline.settings).passages), 1))
    if not passages:
        return DocumentAnswer(None, {}, 0)
    told = [{"number": number, "section": each.section, "text": each.text} for number, each in passages.items()]
    statements = question.put(Statements, passages=mask_all(told)).statements
    cited = {number for statement in statements for number in statement.passages}
    if not cited <= passages.keys() or not all(statement.passages for statement in statements):
        raise PipelineError(
            "The model's answer did not cite the passages that it was given, so it is not shown. "
            "Ask again, or read the passages yourself with `event-pipeline search`."
        )
    answer = " ".join(map(_with_citations, statements))
    return DocumentAnswer(answer or None, {number: passages[number] for number in sorted(cited)}, len(passages))


def _with_citations(statement: Statement) -> str:
    """Only checked citations stand in square brackets."""
    text = _LIKE_A_CITATION.sub(r"(\1)", " ".join(statement.text.split()))
    return f"{text} {''.join(f'[{number}]' for number in sorted(set(statement.passages)))}"
