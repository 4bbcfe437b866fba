"""Brings plans up to date for somebody who opens or decides them."""

from collections.abc import Collection
from dataclasses import dataclass

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.backlog import replan
from event_pipeline.core.views.successors import heir_of
from event_pipeline.ledger import files, plans, waits
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.plans.review import says_the_same


@dataclass(frozen=True)
class Renewal:
    waits_on: dict[str, str]  # for each plan that has been replaced, where the first of its held files waits now
    equals: dict[str, str]  # those of them that say just what the old plan said, for all its files
    freed: list[FileRecord]  # they need no decision any more, and have yet to be loaded


def renew(pipeline: Pipeline, plan_ids: Collection[str]) -> Renewal:
    """Takes whole ids. A plan that is current, or that no file waits on, is left alone."""
    with pipeline.ledger.read() as db:
        before = files.among(db, "plan_id", plan_ids, state=State.HELD)
        is_outdated = before and waits.outdated(db, before, pipeline.intents_saved_at())
    if not is_outdated:
        return Renewal({}, {}, [])
    changed = {file.id: file for file in replan(pipeline, plan_ids)}
    went_to: dict[str, list[str | None]] = {}
    for file in before:
        now = changed.get(file.id, file)
        went_to.setdefault(file.plan_id or "", []).append(now.plan_id if now.state is State.HELD else None)
    waits_on = {
        old: first for old, new in went_to.items() if old not in new and (first := next(filter(None, new), None))
    }
    with pipeline.ledger.read() as db:
        equals = {
            old: new
            for old, new in waits_on.items()
            if set(went_to[old]) == {new} and says_the_same(plans.get(db, new).plan, plans.get(db, old).plan)
        }
    return Renewal(waits_on, equals, [file for file in changed.values() if file.state is State.RELEASED])


def current_equals(pipeline: Pipeline, plan_ids: Collection[str]) -> dict[str, str]:
    """For each, the current plan that says the same, or else itself. It may be made now, or have been made before."""
    with pipeline.ledger.read() as db:
        asked = [plans.get(db, plan_id) for plan_id in plan_ids]
        heirs = {each.id: heir.id for each in asked if (heir := heir_of(db, each))}
    equals = renew(pipeline, {heirs.get(plan_id, plan_id) for plan_id in plan_ids}).equals
    current = {plan_id: equals.get(plan_id, plan_id) for plan_id in plan_ids}
    with pipeline.ledger.read() as db:
        for each in asked:
            if each.id in heirs and (heir := heir_of(db, each)) and says_the_same(heir.plan, each.plan):
                current[each.id] = heir.id
    return current
