"""The model's names and descriptions for new columns."""

from collections.abc import Mapping, Sequence

from event_pipeline.core.plan.advice.checks import free_name, plain_text
from event_pipeline.core.plan.advice.forms import HeaderAdvice
from event_pipeline.matching.columns import ColumnMatch
from event_pipeline.matching.conflicts import words_conflict
from event_pipeline.matching.intent import IntentField
from event_pipeline.matching.names import spelling
from event_pipeline.plans.state import TableState
from event_pipeline.schema.names import column_name, header_key

NAMED = "Named by the model."


def named(
    table: TableState, columns: Sequence[ColumnMatch], said: Mapping[str, HeaderAdvice]
) -> tuple[list[ColumnMatch], dict[str, str]]:
    """The columns with the names that may be taken, and the descriptions by header key. `said` is by header."""
    taken = {*table.types, *(match.target for match in columns if match.target)}
    taken |= {column_name(match.source) for match in columns}
    found, docs = {match.source: match for match in columns}, {}
    for header in sorted(said, key=header_key):
        match = found[header]
        if match.decision != "new" or table.is_declared:
            continue
        name = free_name(said[header].new_name, taken)
        if name and not _is_against_intent(header, table.intent_fields.get(name)):
            found[header] = match.replace(target=name, evidence=(*match.evidence, NAMED))
            taken.add(name)
        if doc := plain_text(said[header].description):
            docs[header_key(header)] = doc
    return list(found.values()), docs


def _is_against_intent(header: str, field: IntentField | None) -> bool:
    return field is not None and (words_conflict(header, field.name) or spelling(header) in map(spelling, field.is_not))
