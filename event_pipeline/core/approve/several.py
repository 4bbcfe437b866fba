"""Approves several plans in one step, each with a decision of its own."""

from collections.abc import Collection, Mapping

from event_pipeline.core.approve.decisions import Decided, as_it_waits, prepare_approval, record_approval
from event_pipeline.core.approve.renewals import current_equals, renew
from event_pipeline.core.commit.recovery import recover_idle
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.planner import Planner
from event_pipeline.core.replans import held_back
from event_pipeline.errors import PipelineError, Unavailable
from event_pipeline.ledger import files
from event_pipeline.ledger.database import now
from event_pipeline.ledger.file_record import State
from event_pipeline.plans.edits import Edits


class NoneApproved(PipelineError):
    def __init__(self, problems: Mapping[str, str]) -> None:
        lines = (
            problem if f"plan {plan_id}" in problem.lower() else f"Plan {plan_id}: {problem}"
            for plan_id, problem in problems.items()
        )
        super().__init__("\n".join(("No plan was approved.", *lines)))
        self.problems = dict(problems)  # by plan id


def approve_several(
    pipeline: Pipeline,
    edits: Mapping[str, Edits],
    by: str,
    *,
    is_signed_in: bool = True,
    left_out: Collection[str] = (),
) -> Decided:
    """`edits` go by whole plan id. All are recorded or none, before any load can put the others out of date.

    The plans that are `left_out` go on waiting, even if these decisions answer all that they ask.
    """
    recover_idle(pipeline.ledger, pipeline.lake)
    renewal = renew(pipeline, left_out)
    left_out = [renewal.waits_on.get(plan_id, plan_id) for plan_id in left_out]
    current = current_equals(pipeline, edits)
    planner, prepared, problems = Planner(pipeline), {}, {}
    for plan_id, own in edits.items():
        try:
            stored, waiting = as_it_waits(pipeline, current[plan_id])
            if stored.plan.repair:
                raise PipelineError("It changes rows that are loaded, so approve it by itself.")
            prepared[stored.id] = prepare_approval(pipeline, planner, stored, waiting, own, by, is_signed_in)
        except Unavailable:
            raise
        except PipelineError as error:
            problems[plan_id] = str(error)
    if problems:
        raise NoneApproved(problems)
    with pipeline.ledger.write() as db:
        at = now()
        decided = [record_approval(db, each, by, at) for each in prepared.values()]
        files.save(db, map(held_back, files.among(db, "plan_id", left_out, state=State.HELD)))
    batches = list(dict.fromkeys(batch for each in decided for batch in each.batches))
    return Decided(decided[0].plan_id, [file_id for each in decided for file_id in each.file_ids], batches)
