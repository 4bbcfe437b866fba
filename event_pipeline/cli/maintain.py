"""The `maintain` command."""

from dataclasses import asdict

import click

from event_pipeline.cli import output
from event_pipeline.cli.failures import FAILED
from event_pipeline.cli.session import working
from event_pipeline.plans.summaries import counted


@click.command()
@click.argument("table", required=False)
@output.json_option
@click.pass_context
def maintain(context: click.Context, table: str | None, as_json: bool) -> None:
    """Compact small files, merge manifests, expire snapshots and remove orphans. No row changes.

    With no TABLE, it does so for every table, and also tidies the home.
    """
    with working() as home:
        maintenance = home.maintain(table)
    results, cleared = maintenance.tables, maintenance.cleared
    if as_json:
        output.print_json({"tables": [asdict(done) for done in results], "cleared": cleared})
    else:
        for done in results:
            output.say(done.fault or str(done), bold=bool(done.fault))
            for note in done.notes:
                output.say(note, "  ")
        if not results:
            output.say("There are no tables yet.")
        if gone := [counted(count, what[:-1].replace("_", " ")) for what, count in cleared.items() if count]:
            output.say(f"Cleared {', '.join(gone)}.")
    context.exit(FAILED if any(done.fault for done in results) else 0)
