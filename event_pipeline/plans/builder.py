"""Builds the plan for one profiled file."""

from collections.abc import Iterator
from collections.abc import Mapping as Lookup
from dataclasses import dataclass

from event_pipeline.errors import EditError, PipelineError, editing
from event_pipeline.matching.columns import ColumnMatch
from event_pipeline.plans.assignment import assign
from event_pipeline.plans.column_types import PARTNER_KINDS, Filled, Typing
from event_pipeline.plans.declaration import checked
from event_pipeline.plans.derivations import Sum, leaves_rows_out, steps_of
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.field_questions import constant_hints, undeclared_rules
from event_pipeline.plans.file_questions import FILE_QUESTION_IDS
from event_pipeline.plans.mapping import Entry, Mapping
from event_pipeline.plans.plan import Plan, PlannedColumn, Question, Suggestion
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.plans.sources import sources_of, spread_keys
from event_pipeline.plans.state import TableState
from event_pipeline.schema.changes import AddColumn, Change, CreateTable, retype
from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.names import column_name, header_key
from event_pipeline.schema.rules import Rules
from event_pipeline.schema.sketch import Sketch
from event_pipeline.schema.types import TIMESTAMPTZ, Column, ColumnType
from event_pipeline.settings import QuarantineSettings
from event_pipeline.values.findings import Fit
from event_pipeline.values.fits import fit
from event_pipeline.values.profile import ColumnProfile
from event_pipeline.values.words import quoted

SAMPLES = 5

_SPELLINGS = {"dmy": "the day first", "mdy": "the month first", "ymd": "the year first", ",": "a decimal comma"}


@dataclass(frozen=True)
class PlanInputs:
    table: TableState
    partner: str
    layout: str
    profile: FileProfile
    suggestion: Suggestion
    edits: Edits
    partner_answers: Lookup[str, str]
    quarantine: QuarantineSettings
    own: Mapping | None = None  # the file's own formats, where it is being restored


@dataclass(frozen=True)
class Draft:
    plan: Plan
    invalid_values: int  # at most this many rows have a cell that does not fit


def build_plan(given: PlanInputs) -> Draft:
    """The plan assumes its own suggestions, so approving it unedited applies exactly what it shows."""
    draft = _build(given, set())
    # Where one column contradicts a stored answer, the file's other columns are not read by it either.
    contradicted = {(q.kind, q.header) for q in draft.plan.questions if q.kind in PARTNER_KINDS and q.about_file}
    return _build(given, contradicted) if contradicted else draft


def _build(given: PlanInputs, contradicted: set[tuple[str, str | None]]) -> Draft:
    table = given.table
    if given.profile.filtered and not given.profile.rows and any(map(leaves_rows_out, given.edits.derived.values())):
        raise PipelineError("These transforms leave no row of the file. Check how their values are spelled.")
    profiles = given.profile.columns
    spread = spread_keys(given.profile, given.suggestion, given.edits)
    matches = sources_of(given.profile, given.suggestion, given.edits)
    assignment = assign(matches, given.edits.choices, table)
    earlier = table.entries_of(given.partner, given.layout)
    own = {entry.key: entry for entry in given.own.entries if entry.column} if given.own else {}
    earlier = earlier | own
    dot_likely = any(_decimal_mark(profile) == "." for profile in profiles.values())
    comma_columns = {key for key, profile in profiles.items() if _decimal_mark(profile, dot_likely) == ","}

    entries, columns, questions, changes, invalid_values = [], [], list[Question](), list[Change](), 0
    topics = set(FILE_QUESTION_IDS)
    for match in assignment.columns:
        key = header_key(match.source)
        profile = profiles[key]
        topics.add(topic := column_name(match.source, topics))
        entry = Entry(source=match.source, column=match.target, derived=given.profile.derivation(match.source))
        if match.target is None:
            entries.append(entry.replace(spread=key in spread, other=match.decision in ("other", "ask")))
            columns.append(_shown(match, entry, profile))
            continue
        before = earlier[key].format if key in earlier else ValueFormat()
        doubted = {kind for kind, _ in contradicted if (kind, profile.header) not in contradicted}
        known = _known_format(before, key, given).replace(**dict.fromkeys(doubted))
        comma_likely = given.profile.reader.comma_likely or len(comma_columns) > (key in comma_columns)
        typing = Typing(profile, topic, known, given.edits.answers, comma_likely, dot_likely)
        typing.overruled = key in own and own[key].overruled
        found = _fit_column(typing, match.target, given)
        typing.overruled |= any(question.kind in doubted for question in typing.questions)
        stored_unit = before.unit if _keeps_numbers(found.type, table.types.get(match.target)) else None
        value_format = _only_what_applies(found).replace(unit=found.format.unit or stored_unit)
        entries.append(entry.replace(format=value_format, overruled=typing.overruled, holds_type=typing.holds_type))
        columns.append(_explained(match, entries[-1], profile, found, table))
        changes += _changes(match.target, found, table, given.suggestion.docs.get(key, ""))
        questions += typing.questions
        invalid_values += found.invalid_values

    if table.version == 0:
        added = tuple(change.column for change in changes if isinstance(change, AddColumn))
        changes = [CreateTable(columns=added, doc=table.intent.purpose if table.intent else given.suggestion.table_doc)]
    stored = table.mapping_for(given.partner, given.layout)
    mapping = Mapping(entries=tuple(entries))
    plan = Plan(
        table=table.name,
        version=table.version,
        partner=given.partner,
        layout=given.layout,
        mapping=mapping,
        follows=stored.plan_id if stored else None,
        changes=tuple(changes),
        columns=tuple(columns),
        questions=tuple(questions),
        sketches={match.source: given.profile.of(match.source).sketch for match in assignment.columns},
        suggestion=given.suggestion,
        refuses=tuple(assignment.refused),
        notes=(*given.suggestion.match.notes, *undeclared_rules(table), *constant_hints(table, mapping, given.partner)),
        fields=table.fields,
    )
    return Draft(plan, invalid_values)


def _decimal_mark(profile: ColumnProfile, dot_likely: bool = False) -> str | None:
    """The one that its values prove."""
    return fit(profile, None, ValueFormat(), dot_likely=dot_likely).format.decimal_mark


def _known_format(before: ValueFormat, key: str, given: PlanInputs) -> ValueFormat:
    """The unit is left for the file to show, so that a change of currency is seen."""
    order, mark = (given.partner_answers.get(kind) for kind in PARTNER_KINDS)
    return before.replace(
        date_order=before.date_order or order,
        decimal_mark=before.decimal_mark or {"dot": ".", "comma": ","}.get(mark or ""),
        zone=given.edits.zones.get(key, before.zone),
        unit=None,
    )


def _keeps_numbers(new: ColumnType, old: ColumnType | None) -> bool:
    """Whether a stored unit still has numbers to be about. It says nothing of the fields that are new."""
    return new.is_number or bool(old and old.number_paths & new.number_paths)


def _only_what_applies(found: Fit) -> ValueFormat:
    if found.type.is_nested:
        return found.format
    if found.type.is_number:
        return ValueFormat(decimal_mark=found.format.decimal_mark, credit=found.format.credit)
    return found.format.replace(decimal_mark=None) if found.type.is_temporal else ValueFormat()


def _fit_column(typing: Typing, name: str, given: PlanInputs) -> Fit:
    table, profile = given.table, typing.profile
    if given.edits.derived.get(profile.header) and not profile.filled:
        message = f'"{profile.header}" gives no value in this file. Check its spelling.'
        raise EditError(message, profile.header, "transform")
    if told := given.edits.types.get(header_key(profile.header)):
        with editing(profile.header, "type"):
            _check_rules_apply(name, told, table)
            return typing.as_told(told, table.types.get(name))
    if header_key(profile.header) in given.edits.zones:
        if not profile.type.kind.startswith(("timestamp", "date")):
            message = f'"{profile.header}" holds no dates with times, so it has no time zone.'
            raise EditError(message, profile.header, "transform")
        if name not in table.types:
            return typing.settle(TIMESTAMPTZ)
    stated = table.intent_fields[name].type if name in table.intent_fields else None
    wanted = stated if name not in table.types or (name in table.unfilled and profile.filled) else table.types[name]
    if wanted is None:
        return typing.settle(None)
    has_values = bool(table.sketches.get(name, Sketch()).filled)
    column = Filled(name, wanted, table.units_of(name), has_values, name in table.fields, wanted == stated)
    invalid_values = fit(profile, wanted, typing.known).invalid_values
    return typing.for_column(column, given.quarantine.is_exceeded(invalid_values, given.profile.rows))


def _check_rules_apply(name: str, told: ColumnType, table: TableState) -> None:
    try:
        checked(table.types.rules.get(name, Rules()), told)
    except ValueError as error:
        raise PipelineError(f"The rules of {name} do not suit {told}: {error}. Or declare the table again.") from None


def _changes(name: str, found: Fit, table: TableState, doc: str) -> list[Change]:
    if name not in table.types:
        doc = table.intent_fields[name].description if name in table.intent_fields else doc
        return [AddColumn(column=Column(name=name, type=found.type, doc=doc))]
    return [] if found.type == table.types[name] else [retype(name, table.types[name], found.type)]


def _about_terms(entry: Entry) -> Iterator[str]:
    for step in steps_of(entry.derived):
        if isinstance(step, Sum) and step.format and step.format.decimal_mark:
            mark, other = ("dot", "comma") if step.format.decimal_mark == "." else ("comma", "dot")
            yield f"Its terms are read with a decimal {mark}. For the other, end the transform `with {other}`."


def _shown(match: ColumnMatch, entry: Entry, profile: ColumnProfile) -> PlannedColumn:
    transform = str(entry.transform) if entry.transform else None
    evidence = (*[f"Takes {transform}."] * bool(transform), *_about_terms(entry), *match.evidence)
    return PlannedColumn(**dict(match) | {"transform": transform, "evidence": evidence, "samples": profile.examples})


def _explained(
    match: ColumnMatch, entry: Entry, profile: ColumnProfile, found: Fit, table: TableState
) -> PlannedColumn:
    shown = _shown(match, entry, profile)
    evidence = list(shown.evidence)
    if found.format.unit and found.type.number_paths:
        evidence.append(f"The values are in {found.format.unit}; the column holds the bare numbers.")
    shared = [_SPELLINGS[each] for each in (found.format.date_order, found.format.decimal_mark) if each in _SPELLINGS]
    if shared and (found.type.item or found.type).fields:
        evidence.append(f"All its fields are read with {' and '.join(shared)}.")
    if found.nulled:
        shown_marks = ", ".join(map(quoted, found.nulled_examples[:3]))
        cells = "1 cell marks" if found.nulled == 1 else f"{found.nulled:,} cells mark"
        evidence.append(f"{cells} no value and will be null: {shown_marks}.")
    if found.why_text:
        evidence.append(f"Kept as text, since {found.why_text}.")
    if entry.format.credit:
        evidence.append(f"Amounts marked CR are {entry.format.credit}, and those marked DR have the other sign.")
    if entry.holds_type:
        evidence.append(f"Some values would change as {found.type}, so their rows are quarantined.")
    if entry.format.zone:
        evidence.append(f"Local times are those of {entry.format.zone}.")
    held = table.sketches.get(match.target or "", Sketch()).values
    samples = tuple(dict.fromkeys(held))[:SAMPLES]
    return shown.replace(type=str(found.type), evidence=tuple(evidence), column_samples=samples)
