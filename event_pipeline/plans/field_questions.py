"""Questions about the fields of a declared table."""

import shlex
from collections.abc import Collection, Iterator
from collections.abc import Mapping as Lookup

from event_pipeline.plans.derivations import ValueMap, followed_by
from event_pipeline.plans.edits import Edits
from event_pipeline.plans.file_questions import about_no_rows
from event_pipeline.plans.fillable import Fillable
from event_pipeline.plans.mapping import Mapping, digest
from event_pipeline.plans.near_spellings import near_spellings
from event_pipeline.plans.plan import Plan, Question
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.plans.state import TableState
from event_pipeline.schema.rules import Rules
from event_pipeline.schema.types import TableTypes
from event_pipeline.settings import QuarantineSettings

VALUES_PREFIX = "values."
_MAX_NAMED = 6


def about_required(plan: Plan, types: TableTypes) -> Question | None:
    """It has no answer but to reject the file, so only an edit lets it in."""
    filled = plan.mapping.columns
    if missing := [name for name, rules in types.rules.items() if rules.required and name not in filled]:
        cause = f"No header fills {_named(missing)}, which {plan.table} requires, so no row can load."
    elif not filled:
        cause, missing = f"No header fills any field of {plan.table}.", list(types)
    else:
        return None
    step = (
        f"Choose the header that fills it (`--map HEADER={missing[0]}`), work it out as a new value (`--transform`), "
        "or reject the file."
    )
    return about_no_rows(0, ()).replace(text=f"{cause} {step}")


def about_unfilled(
    plan: Plan, table: TableState, profile: FileProfile, quarantine: QuarantineSettings
) -> Question | None:
    """A field is absent if the matcher is sure of it, or this partner's headers were passed over for it before."""
    assert plan.suggestion
    offered = {match.target for match in plan.suggestion.match.columns if match.decision != "new"}
    empty = [name for name in table.fields if name not in plan.mapping.columns | offered]
    # The matcher is not shown the headers that this partner has sent before.
    not_shown = table.entries_of(plan.partner, plan.layout).keys()
    own = [stored.mapping for stored in table.mappings if stored.partner == plan.partner]
    passed_over = {name: {e.key for each in own if name not in each.columns for e in each.entries} for name in empty}
    fields, headers, unfit_headers = dict[str, None](), dict[str, None](), dict[str, None]()
    fillable = Fillable({name: table.types[name] for name in empty}, quarantine, table.types)
    for entry in (entry for entry in plan.mapping.entries if entry.other):
        values = profile.of(entry.source)
        unfit = fillable.source(values).cannot_fill
        for name in (name for name in empty if entry.key not in passed_over[name]):
            fits = name not in unfit and (table.types[name].is_temporal or not values.type.is_temporal)
            # Values that cannot be read may still be the field's, as the matcher has allowed for.
            if fits if entry.key in not_shown else name not in plan.suggestion.match.absent:
                fields[name] = (headers if fits else unfit_headers)[f'"{entry.source}"'] = None
    if not fields:
        return None
    headers = headers or unfit_headers
    named = [name for name in empty if name in fields]
    text = (
        f"No header fills {_named(named)}. If the file has such values, perhaps under {_named(headers, 'or')}, "
        f"choose the field for that header (`--map HEADER={named[0]}`). "
        f"`absent` leaves {'those fields' if named[1:] else 'the field'} empty."
    )
    return Question(
        id="unfilled",
        kind="unfilled",
        text=text,
        options=("absent",),
        suggested="absent",
        needs_person=True,
        remedy=" ".join(named),
    )


def about_spellings(
    unlisted: Lookup[str, Collection[str]],
    mapping: Mapping,
    table: str,
    types: TableTypes,
    remembered: Lookup[str, str],
) -> Iterator[tuple[Question, Edits]]:
    """For each column with values that nearly keep its `Values` rule: a question, and what `map` stands for."""
    for entry in mapping.entries:
        if not entry.column or entry.column not in unlisted or (entry.derived and entry.derived.kind == "path"):
            continue
        pairs = near_spellings(unlisted[entry.column], types.rules[entry.column].values)
        remember_as = f"{VALUES_PREFIX}{table}.{entry.column}.{digest(pairs, 12)}"
        if not pairs or remembered.get(remember_as) == "quarantine":
            continue
        asked = about_near_values(entry.column, pairs)
        question = asked.replace(text=f'"{entry.source}": {asked.text}', header=entry.source, remember_as=remember_as)
        step = ValueMap(kind="values", header=entry.source, pairs=pairs)
        yield question, Edits(derived={entry.source: followed_by(entry.derived, entry.source, step)})


def about_near_values(column: str, pairs: tuple[tuple[str, str], ...]) -> Question:
    shown = _named([f'"{old}" as "{new}"' for old, new in pairs])
    return Question(
        id=f"{column}.values",
        kind="values",
        text=(
            f"Some values are nearly those that {column} allows. `map` reads {shown}, from now on; `quarantine` sets "
            "their rows aside."
        ),
        options=("quarantine", "map"),
        suggested="map",
        needs_person=True,
        remedy=digest(pairs, 12),
    )


def about_repeats(repeats: int, rows: int, columns: Collection[str], table: str) -> Question:
    text = (
        f"{repeats:,} of {rows:,} rows repeat a value of {_named(columns, 'or')}, which must be unique in {table}. "
        "Approving loads the other rows and quarantines these."
    )
    return Question(
        id="unique",
        kind="unique",
        text=text,
        options=("load_good",),
        suggested="load_good",
        needs_person=True,
        about_file=True,
        remedy=str(repeats),
    )


def undeclared_rules(table: TableState) -> tuple[str, ...]:
    """A note, so that rules which do nothing yet are never passed over in silence."""
    if table.is_declared or not (table.intent and table.intent.has_rules):
        return ()
    return (f"The intent's rules apply only once the table is declared: `event-pipeline declare {table.name}`",)


def constant_hints(table: TableState, mapping: Mapping, partner: str) -> Iterator[str]:
    for name in table.fields:
        if name not in mapping.columns and _may_name_the_sender(table, name):
            constant = f"{name}: constant {shlex.quote(partner)}"
            yield (
                f"No header fills {name}. If it is the same in every row, add a new value such as `{constant}`, "
                f"with your own text (`--transform {shlex.quote(constant)}`)."
            )


def _may_name_the_sender(table: TableState, column: str) -> bool:
    """It is text, and each partner that has filled it has had one value. Until one has, it is required or first."""
    filled = [sketch for (_, name), sketch in table.partner_sketches.items() if name == column and sketch.filled > 1]
    rules = table.types.rules.get(column, Rules())
    is_constant = all(len(set(sketch.values)) == 1 for sketch in filled)
    is_likely = bool(filled) or rules.required or column == next(iter(table.types))
    return table.types[column].kind == "text" and is_constant and is_likely and not (rules.unique or rules.values)


def _named(names: Collection[str], last: str = "and") -> str:
    shown = [*list(names)[:_MAX_NAMED], *[f"{len(names) - _MAX_NAMED:,} more"] * (len(names) > _MAX_NAMED)]
    return f" {last} ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))
