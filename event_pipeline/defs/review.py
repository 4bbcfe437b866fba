"""The job that approves or rejects a plan from the Launchpad."""

from contextlib import suppress
from typing import Literal

import dagster as dg
from pydantic import Field

from event_pipeline.core.approve import decisions
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.runner import apply_approved
from event_pipeline.core.views import plans
from event_pipeline.core.views.receipts import receipts_for
from event_pipeline.defs import internals, metadata, outcomes
from event_pipeline.defs.jobs import op_job
from event_pipeline.defs.launchpad import launchpad_path
from event_pipeline.defs.names import REVIEW_JOB, SOLE_PLAN_TAG, Names
from event_pipeline.defs.refusals import refusal
from event_pipeline.defs.screen import Screen, screened
from event_pipeline.errors import PipelineError, Unavailable
from event_pipeline.plans.edits import parse_edits
from event_pipeline.plans.readings import parse_reading
from event_pipeline.plans.summaries import counted


class Review(dg.Config):
    plan: str = Field(description="The plan's id.")
    decision: Literal["approve", "reject"]
    by: str = Field(default="", description="Your name, for the record.")
    reason: str = Field(default="", description="Why the plan is rejected.")
    map: list[str] = Field(
        default=[], description="HEADER=COLUMN: fill an existing column. HEADER=_other: fill no field."
    )
    new: list[str] = Field(default=[], description="HEADER or HEADER=NAME: make a new column.")
    skip: list[str] = Field(default=[], description="HEADER: leave it out.")
    types: list[str] = Field(default=[], description="HEADER=TYPE: give its column another type.")
    transforms: list[str] = Field(default=[], description="HEADER: KIND ARGUMENTS. Those of one header apply in order.")
    table: str = Field(default="", description="NAMESPACE.NAME: load into this table instead.")
    answers: list[str] = Field(default=[], description="QUESTION=OPTION")
    header_row: int | None = Field(default=None, description="The header's line, or 0 for none.")
    leave_out: list[str] = Field(default=[], description="Rows that are no data: 12, 12-15, Total, Total* or Notes...")
    separator: str = Field(default="", description="What separates the fields.")
    encoding: str = Field(default="", description="Such as cp1250.")
    sheet: str = Field(default="", description="The one sheet of the workbook to read.")
    null_words: list[str] = Field(default=[], description="Words that stand for no value.")
    keep_rows: bool = Field(default=False, description="Rows that look like totals or headings are data.")


def review_job(names: Names) -> dg.JobDefinition:
    @dg.op(name=names.of("decide"))
    @screened(names)
    def decide(context: dg.OpExecutionContext, config: Review, pipeline: dg.ResourceParam[Pipeline]) -> None:
        """Records a decision. A sensor then loads what it has released."""
        view = _plan_named(pipeline, config)
        # Cells and repairs may be any partner's.
        sole = view.id if view and not (view.plan.repair or pipeline.settings.dagster.show_values) else "none"
        context.instance.add_run_tags(context.run_id, {SOLE_PLAN_TAG: sole})
        try:
            decided = _record(pipeline, config)
        except Unavailable:
            raise
        except PipelineError as error:
            outcomes.tag_run(context.instance, context.run_id, names, [view.plan.partner] if view else [], "refused")
            raise refusal(pipeline, error, config, view) from None
        apply_approved(pipeline)
        _report(context, pipeline, names, config, decided)

    does = "Approve or reject a plan. The approval check links here, with the form filled in."
    return op_job(names.of(REVIEW_JOB), does, decide=decide)


def _report(
    context: dg.OpExecutionContext, pipeline: Pipeline, names: Names, review: Review, decided: decisions.Decided
) -> None:
    """What came of the decision, which may be that there is more to decide."""
    receipts, screen = receipts_for(pipeline.ledger, decided.file_ids), Screen(pipeline)
    plan_ids = [decided.plan_id] * decided.is_repair + [each.plan for each in receipts if each.plan]
    further = [
        view
        for view in plans.plan_views(pipeline.ledger, pipeline.settings, list(dict.fromkeys(plan_ids)))
        if view.status == "pending"
        and (view.plan.repair or any(receipt.id in decided.file_ids for receipt in view.waiting))
    ]
    verdict = "approved" if review.decision == "approve" else "rejected"
    whose = (receipt.partner for receipt in receipts)
    outcomes.tag_run(context.instance, context.run_id, names, whose, outcomes.WAITING if further else verdict)
    for view in further:
        held = f"{counted(len(view.waiting), 'file')} cannot load" if view.waiting else "nothing is changed"
        context.log.warning(
            f"Not done: the edits raise a further question, so {held} until plan {view.id} is decided. "
            f"It {metadata.plan_summary(view.plan, screen)}. See: {pipeline.settings.review.link(view.id)}"
        )
    if further:
        launchpad = launchpad_path(names, internals.repository_address(context.run))
        context.add_output_metadata(metadata.of_pending([view for view in further if view.waiting], screen, launchpad))
    elif any(receipt.detail == "loading" for receipt in receipts):
        context.log.info(f"Approved: {outcomes.in_words(receipts)}. The batch's next run shows what loads.")
    else:
        context.log.info(f"{verdict.capitalize()}: {outcomes.in_words(receipts) or f'plan {decided.plan_id}'}.")


def _plan_named(pipeline: Pipeline, review: Review) -> plans.PlanView | None:
    with suppress(PipelineError):
        return plans.plan_view(pipeline.ledger, pipeline.settings, review.plan)
    return None


def _record(pipeline: Pipeline, review: Review) -> decisions.Decided:
    by = review.by.strip() or "Dagster UI"
    if review.decision == "reject":
        return decisions.reject(pipeline, review.plan, review.reason, by, is_signed_in=False)
    if review.reason.strip():
        raise PipelineError("Only a rejection has a reason. Set `decision: reject`, or clear the reason to approve.")
    reading = parse_reading(
        header_row=None if review.header_row is None else str(review.header_row),
        leave_out=review.leave_out,
        separator=review.separator,
        encoding=review.encoding,
        sheet=review.sheet,
        null_words=review.null_words,
        keep_rows=review.keep_rows,
    )
    edits = parse_edits(
        plans.plan_view(pipeline.ledger, pipeline.settings, review.plan).plan,
        maps=review.map,
        news=review.new,
        skips=review.skip,
        types=review.types,
        transforms=review.transforms,
        answers=review.answers,
        reading=reading,
        table=review.table,
    )
    return decisions.approve(pipeline, review.plan, edits, by, is_signed_in=False)
