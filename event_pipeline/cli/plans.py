"""The `plans` and `plan` commands."""

import click

from event_pipeline.cli import output
from event_pipeline.cli.plan_page import report_plan, waiting_files
from event_pipeline.cli.session import working
from event_pipeline.plans.summaries import OUTDATED, counted

_MAX_LISTED = 50


@click.command()
@output.json_option
def plans(as_json: bool) -> None:
    """List the plans that wait for a decision, the longest wait first."""
    with working() as home:
        views = home.plans()
    if as_json:
        output.print_json([view.as_json() for view in views])
        return
    if not views:
        output.say("No plan waits for a decision.")
        return
    for view in views[:_MAX_LISTED]:
        output.say(view.subject, f"{view.id}  ", bold=True)
        indent = " " * (len(view.id) + 2)
        output.say(view.summary + OUTDATED * (view.status == "outdated"), indent)
        if view.waiting:
            output.line(indent + waiting_files(view.waiting))
    output.line()
    if len(views) > _MAX_LISTED:
        output.say(f"--json also lists the other {counted(len(views) - _MAX_LISTED, 'plan')}.")
    output.say(f"Review {'the first' if len(views) > 1 else 'it'} with: event-pipeline plan {views[0].id}")


@click.command()
@click.argument("plan_id", metavar="PLAN")
@output.json_option
def plan(plan_id: str, as_json: bool) -> None:
    """Show a plan: its mapping with sample values, questions, DDL and a preview.

    PLAN is its id, or the first four or more characters of it.

    A plan that `plans` lists as out of date is made again first. Its files load if they no longer need a decision.
    """
    with working() as home:
        found = home.plan(plan_id)
    if not (as_json or found.id.startswith(plan_id.strip().lower())):
        output.say(f"Plan {plan_id} was out of date, so its files have been planned again.")
    report_plan(found, as_json)
