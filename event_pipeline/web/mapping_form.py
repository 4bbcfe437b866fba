"""The mapping editor: its rows, and the edits that its fields stand for."""

from collections.abc import Mapping as Lookup
from dataclasses import dataclass

from event_pipeline.errors import PipelineError
from event_pipeline.plans.edits import Edits, Written, parse_edits
from event_pipeline.plans.mapping import digest
from event_pipeline.plans.plan import Plan, PlannedColumn, Question
from event_pipeline.plans.readings import Reading, parse_reading
from event_pipeline.plans.state import TableState
from event_pipeline.schema.changes import apply_changes
from event_pipeline.schema.names import header_key
from event_pipeline.schema.sketch import Sketch
from event_pipeline.schema.types import OTHER, TableTypes
from event_pipeline.web.pictures import Picture, picture

NEW, SKIP = "+new", "-skip"
_ORDER = ("ask", "new", "map", "other")
_SAMPLES = 4
_MAX_TRANSFORMS = 50  # in one field

Fields = Lookup[str, str]


@dataclass(frozen=True)
class MappingRow:
    id: str
    column: PlannedColumn
    state: str  # unsure, new, sure, other, skipped, edited or used (by a transform)
    choice: str
    samples: list[str]
    column_samples: list[str]
    picture: Picture | None


@dataclass(frozen=True)
class Menu:
    """Where a header can go."""

    columns: list[str]
    required: set[str]
    is_declared: bool
    keeps_other: bool
    is_backfill: bool  # a declaration's, in which a header fills a field or none, and takes no other edit


@dataclass(frozen=True)
class Asked:
    field: str
    question: Question
    choice: str | None
    is_later: bool = False  # the edits raise it, so it is answered on the plan that they lead to
    is_moot: bool = False  # the edits set it aside


def field_id(source: str) -> str:
    """Headers are too varied to name fields."""
    return digest(header_key(source), 10)


def menu_for(plan: Plan, table: TableState) -> Menu:
    """A declaration that waits offers the fields that the table will have."""
    is_backfill = plan.repair is not None and plan.repair.kind == "declare"
    is_to_come = is_backfill and plan.version == table.version
    types = TableTypes(apply_changes(table.columns, plan.changes)) if is_to_come else table.types
    required = {name for name, rules in types.rules.items() if rules.required}
    columns = [name for name in types if name not in table.enriched]
    return Menu(columns, required, table.is_declared or is_backfill, types.keeps_other, is_backfill)


def edits_from(plan: Plan, form: Fields) -> Edits:
    """Only what differs from the plan."""

    def typed(field: str, source: str) -> str:
        return form.get(f"{field}-{field_id(source)}", "").strip()

    proposed = {column.source: column for column in plan.columns}
    transforms, labels = _transforms(plan, form)
    maps, news, skips, types = [], list[Written](), [], []
    for source in dict.fromkeys([*proposed, *labels]):
        was = proposed.get(source)
        # A declared table gets a new column only by choice.
        before = _choice(was) if was else "" if plan.fields else NEW
        choice, name = typed("to", source) or before, typed("name", source)
        if choice == NEW and (before != NEW or (name and not (was and name == was.target))):
            news.append((source, name) if name else source)
        elif choice == SKIP != before:
            skips.append(source)
        elif choice != before:
            maps.append((source, choice))
        if choice != SKIP and (kind := typed("type", source)):
            types.append((source, kind))
    table = form.get("table", "").strip()
    edits = parse_edits(
        plan,
        maps=maps,
        news=news,
        skips=skips,
        types=types,
        transforms=transforms,
        answers=form.get("answers", "").split(),
        table=table if table != plan.table else None,
        reading=reading_from(form),
    )
    answers = {q.id: answer for q in plan.open_questions if (answer := _answer(q, form))}
    if plan.repair:  # it refuses an answer that its edits have made needless
        answers = {q.id: answers[q.id] for q in plan.open_questions if answers.get(q.id) != q.suggested}
    return edits.replace(answers=edits.answers | answers)


def _transforms(plan: Plan, form: Fields) -> tuple[list[Written], list[str]]:
    """Those that name their own label, and then each row's. Also the labels that they give, which have rows too."""
    transforms: list[Written] = [*_lines(form, "transform")]
    sources, read = [column.source for column in plan.columns], set[str]()
    while True:
        labels = [label for label, each in parse_edits(plan, transforms=transforms).derived.items() if each]
        unread = {key: source for source in (*sources, *labels) if (key := field_id(source)) not in read}
        if not unread:
            return transforms, labels
        transforms += [(source, text) for key, source in unread.items() for text in _lines(form, f"transform-{key}")]
        read.update(unread)


def _lines(form: Fields, field: str) -> list[str]:
    lines = [line.strip() for line in form.get(field, "").split("\n") if line.strip()]
    if len(lines) > _MAX_TRANSFORMS:
        raise PipelineError(f"A field takes up to {_MAX_TRANSFORMS} transforms, one on each line. Remove some.")
    return lines


def reading_from(form: Fields) -> Reading:
    return parse_reading(
        header_row=form.get("header_row", "").strip(),
        leave_out=form.get("leave_out", "").splitlines(),
        separator=form.get("separator"),
        encoding=form.get("encoding", "").strip(),
        sheet=form.get("sheet"),
        null_words=form.get("null_words", "").splitlines(),
        keep_rows=bool(form.get("keep_rows")),
    )


def mapping_rows(plan: Plan, edited: Plan, edits: Edits, table: TableState, form: Fields) -> list[MappingRow]:
    """In the order of the unedited plan, unsure ones first, so that no row moves under the reviewer's hands."""
    before, after = ({field_id(column.source): column for column in each.columns} for each in (plan, edited))
    ordered = sorted(before, key=lambda key: _ORDER.index(before[key].decision))
    touched = {digest(key, 10) for key in edits.keys}
    rows = []
    for key in dict.fromkeys([*ordered, *after]):
        was = before.get(key) or after[key]
        now = after.get(key, was)
        is_edited = key in touched or _choice(now) != _choice(was) or edited.table != plan.table
        # A preview takes suggestions as confirmed, which the reviewer has not done yet.
        column = now if is_edited else was.replace(type=now.type, target=now.target)
        state = (
            "edited" if is_edited else {"ask": "unsure", "new": "new", "map": "sure", "other": "other"}[was.decision]
        )
        if key not in after and not edited.repair:
            state = "used"
        elif column.target is None and state in ("new", "sure"):
            state = "skipped"
        own = edited.sketches.get(was.source) or table.partner_sketches.get((plan.partner, was.target or ""))
        held = table.sketches.get(column.target or "")
        samples = list(column.samples[:_SAMPLES]) or _samples(own)
        choice = form.get(f"to-{key}") or _choice(was)
        rows.append(MappingRow(key, column, state, choice, samples, _samples(held), picture(own, held)))
    return rows


def questions_asked(plan: Plan, edited: Plan, form: Fields) -> list[Asked]:
    answerable = {question.id: question for question in plan.open_questions}
    standing = {question.id: question for question in edited.questions}
    asked = []
    for key, question in (answerable | standing).items():
        if key in answerable and question.options == answerable[key].options:
            shown = question.replace(answer=None)
            asked.append(Asked(_field(question), shown, _answer(answerable[key], form), is_moot=key not in standing))
        else:
            asked.append(Asked(_field(question), question, question.answer, is_later=question.answer is None))
    return asked


def _field(question: Question) -> str:
    return f"answer-{digest(question.id, 10)}"


def _answer(question: Question, form: Fields) -> str | None:
    return form.get(f"{_field(question)}-other", "").strip() or form.get(_field(question)) or question.suggested


def _choice(column: PlannedColumn) -> str:
    if column.decision in ("other", "ask") and column.target is None:
        return OTHER.name
    if column.target is None:
        return SKIP
    return NEW if column.decision == "new" else column.target


def _samples(sketch: Sketch | None) -> list[str]:
    return list(dict.fromkeys(sketch.values))[:_SAMPLES] if sketch else []
