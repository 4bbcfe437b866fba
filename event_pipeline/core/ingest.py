"""Takes files, or a decision, all the way to receipts, by running every batch that they set moving."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from event_pipeline.core.approve.decisions import Decided, approve_unattended
from event_pipeline.core.commit.other_engines import without_false_duplicates
from event_pipeline.core.commit.recovery import recover_idle
from event_pipeline.core.failures import bugs
from event_pipeline.core.failures.rounds import Rounds
from event_pipeline.core.intake.arrivals import Intake, Offer, register
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.backlog import look_ahead, replan, replan_waiting
from event_pipeline.core.plan.proposals import propose
from event_pipeline.core.repair.runner import apply_approved
from event_pipeline.core.run import run_batch
from event_pipeline.core.views.receipts import Receipt, receipt_of_unchanged, receipts_for
from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.errors import OutOfStep
from event_pipeline.ledger import files, waits
from event_pipeline.ledger.database import Ledger, now
from event_pipeline.ledger.file_record import IN_MOTION, State

# `run_batch`, or the same steps inside a Dagster run.
RunBatch = Callable[[Pipeline, str], None]


def ingest(
    pipeline: Pipeline, offers: Sequence[Offer], approver: str | None = None, run: RunBatch = run_batch
) -> list[Receipt]:
    """With an approver, plans that need no guess are approved in that name, one at a time."""
    return run_intake(pipeline, register(pipeline, offers), approver, run)


@bugs.deferring()
def run_intake(
    pipeline: Pipeline, intake: Intake, approver: str | None = None, run: RunBatch = run_batch
) -> list[Receipt]:
    recover_idle(pipeline.ledger, pipeline.lake)
    # A repair that cannot be finished waits for a decision again, and is no reason to hold these files up.
    with suppress(PipelineError), bugs.contained():
        apply_approved(pipeline)
    ids = [file.id for file in intake.fresh]
    # The settings may have changed since a held file was planned.
    with pipeline.ledger.read() as db:
        held = [*files.among(db, "id", ids, state=State.HELD), *files.among(db, "parent_id", ids, state=State.HELD)]
    propose(pipeline, held)
    stops = _run_all(pipeline, intake.batches, ids, run)
    if approver:
        stops += _approve_all(pipeline, set(ids), approver, run)
    if stops:
        raise OutOfStep.of_all(stops)
    repeats = without_false_duplicates(pipeline, intake.unchanged)
    return [*receipts_for(pipeline.ledger, ids), *map(receipt_of_unchanged, repeats)]


def _approve_all(pipeline: Pipeline, file_ids: set[int], approver: str, run: RunBatch) -> list[OutOfStep]:
    """Each plan is brought up to date at its turn. Only the last load is left to `run`, which may be slow to start."""
    started, stops = now(), list[OutOfStep]()
    passed_over, renewed, unrecorded = set[str](), set[str](), dict[str, None]()

    def directly(pipeline: Pipeline, batch: str) -> None:
        unrecorded[batch] = None
        run_batch(pipeline, batch, looks_ahead=False)

    def recorded(pipeline: Pipeline, batch: str) -> None:
        unrecorded.pop(batch, None)
        run(pipeline, batch)

    while True:
        with pipeline.ledger.read() as db:
            waiting = waits.plans_of_arrivals(db, file_ids)
        untried = [plan_id for plan_id in waiting if plan_id not in passed_over]
        # Those that needed a person get another look at the end, since later approvals may have answered them.
        if due := set(untried[:1] or waiting) - renewed:
            renewed |= due
            freed = Decided.of("", [file for file in replan(pipeline, due) if file.state is State.RELEASED])
            stops += _run_all(pipeline, freed.batches, freed.file_ids, directly) if freed.batches else []
            continue
        if not untried:
            break
        passed_over.add(untried[0])
        if decided := approve_unattended(pipeline, untried[0], approver):
            renewed.clear()
            stops += _run_all(pipeline, decided.batches, decided.file_ids, directly if untried[1:] else recorded)
    if unrecorded:
        with pipeline.ledger.read() as db:
            held = waits.held_files(db)
        look_ahead(pipeline, started)
        stops += _run_all(pipeline, list(unrecorded), _no_longer_held(pipeline.ledger, held), run)
    return stops


@bugs.deferring()
def carry_out(pipeline: Pipeline, decided: Decided, run: RunBatch = run_batch) -> list[Receipt]:
    """Apply or load what a decision has released, and whatever that in turn sets free."""
    ledger, started = pipeline.ledger, now()
    with ledger.read() as db:
        waiting = waits.held_files(db) - set(decided.file_ids)
        has_load = decided.is_repair or files.among(db, "id", decided.file_ids, state=State.RELEASED)
    concerned = [*decided.file_ids, *apply_approved(pipeline)]
    if pipeline.moved_notice:  # it was a `forget`, and nothing loads here
        return receipts_for(ledger, concerned)
    if not has_load:  # edits teach all the same, and other plans move up in line
        replan_waiting(pipeline)
        look_ahead(pipeline, started)
    if stops := _run_all(pipeline, decided.batches, [*concerned, *_no_longer_held(ledger, waiting)], run):
        raise OutOfStep.of_all(stops)
    gone = receipts_for(ledger, _no_longer_held(ledger, waiting))
    return [*receipts_for(ledger, concerned), *(each for each in gone if each.status in ("loaded", "duplicate"))]


def _no_longer_held(ledger: Ledger, file_ids: set[int]) -> set[int]:
    with ledger.read() as db:
        return file_ids - waits.held_files(db)


def _run_all(pipeline: Pipeline, keys: Sequence[str], file_ids: Collection[int], run: RunBatch) -> list[OutOfStep]:
    """A change of schema can release files of other batches, and there may be no sensor to run those.

    Returns the refusals of stopped tables, which hold up no other batch.
    """
    rounds, stopped = Rounds(pipeline.ledger), dict[str, OutOfStep]()

    with pipeline.ledger.read() as db:
        tables = waits.tables(db)

    def attempt(batch: str) -> None:
        try:
            _run(pipeline, batch, run)
        except OutOfStep as error:
            stopped[batch] = error

    for key in keys:
        attempt(key)
    tables |= {receipt.table for receipt in receipts_for(pipeline.ledger, file_ids)}
    while True:
        with pipeline.ledger.read() as db:
            released = files.find(db, files.outside("batch", stopped), state=State.RELEASED, table_name=tables, limit=1)
        if not released:
            return list(stopped.values())
        if rounds.may_go_on(released[0].batch):
            attempt(released[0].batch)


def _run(pipeline: Pipeline, batch: str, run: RunBatch) -> None:
    """A step that fails with a bug ends its run. If it has set a file aside, the others go on in a new one."""
    with pipeline.ledger.locks.hold(f"batch {batch}"):
        while True:
            before = _failures(pipeline.ledger, batch)
            with bugs.contained():
                run(pipeline, batch)
                return
            with pipeline.ledger.read() as db:
                is_unfinished = files.find(db, batch=batch, state=IN_MOTION, limit=1)
            if not is_unfinished:
                return
            if _failures(pipeline.ledger, batch) <= before:
                raise PipelineError(f"A bug stopped batch {batch}. Nothing is lost, and it can be run again.")


def _failures(ledger: Ledger, batch: str) -> set[int]:
    with ledger.read() as db:
        return {file.id for file in files.find(db, batch=batch, state=State.FAILED)}
