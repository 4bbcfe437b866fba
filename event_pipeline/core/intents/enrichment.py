"""Writes a model's other names for the fields into the home's intent."""

import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from event_pipeline.core.intents.asking import ask_for_names
from event_pipeline.core.intents.vetting import additions
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError, install_step
from event_pipeline.matching.intent import Intent, home_path, intent_paths, read_intent
from event_pipeline.matching.intent_edits import with_names
from event_pipeline.matching.other_names import OtherNames
from event_pipeline.plans.plan import ModelUse
from event_pipeline.settings import SETTINGS_FILE


@dataclass(frozen=True)
class EnrichedIntent:
    table: str
    path: Path  # in the home
    added: dict[str, OtherNames]  # by field
    written: bool
    llm: ModelUse


def enrich_intent(pipeline: Pipeline, table: str, dry_run: bool) -> EnrichedIntent:
    home = pipeline.settings.home
    asked = _intent(home, table)
    if not pipeline.llm:
        raise PipelineError(
            f"This needs a language model, and {home / SETTINGS_FILE} names none. Add `llm: {{model: anthropic:NAME}}` "
            f"and set ANTHROPIC_API_KEY. {install_step('llm')} Other providers: see docs/reference/loading/llm.md.\n"
            'With no key, a coding agent can write the same lines: give it "Enrich an intent" in SKILL.md.'
        )
    proposed, use = ask_for_names(pipeline.llm, home, asked, pipeline.progress)
    # Its owner may have edited it while the model was thinking.
    intent, path = _intent(home, table), home_path(home, table)
    added = additions(intent, pipeline.table_state(table), proposed)
    if written := bool(added) and not dry_run:
        _write(intent, added, path)
    return EnrichedIntent(table, path, added, written, use)


def _intent(home: Path, table: str) -> Intent:
    if not (path := intent_paths(home).get(table)):
        raise PipelineError(
            f"{table} has no intent. Write prompts/tables/{table}.md, or have a first one written: "
            f"event-pipeline declare {table} --draft"
        )
    if not (intent := read_intent(path)).fields:
        raise PipelineError(f'{path} has no fields to find names for. List them under "## Fields".')
    return intent


def _write(intent: Intent, added: Mapping[str, OtherNames], path: Path) -> None:
    """It is read back before it takes its place, since an intent that cannot be read would stop every load."""
    target = path.resolve()  # a link stays a link
    try:
        text = with_names(intent.path.read_bytes().decode(), intent, added)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
            written = Path(scratch) / path.name
            written.write_bytes(text.encode())
            if not _says(written, intent, added):
                raise PipelineError(f"Nothing was written: {path} would not read back as meant. Add the names by hand.")
            if target.exists():
                shutil.copymode(target, written)
            written.replace(target)
    except OSError as error:
        raise PipelineError(f"{path} cannot be written: {error.strerror}.") from None


def _says(written: Path, before: Intent, added: Mapping[str, OtherNames]) -> bool:
    """Whether it says what it did, and these names too. The numbers of its lines have changed."""
    try:
        after = read_intent(written)
    except PipelineError:
        return False
    wanted = []
    for field in before.fields:
        also_called, is_not = added.get(field.name, OtherNames())
        wanted.append(
            replace(field, also_called=field.also_called + also_called, is_not=field.is_not + is_not, rules=())
        )
    return after.purpose == before.purpose and [replace(field, rules=()) for field in after.fields] == wanted
