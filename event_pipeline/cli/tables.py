"""The `tables` and `schema` commands."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from event_pipeline.cli import output
from event_pipeline.cli.session import working
from event_pipeline.core.commit.recovery import recover_idle
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.views.plans import plan_view
from event_pipeline.core.views.tables import current_avro, history, list_tables
from event_pipeline.errors import PipelineError
from event_pipeline.ledger.registry import Version
from event_pipeline.schema.ddl import describe_changes, diff_columns
from event_pipeline.schema.types import LINEAGE

Json = dict[str, Any]


@click.command()
@output.json_option
def tables(as_json: bool) -> None:
    """List the tables. --json adds each one's Iceberg metadata location."""
    with working(read_only=True) as pipeline:
        views = list_tables(pipeline)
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
    with working(read_only=True) as pipeline:
        recover_idle(pipeline)
        versions = history(pipeline, table)
        if wants_history:
            result, show = [_described(pipeline, version) for version in versions], _show_history
        elif diff:
            old, new = (_version(table, versions, each).schema.columns for each in diff)
            result = {"table": table, "from": diff[0], "to": diff[1], "diff": describe_changes(diff_columns(old, new))}
            show = _show_diff
        elif avro:
            result = current_avro(pipeline, table) if number is None else _version(table, versions, number).avro
            show = output.print_json
        else:
            version = versions[-1] if number is None else _version(table, versions, number)
            result, show = _columns(pipeline, table, version), _show_columns
    (output.print_json if as_json else show)(result)


def _version(table: str, versions: Sequence[Version], number: int) -> Version:
    for version in versions:
        if version.number == number:
            return version
    raise PipelineError(f"{table} has no version {number}. List them with: event-pipeline schema {table} --history")


def _columns(pipeline: Pipeline, table: str, version: Version) -> Json:
    headers = pipeline.table_state(table).headers
    columns = [
        {"name": column.name, "type": str(column.type), "doc": column.doc, "headers": headers.get(column.name, [])}
        for column in version.schema.columns
    ]
    return {"table": table, "version": version.number, "doc": version.schema.doc, "columns": columns}


def _described(pipeline: Pipeline, version: Version) -> Json:
    view = plan_view(pipeline, version.plan_id)
    approvers = (
        each.decided_by for each in view.decisions if each.verdict == "approved" and each.resolved_id == view.id
    )
    return {
        "version": version.number,
        "created_at": version.created_at.isoformat(),
        "plan": view.id,
        "partner": view.plan.partner,
        "approved_by": next(approvers, None),
        "diff": describe_changes(version.schema.changes),
    }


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
