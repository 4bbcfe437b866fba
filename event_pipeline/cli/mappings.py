"""The `mappings export` and `mappings import` commands."""

from pathlib import Path

import click

from event_pipeline.cli import output
from event_pipeline.cli.decisions import by_option
from event_pipeline.cli.plan_page import report_plan
from event_pipeline.cli.query import destination
from event_pipeline.cli.session import working


@click.group()
def mappings() -> None:
    """Keep reviewed mappings as YAML, and promote them from one home to another."""


@mappings.command()
@click.argument("table", required=False)
@click.option(
    "--output", "-o", "path", type=click.Path(dir_okay=False, readable=False, path_type=Path), help="Write here."
)
def export(table: str | None, path: Path | None) -> None:
    """Write the columns and mappings of one table, or of all."""
    with working() as home:
        text = home.export_mappings(table)
    with destination(path, is_whole_or_nothing=False) as stream:
        stream.write(text.encode())


@mappings.command("import")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@by_option
@output.json_option
@click.pass_context
def import_(context: click.Context, file: Path, by: str | None, as_json: bool) -> None:
    """Bring the tables in line with FILE.

    A table that needs DDL, has rows to rebuild or lists approvers gets a plan, and the exit code is then 3.
    """
    with working() as home:
        views = home.import_mappings(file, by=by)
    if as_json:
        unchanged = {"id": None, "status": "unchanged"}
        output.print_json([view.as_json() if view else {"table": name, **unchanged} for name, view in views.items()])
    for name, view in () if as_json else views.items():
        if view is None:
            output.say(f"{name} already agrees with the file.")
        elif view.status == "pending":
            report_plan(view)
        else:
            output.say(f"Applied plan {view.id} to {name}. It {view.summary}.")
    context.exit(3 if any(view and view.status == "pending" for view in views.values()) else 0)
