"""Finds prompts that cannot be read, and intents whose rules are not the ones in force."""

from collections.abc import Iterator
from pathlib import Path

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import registry
from event_pipeline.matching.intent import Intent, intent_paths, read_intent
from event_pipeline.matching.lexicon import lexicon_for, own_files
from event_pipeline.plans.declaration import declaration_from, declaration_of
from event_pipeline.schema.differences import column_changes, describe_in_detail, table_differences
from event_pipeline.schema.types import TableTypes
from event_pipeline.sources.listing import Finding

_SHOWN = 5


def check(pipeline: Pipeline) -> Iterator[Finding]:
    """An intent or a lexicon that cannot be read stops loads, so that alone is a problem."""
    if own_files(pipeline.settings.home):
        yield _about_lexicon(pipeline.settings.home)
    for table, path in intent_paths(pipeline.settings.home).items():
        try:
            intent = read_intent(path)
        except PipelineError as error:
            yield Finding(f"read {path.name}", str(error))
            continue
        with pipeline.ledger.read() as db:
            schema = next((version.schema for version in registry.history(db, table, last=1)), None)
        if intent.has_rules or (schema and schema.other_headers):
            yield Finding(f"compare {path.name} with its table", note=_note(intent, schema))


def _about_lexicon(home: Path) -> Finding:
    try:
        lexicon_for(home)
    except PipelineError as error:
        return Finding("read the lexicon", str(error))
    return Finding("read the lexicon")


def _note(intent: Intent, schema: registry.Schema | None) -> str | None:
    command, columns = f"event-pipeline declare {intent.table}", schema.columns if schema else ()
    try:
        wanted = declaration_of(intent, TableTypes(columns))
    except PipelineError as error:
        return f"{error}\nCorrect that, and then run: {command}"
    if not (schema and schema.other_headers):
        return f"{intent.table} is not declared, so the rules of {intent.path} are not checked. Run: {command}"
    declared = declaration_from(columns, schema.doc, schema.other_headers)
    enriched = {column.name for column in columns if column.processor}
    fields = [column for column in wanted.columns if column.name not in enriched]
    lines = [*table_differences(declared, wanted), *describe_in_detail(column_changes(declared.columns, fields))]
    if not lines:
        return None
    rest = [f"and {len(lines) - _SHOWN:,} more"] * (len(lines) > _SHOWN)
    return "\n".join(
        (f"{intent.path} differs from what is declared:", *lines[:_SHOWN], *rest, f"To apply that, run: {command}")
    )
