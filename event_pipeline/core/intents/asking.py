"""Asks the language model for the fields' other names. It is given an intent, and so can send nothing else."""

from pathlib import Path

from pydantic import BaseModel, Field

from event_pipeline.core.pipeline import Progress
from event_pipeline.llm.client import Llm
from event_pipeline.llm.masking import mask_all
from event_pipeline.llm.prompts import fenced, read_prompt
from event_pipeline.matching.intent import Intent
from event_pipeline.matching.other_names import OtherNames
from event_pipeline.plans.plan import ModelUse
from event_pipeline.schema.type_syntax import type_text

FIELDS_AT_ONCE = 20  # so that an answer fits in the default max_tokens


class FieldNames(BaseModel):
    name: str = Field(description="The field's name, as in the intent.")
    also_called: list[str] = Field(default_factory=list, description="Headers that can only mean this field.")
    is_not: list[str] = Field(default_factory=list, description="Headers that resemble it and mean something else.")


class Names(BaseModel):
    fields: list[FieldNames]


def ask_for_names(llm: Llm, home: Path, intent: Intent, progress: Progress) -> tuple[dict[str, OtherNames], ModelUse]:
    """By field, and unchecked. The names that it has are not sent, so that a second run finds its answer cached."""
    instructions, described = read_prompt(home, "enrich"), fenced("intent", _described(intent))
    names, found, answers = [field.name for field in intent.fields], dict[str, OtherNames](), []
    for start in range(0, len(names), FIELDS_AT_ONCE):
        progress("Asking the model", start, len(names))
        wanted = names[start : start + FIELDS_AT_ONCE]
        answers.append(llm.ask(instructions, f"{described}\n{fenced('wanted', wanted)}", Names, partner=None))
        for each in answers[-1].output.fields:
            if (name := each.name.strip().lower()) in wanted:
                found.setdefault(name, OtherNames(tuple(each.also_called), tuple(each.is_not)))
    use = ModelUse(
        model=llm.settings.model,
        input_tokens=sum(answer.input_tokens for answer in answers),
        output_tokens=sum(answer.output_tokens for answer in answers),
        cached=all(answer.cached for answer in answers),
    )
    return found, use


def _described(intent: Intent) -> dict[str, object]:
    fields = [
        {"name": field.name, "type": field.type and type_text(field.type)}
        | mask_all({"description": field.description, "unit": field.unit})
        for field in intent.fields
    ]
    return {"purpose": mask_all(intent.subject), "fields": fields}
