"""Asks about values that have changed under a header that has not."""

from collections.abc import Iterator, Sequence
from collections.abc import Mapping as Lookup

import pyarrow as pa

from event_pipeline.core.read.previews import current_sampling
from event_pipeline.drift.detection import find_drift
from event_pipeline.drift.findings import Compared, Drift
from event_pipeline.errors import EditError
from event_pipeline.plans.derivations import Derivation, Scaled, ValueMap
from event_pipeline.plans.edits import Choice, Edits
from event_pipeline.plans.mapping import Entry, Mapping
from event_pipeline.plans.plan import Plan, Question
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.plans.state import TableState
from event_pipeline.schema.names import column_name, header_key
from event_pipeline.values.spelling import sketch_of

# The columns of the first chunk that has a good row.
FirstRows = Lookup[str, pa.Array]


def drifts(
    table: TableState, partner: str, mapping: Mapping, first: FirstRows, profile: FileProfile | None = None
) -> list[Drift]:
    """Judged on the file's first rows. A profile corrects their counts for the whole file."""
    compared, sampling = [], current_sampling()
    for entry in mapping.entries:
        own = table.partner_sketches.get((partner, entry.column or ""))
        before = own if own and own.filled else table.sketches.get(entry.column or "")
        if not (first and entry.column and before and before.filled):
            continue
        now = (sampling.sketch_of if sampling else sketch_of)(first[entry.column])
        if profile:
            whole = profile.of(entry.source).sketch
            now = now.replace(rows=whole.rows, filled=whole.filled) if now.values else whole
        # A column that this partner has always left empty has not gone empty.
        if now.filled or before is own:
            compared.append(Compared(entry.source, entry.column, now, before, before is own))
    return find_drift(compared)


def can_wait(profile: FileProfile, answers: Lookup[str, str]) -> bool:
    """In a filtered sample every column would be sketched anew, so its drift is left to the check of all the rows."""
    has_remedy = not {"swap", "scale", "map"}.isdisjoint(answers.values())
    return bool((sampling := current_sampling()) and sampling.is_partial and profile.filtered and not has_remedy)


def drift_questions(
    found: Sequence[Drift], mapping: Mapping, answers: Lookup[str, str]
) -> Iterator[tuple[Question, Edits]]:
    """Each question, with the edits that its second option stands for."""
    entries = {entry.key: entry for entry in mapping.entries}
    topics: set[str] = set()
    for drift in found:
        topics.add(topic := column_name(drift.header, topics))
        option, does, remedy = _remedy(drift, entries)
        question = Question(
            id=f"{topic}.{drift.kind}",
            kind="drift",
            text=f'"{drift.header}": {drift.text.rstrip(".")}. `load` loads the values as written{does}.',
            options=("load", option) if option else ("load",),
            suggested="load",
            needs_person=True,
            header=drift.header,
            remedy=does,
        )
        yield question.answered_from(answers), remedy


def check_remedy(question: Question, remedy: Edits, fresh: Edits) -> None:
    """It never overrules the column that a reviewer has just chosen."""
    for key, choice in remedy.choices.items():
        if fresh.choices.get(key, choice) != choice:
            raise EditError(
                f'The answer about "{question.header}" swaps two headers, and one of them is given a column as well. '
                "Do one or the other.",
                key,
            )


def with_remedied(plan: Plan, question: Question) -> Plan:
    """The remedy has removed the question's cause. Unless that arises anew, the plan keeps it with its answer."""
    if any(each.id == question.id for each in plan.questions):
        return plan
    return plan.replace(questions=(*plan.questions, question.replace(is_remedied=True)))


def _remedy(drift: Drift, entries: Lookup[str, Entry]) -> tuple[str | None, str, Edits]:
    entry = entries[header_key(drift.header)]
    before = entry.derived
    derived: Derivation | None
    if drift.other_header:
        other = entries[header_key(drift.other_header)]
        swapped = {entry.key: Choice(column=other.column), other.key: Choice(column=entry.column)}
        return "swap", "; `swap` changes them back, from now on", Edits(choices=swapped)
    if drift.factor and (before is None or isinstance(before, Scaled)):
        factor = drift.factor * (before.factor if before else 1)
        derived = Scaled(kind="multiply", header=entry.source, factor=factor) if factor != 1 else None
        return (
            "scale",
            f"; `scale` multiplies them by {drift.factor:f}, from now on",
            Edits(derived={entry.source: derived}),
        )
    if drift.value_map and (before is None or isinstance(before, ValueMap)):
        derived = ValueMap(
            kind="values", header=entry.source, pairs=(*(before.pairs if before else ()), *drift.value_map)
        )
        pairs = ", ".join(f'"{old}" as "{new}"' for old, new in drift.value_map)
        return "map", f"; `map` reads {pairs}, from now on", Edits(derived={entry.source: derived})
    return None, "", Edits()
