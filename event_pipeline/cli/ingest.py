"""The `ingest` command."""

from collections.abc import Sequence

import click

from event_pipeline import plugins
from event_pipeline.cli import output
from event_pipeline.cli.plan_page import show_proposal
from event_pipeline.cli.receipts import MAX_LISTED, exit_code, report, show_receipts
from event_pipeline.cli.session import around_work, ingest_in_dagster, login_name, working
from event_pipeline.core.views.plans import PlanView
from event_pipeline.core.views.receipts import Receipt
from event_pipeline.plans.plan import Plan
from event_pipeline.plans.summaries import counted, summary
from event_pipeline.settings import Settings


@click.command()
@click.argument("places", metavar="PATH_OR_URI...", nargs=-1, required=True)
@click.option("--partner", metavar="NAME", help="Who sent the files. By default, the first folder under the given one.")
@click.option("--table", metavar="NS.NAME", help="The table to fill. By default, the feed's or the best match.")
@click.option("--feed", metavar="NAME", help="The feed whose assets, table and format to use.")
@click.option("--include", metavar="PATTERN", multiple=True, help="Take only files that match, such as '*.csv'.")
@click.option("--exclude", metavar="PATTERN", multiple=True, help="Leave out files and folders that match.")
@click.option("--yes", is_flag=True, help="Approve DDL. It never guesses: an unsure header becomes a new column.")
@click.option("--dry-run", is_flag=True, help="Show what would become of each file, and record nothing.")
@output.json_option
@click.pass_context
def ingest(
    context: click.Context,
    places: tuple[str, ...],
    partner: str | None,
    table: str | None,
    feed: str | None,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Load files, folders, s3://, gdrive://, sharepoint:// or https:// through the same assets as the sensors.

    Exits with 0 if every file is loaded or a duplicate, 3 if some are held, and 1 if some failed.
    """
    from event_pipeline.core.intake import discovery

    if yes and dry_run:
        raise click.UsageError("--dry-run approves nothing, so it cannot go with --yes.")
    if not all(places):
        raise click.UsageError("A path is empty. Write . for the current folder.")
    with working(read_only=dry_run) as pipeline:
        pipeline.progress("Listing", 0, None)
        offers = discovery.offers_at(pipeline, places, partner, table, feed, include, exclude)
        if dry_run:
            from event_pipeline.core.dry_run import dry_run as try_out

            trials = try_out(pipeline, offers)
        else:
            with around_work(pipeline):
                approver = f"{login_name()} (--yes)" if yes else None
                receipts = ingest_in_dagster(pipeline, offers, approver)
    if dry_run:
        receipts = _report_trials(trials, pipeline.settings, as_json)
    else:
        report(receipts, as_json)
    context.exit(exit_code(receipts))


def _report_trials(trials: Sequence[tuple[Receipt, Plan | None]], settings: Settings, as_json: bool) -> list[Receipt]:
    # The plans are not stored, so no reason may send the reader to one.
    receipts = [
        receipt.replace(reason=f"its plan {summary(plan)}.") if plan and receipt.status == "held" else receipt
        for receipt, plan in trials
    ]
    if as_json:
        output.print_json(
            [
                receipt.model_dump(mode="json", exclude={"id", "batch"})
                | {"proposal": plan and _as_json(plan, receipt, settings)}
                for receipt, (_, plan) in zip(receipts, trials, strict=True)
            ]
        )
        return receipts
    show_receipts(receipts, is_dry_run=True)
    plans = list({receipt.plan: plan for receipt, plan in trials if plan}.values())
    for plan in plans[:MAX_LISTED]:
        output.heading(f"Proposed for {plan.partner} -> {plan.table}")
        show_proposal(plan, plugins.impacts(plan, settings))
    output.line()
    unshown = f" --json also has the other {counted(len(plans) - MAX_LISTED, 'plan')}." * (len(plans) > MAX_LISTED)
    output.say(f"This was a dry run: nothing was recorded or loaded.{unshown}")
    return receipts


def _as_json(plan: Plan, receipt: Receipt, settings: Settings) -> dict[str, object]:
    return PlanView(plan.id, plan, "proposed", receipt.arrived_at, [receipt], [], None, settings).as_json()
