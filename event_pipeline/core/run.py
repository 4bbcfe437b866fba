"""A file's whole way: take in, plan, gate, load.

Each Dagster asset runs one of these steps. The commands, the page and the Python API reach them through `ingest.py`.
Every step works from the ledger, and may be run again at any time.
"""

from event_pipeline.core import gate
from event_pipeline.core.commit.recovery import writing
from event_pipeline.core.failures import bugs
from event_pipeline.core.intake.arrivals import archive_batch
from event_pipeline.core.load.loader import commit_files, next_group
from event_pipeline.core.load.turns import Turns
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.backlog import look_ahead, overdue_in, replan_waiting
from event_pipeline.core.plan.proposals import propose_batch
from event_pipeline.core.repair.proposals import renew_outdated
from event_pipeline.core.repair.runner import finish_interrupted
from event_pipeline.ledger.database import now


@bugs.deferring()
def run_batch(pipeline: Pipeline, batch: str, looks_ahead: bool = True) -> None:
    take_in(pipeline, batch)
    plan(pipeline, batch)
    load(pipeline, batch, looks_ahead)


def take_in(pipeline: Pipeline, batch: str) -> None:
    """Copy each new file's bytes from its source to the archive, and unpack its members and sheets."""
    pipeline.check_not_moved()
    archive_batch(pipeline, batch)


def plan(pipeline: Pipeline, batch: str) -> None:
    """Give each file a table and a mapping. It is released if nothing is unsure and no DDL is needed, or else held."""
    propose_batch(pipeline, batch, overdue_in(pipeline, batch))


@bugs.deferring()
def load(pipeline: Pipeline, batch: str, looks_ahead: bool = True) -> None:
    """Commit the released files, each exactly once. Held files wait until a reviewer releases them.

    `looks_ahead` is off where the next decision follows at once, and would outdate the plans made for a reviewer.
    """
    started = now()
    pipeline.check_not_moved()
    finish_interrupted(pipeline)
    for name in (turns := Turns(pipeline, batch)):
        with turns.guarded(name), writing(pipeline.ledger, pipeline.lake, name):
            table = pipeline.table_state(name)
            group = next_group(pipeline.ledger, pipeline.settings, batch, table)
            approved = gate.for_files(pipeline.ledger, table, group)
            commit_files(pipeline, approved, group)
        # The load sends back files whose rows do not fit, and a new schema outdates the plans that wait.
        plan(pipeline, batch)
        replan_waiting(pipeline)
        if looks_ahead and turns.are_over:
            look_ahead(pipeline, started)
        renew_outdated(pipeline)
