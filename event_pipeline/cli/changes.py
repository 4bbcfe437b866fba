"""The `changes` and `consumers` commands."""

import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

import click

from event_pipeline.cli import output, results
from event_pipeline.cli.query import TABLE_ROWS, destination, output_format, write_rows
from event_pipeline.cli.session import working
from event_pipeline.ledger import consumers as offsets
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
    table: str, consumer: str, commit: bool, append_only: bool, reset: str | None, path: Path | None, as_json: bool
) -> None:
    """Show the rows inserted and deleted since the consumer's last --commit."""

    from event_pipeline.convert.compare.overlap import scratch_database
    from event_pipeline.core.changes import streams

    form = output_format(None, path, as_json)
    with ExitStack() as stack:
        # The rows are printed while the home is open, since the offset may move only afterwards.
        stdout, pipeline = sys.stdout, stack.enter_context(working())
        stack.enter_context(redirect_stdout(stdout))
        if reset:
            streams.reset(pipeline, table, consumer, to_now=reset == "now")
            output.print_json([]) if as_json else output.say(f"{consumer} now reads {table} from {reset}.")
            return
        stream = stack.enter_context(streams.open_stream(pipeline, table, consumer, append_only))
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
        if commit:
            stream.commit()


@click.command()
@output.json_option
def consumers(as_json: bool) -> None:
    """List the consumers of change streams, and whether each has changes to read."""
    from event_pipeline.core.changes import streams

    def standing(offset: offsets.Offset) -> str:
        try:
            return "behind" if streams.has_changes(pipeline, offset.table, offset.name) else "current"
        except streams.StaleStream:
            return "stale"

    with working(read_only=True) as pipeline:
        with pipeline.ledger.read() as db:
            found = offsets.list_(db)
        rows = [(offset, standing(offset)) for offset in found]
    if as_json:
        shown = [{"table": o.table, "name": o.name, "read_at": o.read_at.isoformat(), "status": s} for o, s in rows]
        output.print_json(shown)
    elif rows:
        output.grid(
            ("Table", "Consumer", "Last read", "Status"),
            [(o.table, o.name, output.when(o.read_at), s) for o, s in rows],
        )
    else:
        output.say("No consumer has committed yet.")
