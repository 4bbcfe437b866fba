"""The `report` command."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from event_pipeline.cli import output
from event_pipeline.cli.receipts import short_path
from event_pipeline.cli.session import working

if TYPE_CHECKING:
    from event_pipeline.integrations.reports.sender import Outcome

_FAILED, _HELD = 1, 3


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--region", "regions", metavar="REGION", multiple=True, help="Only this one. By default, all.")
@output.json_option
@click.pass_context
def report(context: click.Context, names: tuple[str, ...], regions: tuple[str, ...], as_json: bool) -> None:
    """Send the reports to each recipient who lacks the current figures.

    Exits with 1 if a message fails, and 3 if a report is held back.
    """
    from event_pipeline.integrations.reports import api

    with working() as home:
        outcomes = api.report(home, *names, regions=regions)
    if as_json:
        output.print_json([asdict(outcome) for outcome in outcomes])
    else:
        _show(outcomes)
    context.exit(_FAILED if any(each.faults for each in outcomes) else _HELD * any(each.held for each in outcomes))


def _show(outcomes: Sequence["Outcome"]) -> None:
    for outcome in outcomes:
        output.say(f"{outcome.report}: {outcome.region}", bold=True)
        if outcome.held:
            output.say(outcome.held, f"  {'held':<11}", fg="yellow")
        for delivery in outcome.deliveries:
            output.line(f"  {delivery.status:<11}{delivery.recipient}")
            if delivery.status == "written":
                output.line(" " * 13 + short_path(delivery.detail), dim=True)
            elif delivery.detail:
                output.say(delivery.detail, " " * 13, fg="red")
        if outcome.note:
            output.say(outcome.note, "  ")
