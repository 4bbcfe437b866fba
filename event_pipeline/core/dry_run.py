"""Says what would become of files, and records nothing."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from event_pipeline.archive.local import Archive
from event_pipeline.core.commit.other_engines import without_false_duplicates
from event_pipeline.core.failures import bugs
from event_pipeline.core.intake.arrivals import Offer, fetch
from event_pipeline.core.load.volumes import Volumes
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.planner import Planner, Proposal
from event_pipeline.core.plan.proposals import propose_safely
from event_pipeline.core.repeats.overlaps.resolver import foreseen
from event_pipeline.core.replans import asked
from event_pipeline.core.views.receipts import Receipt, receipt_of
from event_pipeline.ledger import transitions
from event_pipeline.ledger.file_record import FileRecord, State
from event_pipeline.plans.plan import Plan


@bugs.deferring()
def dry_run(pipeline: Pipeline, offers: Sequence[Offer]) -> list[tuple[Receipt, Plan | None]]:
    """What would become of each file on its own, with nothing recorded. `loaded` means that it would load unasked."""
    trial = Pipeline(pipeline.settings, progress=pipeline.progress, warn=pipeline.patience.warn)
    with closing(trial), tempfile.TemporaryDirectory() as scratch:
        trial.archive = Archive(Path(scratch), fallback=pipeline.archive)
        planner, results = Planner(trial), []
        for offer in offers:
            fetched = fetch(pipeline, offer.as_record(), trial.archive)
            proposals = [_proposed(trial, planner, file) for file in fetched if file.state is not State.UNPACKED]
            for proposal in _with_volumes_checked(trial, planner, proposals):
                file = transitions.LOAD(proposal.file) if proposal.file.state is State.RELEASED else proposal.file
                [file] = without_false_duplicates(pipeline, [file])
                results.append((receipt_of(file), proposal.plan))
    return results


def _proposed(trial: Pipeline, planner: Planner, file: FileRecord) -> Proposal:
    proposal = propose_safely(planner, file) if file.state is State.ARCHIVED else Proposal(file)
    if proposal.file.state is State.RELEASED and (question := foreseen(trial, proposal.file)):
        return propose_safely(planner, asked(proposal.file, question))
    return proposal


def _with_volumes_checked(trial: Pipeline, planner: Planner, delivery: list[Proposal]) -> Iterator[Proposal]:
    files = [proposal.file for proposal in delivery]
    questions = {
        table: Volumes(trial, trial.table_state(table or "")).foreseen([f for f in files if f.table_name == table])
        for table in {file.table_name for file in files if file.state is State.RELEASED}
    }
    for proposal in delivery:
        question = proposal.file.state is State.RELEASED and questions[proposal.file.table_name]
        yield propose_safely(planner, asked(proposal.file, question)) if question else proposal
