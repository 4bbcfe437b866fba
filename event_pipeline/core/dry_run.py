"""Says what would become of files, and records nothing."""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from event_pipeline.archive.local import Archive
from event_pipeline.core.commit.other_engines import without_false_duplicates
from event_pipeline.core.failures import bugs
from event_pipeline.core.intake.arrivals import Offer, fetch
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.planner import Planner, Proposal
from event_pipeline.core.plan.proposals import propose_safely
from event_pipeline.core.repeats.overlaps.resolver import foreseen
from event_pipeline.core.replans import asked
from event_pipeline.core.views.receipts import Receipt, receipt_of
from event_pipeline.ledger import transitions
from event_pipeline.ledger.file_record import State
from event_pipeline.plans.plan import Plan


@bugs.deferring()
def dry_run(pipeline: Pipeline, offers: Sequence[Offer]) -> list[tuple[Receipt, Plan | None]]:
    """What would become of each file on its own, with nothing recorded. `loaded` means that it would load unasked."""
    trial = Pipeline(pipeline.settings, progress=pipeline.progress)
    with closing(trial), tempfile.TemporaryDirectory() as scratch:
        trial.archive = Archive(Path(scratch), fallback=pipeline.archive)
        planner, results = Planner(trial), []
        fetched = (file for offer in offers for file in fetch(pipeline, offer.as_record(), trial.archive))
        for file in (file for file in fetched if file.state is not State.UNPACKED):
            proposal = propose_safely(planner, file) if file.state is State.ARCHIVED else Proposal(file)
            if proposal.file.state is State.RELEASED and (question := foreseen(trial, proposal.file)):
                proposal = propose_safely(planner, asked(proposal.file, question))
            file = transitions.LOAD(proposal.file) if proposal.file.state is State.RELEASED else proposal.file
            [file] = without_false_duplicates(pipeline, [file])
            results.append((receipt_of(file), proposal.plan))
    return results
