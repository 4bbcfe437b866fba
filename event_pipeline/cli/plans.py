"""The `plans` and `plan` commands."""

import click

from event_pipeline.cli import output
from event_pipeline.cli.plan_page import show_next_steps, show_plan, waiting_files
from event_pipeline.cli.session import working
from event_pipeline.core.views.plans import pending_plans, plan_view
from event_pipeline.plans.summaries import counted, subject, summary

_MAX_LISTED = 50


@click.command()
@output.json_option
def plans(as_json: bool) -> None:
    """List the plans that wait for a decision, the longest wait first."""
    with working(read_only=True) as pipeline:
        views = pending_plans(pipeline)
    if as_json:
        output.print_json([view.as_json() for view in views])
        return
    if not views:
        output.say("No plan waits for a decision.")
        return
    for view in views[:_MAX_LISTED]:
        output.say(subject(view.plan), f"{view.id}  ", bold=True)
        indent = " " * (len(view.id) + 2)
        output.say(summary(view.plan), indent)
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
    """
    with working(read_only=True) as pipeline:
        view = plan_view(pipeline, plan_id)
    if as_json:
        output.print_json(view.as_json())
        return
    show_plan(view)
    show_next_steps(view)
