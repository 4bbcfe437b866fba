"""The `changes` and `consumers` commands."""

import sys
from contextlib import ExitStack, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import click

from event_pipeline.cli import output, results
from event_pipeline.cli.query import TABLE_ROWS, destination, output_format, write_rows
from event_pipeline.cli.session import working
from event_pipeline.plans.summaries import counted


@click.command()
@click.argument("table")
@click.option("--consumer", required=True, metavar="NAME", help="Each name has an offset of its own.")
@click.option("--commit", is_flag=True, help="Move the offset, once every change has been written out.")
@click.option("--append-only", is_flag=True, help="Only new rows: no updates and no deletes.")
@click.option("--reset", type=click.Choice(("start", "now")), help="Read every row again, or pass over all so far.")
@click.option(
    "--output", "-o", "path", type=click.Path(dir_okay=False, path_type=Path), help="A .csv, .json or .parquet."
)
@output.json_option
def changes(
    table: str,
    consumer: str,
    commit: bool,
    append_only: bool,
    reset: Literal["start", "now"] | None,
    path: Path | None,
    as_json: bool,
) -> None:
    """Show the rows inserted and deleted since the consumer's last --commit."""

    from event_pipeline.convert.compare.overlap import scratch_database

    form = output_format(None, path, as_json)
    with ExitStack() as stack:
        # The rows are printed while the home is open, since the offset may move only afterwards.
        stdout, home = sys.stdout, stack.enter_context(working())
        stack.enter_context(redirect_stdout(stdout))
        if reset:
            home.reset_consumer(table, consumer, reset)
            output.print_json([]) if as_json else output.say(f"{consumer} now reads {table} from {reset}.")
            return
        stream = stack.enter_context(home.changes(table, consumer, append_only=append_only, commit=commit))
        db = stack.enter_context(scratch_database()).execute("SET TimeZone = 'UTC'")
        db.from_arrow(stream.schema.empty_table()).create("changes")
        # An error that was raised under DuckDB's own reading would come back as a bug.
        for batch in stream.batches():
            db.from_arrow(batch).insert_into("changes")
        rows = db.sql("SELECT _action, _is_update, _row_id, * EXCLUDE (_action, _is_update, _row_id) FROM changes")
        if form == "table":
            # What is committed must have been shown.
            results.show_table(rows, max(len(rows), 1) if commit else TABLE_ROWS)
        else:
            with destination(path, is_whole_or_nothing=True) as target:
                count = write_rows(rows, form, target)
            if path and as_json:
                output.print_json({"file": str(path), "rows": count})
            elif path:
                output.say(f"Wrote {counted(count, 'change')} to {path}")


@click.command()
@output.json_option
def consumers(as_json: bool) -> None:
    """List the consumers of change streams, and whether each has changes to read."""
    with working() as home:
        found = home.consumers()
    if as_json:
        output.print_json([asdict(each) | {"read_at": each.read_at.isoformat()} for each in found])
    elif found:
        rows = [(each.table, each.name, output.when(each.read_at), each.status) for each in found]
        output.grid(("Table", "Consumer", "Last read", "Status"), rows)
    else:
        output.say("No consumer has committed yet.")
