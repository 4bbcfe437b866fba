"""Matches a file to a table, an intent or a sample file as planning does. Only the model's answers are recorded."""

from dataclasses import replace
from pathlib import Path

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.advice.advisor import Adviser
from event_pipeline.core.plan.advice.consultation import Arrival, Consultation
from event_pipeline.core.plan.advice.new_columns import NAMED
from event_pipeline.core.plan.file_match import is_sample, profile_at, profiled_columns
from event_pipeline.core.plan.layouts import Layouts
from event_pipeline.core.plan.suggestions import Suggester
from event_pipeline.errors import PipelineError
from event_pipeline.ledger.database import now
from event_pipeline.matching.columns import ColumnMatch, Match
from event_pipeline.matching.intent import Intent, read_intent
from event_pipeline.plans.declaration import declaration_of
from event_pipeline.plans.mapping import Entry, Mapping, layout_of
from event_pipeline.plans.plan import Suggestion
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.plans.state import StoredMapping, TableState
from event_pipeline.privacy.unsure_headers import HEADER_QUESTION
from event_pipeline.schema.names import check_table_name, column_name
from event_pipeline.schema.types import Column


def match_target(pipeline: Pipeline, target: str | Path, source: Path, partner: str | None) -> Match:
    """A file goes before a table of its name."""
    if is_sample(target):
        return _to_sample(pipeline, profile_at(pipeline.settings, Path(target)), _arrival(pipeline, source, partner))
    table = _table(pipeline, target)
    arrival = _arrival(pipeline, source, partner)
    local = Suggester(pipeline, table, partner or "", arrival.layout, arrival.profile).suggest()
    is_known = table.mapping_for(partner or "", arrival.layout)
    return local.match if is_known else _advised(pipeline, table, arrival, local)


def _arrival(pipeline: Pipeline, source: Path, partner: str | None) -> Arrival:
    settings = pipeline.settings
    profile = profile_at(settings, source, settings.file_format("", partner) if partner else None)
    layout = Layouts(pipeline.ledger).of(partner or "", tuple(profile.headers))
    # The partner may be one that `forget` does not know, whereas it erases answers that are nobody's every time.
    return Arrival(None, layout, profile, _is_header_in_doubt(profile))


def _advised(
    pipeline: Pipeline, table: TableState, arrival: Arrival, local: Suggestion, doubted: frozenset[str] = frozenset()
) -> Match:
    if not pipeline.llm:
        return local.match
    consultation = Consultation(pipeline, pipeline.llm, arrival, doubted)
    return consultation.accounted(Adviser(consultation, table, local).advise().suggestion).match


def _table(pipeline: Pipeline, target: str | Path) -> TableState:
    if Path(target).is_file():
        return _as_declared(read_intent(Path(target)))
    unknown = PipelineError(f"{target}: there is no such file, table or intent.")
    try:
        name = check_table_name(str(target))
    except PipelineError:
        raise unknown from None
    table = pipeline.table_state(name)
    if table.version:
        return table
    if table.intent is None:
        raise unknown
    return _as_declared(table.intent)


def _as_declared(intent: Intent) -> TableState:
    # Until it is declared, a line that looks like a key is prose.
    declared = declaration_of(replace(intent, unknown_keys=()), {})
    return TableState(intent.table, 1, declared.columns, intent=intent, other_headers=declared.other_headers)


def _to_sample(pipeline: Pipeline, sample: FileProfile, arrival: Arrival) -> Match:
    """The model is shown the table that the sample would make, and the answer names the sample's headers."""
    settings = pipeline.settings
    sources, targets = profiled_columns(settings, sample, arrival.profile)
    local = pipeline.matcher.match(sources, targets, settings.matching.belongs_share)
    names: dict[str, str] = {}
    for header in sample.headers:
        names[header] = column_name(header, names.values())
    layout = layout_of(sample.headers)
    mapping = Mapping(entries=tuple(Entry(source=header, column=name) for header, name in names.items()))
    table = TableState(
        name=layout,
        version=1,
        columns=tuple(Column(name=name, type=sample.of(header).type) for header, name in names.items()),
        mappings=[StoredMapping("sample", layout, 1, "", mapping, now())],
        sketches={name: sample.of(header).sketch for header, name in names.items()},
    )
    doubted = frozenset([layout] * _is_header_in_doubt(sample))
    advised = _advised(pipeline, table, arrival, Suggestion(match=_renamed(local, names)), doubted)
    return _renamed(advised, {name: header for header, name in names.items()})


def _renamed(match: Match, names: dict[str, str]) -> Match:
    def renamed(column: ColumnMatch) -> ColumnMatch:
        if column.decision == "new":
            return column.replace(target=None, evidence=tuple(line for line in column.evidence if line != NAMED))
        return column.replace(target=names[str(column.target)])

    return match.replace(columns=tuple(map(renamed, match.columns)), absent=tuple(map(names.__getitem__, match.absent)))


def _is_header_in_doubt(profile: FileProfile) -> bool:
    return any(ambiguity.kind == HEADER_QUESTION for ambiguity in profile.reader.ambiguities)
