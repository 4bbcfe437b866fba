"""The `tables` and `schema` commands."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import click

from event_pipeline.cli import output
from event_pipeline.cli.session import working
from event_pipeline.schema.types import LINEAGE


@click.command()
@output.json_option
def tables(as_json: bool) -> None:
    """List the tables. --json adds each one's Iceberg metadata location."""
    with working() as home:
        views = home.tables()
    if as_json:
        fields = ("name", "version", "metadata_location", "snapshot_id", "rows")
        output.print_json([{field: getattr(view, field) for field in fields} for view in views])
    elif views:
        rows = [(view.name, str(view.version), str(len(view.columns)), f"{view.rows:,}") for view in views]
        output.grid(("Table", "Version", "Columns", "Rows"), rows, right=(1, 2, 3))
    else:
        output.say("There are no tables yet. Start one with: event-pipeline ingest FILE")


@click.command()
@click.argument("table")
@click.option("--version", "number", type=int, metavar="N", help="An earlier version, instead of the latest.")
@click.option("--avro", is_flag=True, help="Print the Avro schema.")
@click.option("--history", "wants_history", is_flag=True, help="List the versions, and who approved each.")
@click.option("--diff", type=(int, int), metavar="FROM TO", help="Compare two versions.")
@output.json_option
def schema(
    table: str, number: int | None, avro: bool, wants_history: bool, diff: tuple[int, int] | None, as_json: bool
) -> None:
    """Show a table's columns, and the headers that fill them."""
    if sum((avro or number is not None, wants_history, bool(diff))) > 1:
        raise click.UsageError("--history and --diff each go alone.")
    result: Any
    show: Callable[[Any], None]
    with working() as home:
        if wants_history:
            result = [asdict(each) | {"created_at": each.created_at.isoformat()} for each in home.history(table)]
            show = _show_history
        elif diff:
            result, show = {"table": table, "from": diff[0], "to": diff[1], "diff": home.diff(table, *diff)}, _show_diff
        elif avro:
            result, show = home.avro(table, number), output.print_json
        else:
            result, show = asdict(home.schema(table, number)), _show_columns
    (output.print_json if as_json else show)(result)


def _show_columns(result: Any) -> None:
    output.line(f"{result['table']}, version {result['version']}", bold=True)
    if result["doc"]:
        output.say(result["doc"])
    output.line()
    for column in result["columns"]:
        output.say(f"{column['name']}  {column['type']}", "", "    ", bold=True)
        if column["doc"]:
            output.say(column["doc"], "    ")
        if column["headers"]:
            output.say(", ".join(column["headers"]), "    headers: ", dim=True)
    output.line()
    output.say(f"Every row also has {', '.join(column.name for column in LINEAGE)}.")


def _show_history(result: Any) -> None:
    for version in result:
        when = version["created_at"][:16].replace("T", " ")
        output.line(f"Version {version['version']}, {when} UTC, plan {version['plan']}", bold=True)
        output.say(f"for {version['partner']}, approved by {version['approved_by']}", "  ")
        for change in version["diff"]:
            output.say(change, "  ", "    ")


def _show_diff(result: Any) -> None:
    for change in result["diff"] or ["The two versions have the same columns."]:
        output.say(change, "", "  ")
