"""The `snowflake` commands."""

from dataclasses import asdict

import click

from event_pipeline.cli import output
from event_pipeline.cli.failures import FAILED
from event_pipeline.cli.session import working
from event_pipeline.integrations.snowflake import api
from event_pipeline.integrations.snowflake.setup import setup_sql
from event_pipeline.settings import load_settings


@click.group()
def snowflake() -> None:
    """Set Snowflake up, and keep tables there in step."""


@snowflake.command()
@output.json_option
def setup(as_json: bool) -> None:
    """Print the SQL that an administrator runs once. It connects to nothing."""
    statements = setup_sql(load_settings())
    if as_json:
        output.print_json(statements)
        return
    output.line("-- Run as ACCOUNTADMIN, after filling in any <PLACEHOLDER>.")
    for statement in statements:
        output.line(f"{statement};")


@snowflake.command()
@click.argument("table", required=False)
@click.option("--afresh", is_flag=True, help="Send all of a copy's rows again, to undo edits made in Snowflake.")
@output.json_option
@click.pass_context
def sync(context: click.Context, table: str | None, afresh: bool, as_json: bool) -> None:
    """Bring TABLE, or every table under `snowflake.tables`, up to its latest commit."""
    with working() as home:
        report = api.sync(home, table, afresh=afresh)
    done, faults = report.synced, report.faults
    if as_json:
        failed = [{"table": name, "how": "failed", "error": fault} for name, fault in faults.items()]
        output.print_json([*map(asdict, done), *failed])
    else:
        for synced in done:
            output.say(str(synced))
        for name, fault in faults.items():
            output.say(f"{name}: {fault}", bold=True)
    context.exit(FAILED if faults else 0)
