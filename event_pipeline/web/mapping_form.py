"""The mapping editor: its rows, and the edits that its fields stand for."""

from collections.abc import Mapping as Lookup
from dataclasses import dataclass, replace

from event_pipeline.errors import EditError, PipelineError, editing
from event_pipeline.plans.edits import Edits, Written, parse_edits
from event_pipeline.plans.mapping import digest
from event_pipeline.plans.plan import Plan, PlannedColumn
from event_pipeline.plans.readings import Reading, parse_reading
from event_pipeline.plans.state import TableState
from event_pipeline.schema.changes import apply_changes
from event_pipeline.schema.names import column_name, header_key
from event_pipeline.schema.sketch import Sketch
from event_pipeline.schema.types import OTHER, TableTypes
from event_pipeline.web.following_fields import FollowingField, Shown
from event_pipeline.web.pictures import Drawer, Picture, picture
from event_pipeline.web.question_form import answers_from

NEW, SKIP = "+new", "-skip"
USED = "-used"  # a transform takes the header's values. It is shown, and cannot be chosen.
STATES = {"ask": "unsure", "new": "new", "map": "sure", "other": "other"}
_ORDER = ("ask", "new", "map", "other")
_SAMPLES = 4
_MAX_TRANSFORMS = 50  # in one field

Fields = Lookup[str, str]


@dataclass(frozen=True)
class MappingRow:
    id: str
    column: PlannedColumn
    state: str  # unsure, new, sure, other, skipped, edited or used (by a transform)
    to: Shown
    name: Shown
    is_label: bool  # a transform among the edits gives it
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

    @property
    def without_columns(self) -> "Menu":
        return replace(self, columns=[], required=set())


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
    """Only what a person has set."""
    proposed = {column.source: column for column in plan.columns}
    transforms, labels = _transforms(plan, form)
    maps, news, skips, types = [], list[Written](), [], []
    for source in dict.fromkeys([*proposed, *labels]):
        to, name = row_fields(plan, source, proposed.get(source), form)
        if to.entered == NEW or (name.entered and (to.held or to.proposed) == NEW):
            _check_as_typed(source, name.entered)
            news.append((source, name.entered) if name.entered else source)
        elif to.entered == SKIP:
            skips.append(source)
        elif to.entered not in ("", USED):
            maps.append((source, to.entered))
        if to.held not in (SKIP, USED) and (kind := form.get(f"type-{field_id(source)}", "").strip()):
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
    return edits.replace(answers=edits.answers | answers_from(plan, form))


def _check_as_typed(header: str, name: str) -> None:
    """A command puts a name in lower case. A field must show the name that its column will get."""
    if name != name.lower():
        with editing(header, "name"):
            raise PipelineError(f'"{name}" cannot name a column: names are in lower case. Use {column_name(name)}.')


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


def mapping_rows(
    plan: Plan,
    edited: Plan,
    edits: Edits,
    table: TableState,
    form: Fields,
    is_refused: bool = False,
    draw: Drawer = picture,
) -> list[MappingRow]:
    """In the order of the unedited plan, unsure ones first, so that no row moves under the reviewer's hands.

    Edits that are refused have no outcome to show, so their rows and fields stay as they were sent.
    """
    before, after = ({field_id(column.source): column for column in each.columns} for each in (plan, edited))
    if is_refused:
        for label in (label for field, label in form.items() if field.startswith("label-")):
            after.setdefault(field_id(label), PlannedColumn(source=label, decision="new", target=None, confidence=1))
    ordered = sorted(before, key=lambda key: _ORDER.index(before[key].decision))
    touched = {digest(key, 10) for key in edits.keys}
    rows = []
    for key in dict.fromkeys([*ordered, *after]):
        was = before.get(key) or after[key]
        now = after.get(key, was)
        is_moved = (choice_of(now), now.transform) != (choice_of(was), was.transform)
        is_edited = key in touched or is_moved or edited.table != plan.table
        # A preview takes suggestions as confirmed, which the reviewer has not done yet.
        column = now if is_edited else was.replace(type=now.type, target=now.target)
        state = "edited" if is_edited else STATES[was.decision]
        if key not in after and not edited.repair:
            state = "used"
        elif column.target is None and state in ("new", "sure") and key in before:
            state = "skipped"
        own = edited.sketches.get(was.source) or table.partner_sketches.get((plan.partner, was.target or ""))
        held = table.sketches.get(column.target or "")
        samples = list(column.samples[:_SAMPLES]) or _samples(own)
        fields = row_fields(plan, was.source, before.get(key), form)
        to, name = (each.as_sent() for each in fields) if is_refused else _showing(*fields, now, state == "used")
        rows.append(
            MappingRow(key, column, state, to, name, key not in before, samples, _samples(held), draw(own, held))
        )
    return rows


def _showing(to: FollowingField, name: FollowingField, now: PlannedColumn, is_used: bool) -> tuple[Shown, Shown]:
    to = replace(to, form={}) if to.entered == USED else to
    choice = to.showing(USED if is_used else choice_of(now))
    # A name that is left over from an earlier choice would name nothing.
    return choice, name.showing(_new_name(now)) if choice.value == NEW else replace(name, form={}).showing("")


def field_at_fault(problem: object) -> str | None:
    """The id of the field that an error is about."""
    return f"{problem.part}-{field_id(problem.header)}" if isinstance(problem, EditError) and problem.header else None


def may_show_otherwise(edits: Edits, form: Fields) -> bool:
    """Whether one row's edit, made or taken back since the last preview, could have moved another."""
    return bool(edits.choices) or any(field.startswith("auto-") for field in form)


def check_rows_agree(plan: Plan, edited: Plan, form: Fields) -> None:
    """Nothing is approved while a menu or a name shows anything but its outcome."""
    before = {field_id(column.source): column for column in plan.columns}
    for now in (column for column in edited.columns if field_id(column.source) in before):
        to, name = row_fields(plan, now.source, before[field_id(now.source)], form)
        shown_to, shown_name = _showing(to, name, now, is_used=False)
        if to.held != shown_to.value or (to.held == NEW and name.held not in ("", shown_name.value)):
            message = f'Your edits also change where "{now.source}" goes, so nothing was approved yet.'
            raise EditError(f"{message} Check its row, and approve again.", now.source)


def row_fields(
    plan: Plan, source: str, was: PlannedColumn | None, form: Fields
) -> tuple[FollowingField, FollowingField]:
    """A row's menu, and the name of its new column."""
    # A declared table gets a new column only by choice.
    choice, key = choice_of(was) if was else "" if plan.fields else NEW, field_id(source)
    return FollowingField(form, f"to-{key}", choice), FollowingField(form, f"name-{key}", _new_name(was))


def _new_name(column: PlannedColumn | None) -> str:
    return (column.target or "") if column and column.decision == "new" else ""


def choice_of(column: PlannedColumn) -> str:
    if column.decision in ("other", "ask") and column.target is None:
        return OTHER.name
    if column.target is None:
        return SKIP
    return NEW if column.decision == "new" else column.target


def _samples(sketch: Sketch | None) -> list[str]:
    return list(dict.fromkeys(sketch.values))[:_SAMPLES] if sketch else []
