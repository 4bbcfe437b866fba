"""Chooses when a waiting plan that is out of date is made again, so that a decision costs the same however many wait.

At once: all if they are few, and otherwise those that the decision has answered or is likely to have, and the first in
line. The rest stay marked as outdated until somebody opens or decides them, or a sensor finds the reviewers idle.
"""

from collections.abc import Collection
from datetime import datetime, timedelta

import sqlalchemy as sa

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.proposals import propose, to_be_judged_again
from event_pipeline.core.plan.prospects import Prospects
from event_pipeline.ledger import batches, files, lessons, plans, tables, waits
from event_pipeline.ledger.database import now
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.ledger.waits import Wait

FEW_PLANS = 10
FIRST_IN_LINE = 5
TRIES = 5  # of the likeliest plans after a decision, and again for each whose files turn out to be free
# While decisions follow each other, each would outdate what a sensor had just planned.
IDLE_AFTER = timedelta(minutes=2)
PLANS_PER_RUN = 25
BATCHES_AT_A_TIME = 5


def replan(pipeline: Pipeline, plan_ids: Collection[str] | None = None) -> list[FileRecord]:
    """Those of these plans that are out of date, or of all. Returns the files that this has changed."""
    with pipeline.ledger.read() as db:
        stale = set(waits.plan_ids(_outdated(db, pipeline)))
        chosen = stale if plan_ids is None else stale.intersection(plan_ids)
        held = _files_on(db, pipeline, stale if chosen and len(stale - chosen) <= FEW_PLANS else chosen)
    return propose(pipeline, held)


def replan_waiting(pipeline: Pipeline) -> None:
    """Those that cannot be left. Also plans the files that a commit has sent back, whichever batch they came in."""
    plan_ids = pressing(pipeline)
    with pipeline.ledger.read() as db:
        held = _files_on(db, pipeline, plan_ids)
        reopened = files.find(db, tables.files.c.replan.is_not(None), state=State.ARCHIVED)
    propose(pipeline, [*held, *(file for file in reopened if file.replan and file.replan.needs_person)])


def pressing(pipeline: Pipeline) -> list[str]:
    """The outdated plans that are made again as soon as a decision is applied."""
    with pipeline.ledger.read() as db:
        stale = _outdated(db, pipeline)
    plan_ids = waits.plan_ids(stale)
    answered = Prospects(pipeline, stale).answered() if len(plan_ids) > FEW_PLANS else []
    return answered if len(plan_ids) - len(answered) > FEW_PLANS else plan_ids


def look_ahead(pipeline: Pipeline, since: datetime) -> None:
    """The next plans to be reviewed, and those most like what was learnt `since`, for as long as that frees files."""
    with pipeline.ledger.read() as db:
        waiting = waits.find(db)
        stale = waits.outdated(db, waiting, pipeline.intents_saved_at())
    if not stale:
        return
    first = waits.plan_ids(waiting)[:FIRST_IN_LINE]
    likely = [each for each in Prospects(pipeline, stale).likeliest(since) if each not in first]
    step, likely = [*first, *likely[:TRIES]], likely[TRIES:]
    while step:
        with pipeline.ledger.read() as db:
            # A file that its load has held is released only for the load to ask again.
            waited = {f.id: f.plan_id for f in files.among(db, "plan_id", step, state=State.HELD) if not f.replan}
        released = (file for file in replan(pipeline, step) if file.state is State.RELEASED)
        earned = TRIES * len({waited[file.id] for file in released if file.id in waited})
        step, likely = likely[:earned], likely[earned:]


def overdue_in(pipeline: Pipeline, batch: str) -> list[FileRecord]:
    """The held files that one run of the batch plans again."""
    with pipeline.ledger.read() as db:
        own = [wait for wait in _overdue(db, pipeline) if wait.batch == batch]
        return [file for file in _files_on(db, pipeline, waits.plan_ids(own)[:PLANS_PER_RUN]) if file.batch == batch]


def wake_overdue(pipeline: Pipeline) -> None:
    """For a sensor: make due the next few batches whose runs would plan something again."""
    with pipeline.ledger.read() as db:
        asleep = set(list(dict.fromkeys(wait.batch for wait in _overdue(db, pipeline)))[:BATCHES_AT_A_TIME])
        asleep -= {batch.key for batch in batches.due(db)} if asleep else set()
    if asleep:
        with pipeline.ledger.write() as db:
            batches.touch(db, asleep)


def _overdue(db: sa.Connection, pipeline: Pipeline) -> list[Wait]:
    """Those that were planned longest ago come first."""
    stale, at = _outdated(db, pipeline), now()
    if len(waits.plan_ids(stale)) > FEW_PLANS and (last := plans.last_decided(db)) and at < last + IDLE_AFTER:
        intents = pipeline.intents_saved_at()
        stale = [wait for wait in stale if lessons.has_newer_intent(wait, intents)] if intents else []
    return sorted(stale, key=lambda wait: wait.planned_at or at)


def _outdated(db: sa.Connection, pipeline: Pipeline) -> list[Wait]:
    waiting = waits.find(db)
    return waits.outdated(db, waiting, pipeline.intents_saved_at()) if waiting else []


def _files_on(db: sa.Connection, pipeline: Pipeline, plan_ids: Collection[str]) -> list[FileRecord]:
    """Those that are out of date, ready to be planned."""
    held = files.among(db, "plan_id", plan_ids, state=State.HELD)
    return list(map(to_be_judged_again, waits.outdated(db, held, pipeline.intents_saved_at()))) if held else []
