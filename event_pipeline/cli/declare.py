"""The `declare` command."""

import click

from event_pipeline.cli import output
from event_pipeline.cli.plan_page import report_plan
from event_pipeline.cli.session import working


@click.command()
@click.argument("table")
@output.json_option
def declare(table: str, as_json: bool) -> None:
    """Plan to give a table the fields, types and rules of its intent, prompts/tables/TABLE.md."""
    with working() as home:
        plan = home.declare(table)
    report_plan(plan, as_json)
