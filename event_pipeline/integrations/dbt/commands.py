"""The `dbt` commands."""

from collections.abc import Sequence
from dataclasses import asdict

import click

from event_pipeline.cli import output
from event_pipeline.cli.failures import FAILED
from event_pipeline.cli.session import working
from event_pipeline.integrations.dbt import api
from event_pipeline.integrations.dbt import sources as dbt_sources
from event_pipeline.integrations.dbt.builds import Outcome
from event_pipeline.plans.summaries import counted

_COLOURS = {"failed": "red", "error": "red", "warned": "yellow", "skipped": "yellow", "waiting": "yellow"}


@click.group()
def dbt() -> None:
    """Work with the dbt project that the settings name."""


@dbt.command()
@click.option("--print", "prints", is_flag=True, help="Print it, and write nothing.")
def sources(prints: bool) -> None:
    """Write the project's sources file from the tables."""
    with working() as home:
        pipeline = home.pipeline_to_read
        text = (
            dbt_sources.sources_yaml(pipeline.ledger, pipeline.settings)
            if prints
            else f"Wrote {dbt_sources.write_sources(pipeline.ledger, pipeline.settings)}"
        )
    for each in text.splitlines():
        output.line(each)


@dbt.command()
@click.option("--partition", metavar="REGION", help="Build the regional models for this region alone.")
@click.option("--full-refresh", is_flag=True, help="Build incremental models from nothing.")
@output.json_option
def build(partition: str | None, full_refresh: bool, as_json: bool) -> None:
    """Build and test the models."""
    with working() as home:
        outcomes = api.build(home, partition=partition, full_refresh=full_refresh)
    _finish(outcomes, as_json)


@dbt.command()
@output.json_option
def freshness(as_json: bool) -> None:
    """Check how long ago each source was last loaded."""
    with working() as home:
        outcomes = api.freshness(home)
    _finish(outcomes, as_json)


def _finish(outcomes: Sequence[Outcome], as_json: bool) -> None:
    if as_json:
        output.print_json([asdict(each) for each in outcomes])
    else:
        for each in outcomes:
            note = "" if each.status == "built" else " ".join(each.message.split())
            note = counted(each.failing_rows, "failing row") if each.failing_rows else note
            output.say(each.name + f": {note}" * bool(note), f"{each.status:<9}", fg=_COLOURS.get(each.status))
        if not outcomes:
            output.say("dbt had nothing to do.")
    click.get_current_context().exit(FAILED if any(each.is_failure for each in outcomes) else 0)
