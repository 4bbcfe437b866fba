"""The commands that undo or correct what is loaded. Each makes a plan, which `approve` applies."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from event_pipeline.cli import output
from event_pipeline.cli.decisions import edit_options
from event_pipeline.cli.plan_page import show_next_steps, show_plan
from event_pipeline.cli.receipts import exit_code, report
from event_pipeline.cli.session import run_in_dagster, working
from event_pipeline.core import ingest
from event_pipeline.core.approve.decisions import Decided
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair import columns
from event_pipeline.core.repair import remap as repair_remap
from event_pipeline.core.repair import rollback as repair_rollback
from event_pipeline.core.repair import unload as repair_unload
from event_pipeline.core.repair.proposals import propose_repair
from event_pipeline.core.views.plans import plan_view
from event_pipeline.core.views.tables import history
from event_pipeline.ledger.file_record import State
from event_pipeline.plans.edits import Edits, parse_edits

if TYPE_CHECKING:
    from event_pipeline.core.repair.work import Request


def show_repair(make: Callable[[Pipeline], "tuple[str, Request]"], as_json: bool) -> None:
    """`make` gives the table and the request."""
    with working() as pipeline:
        view = plan_view(pipeline, propose_repair(pipeline, *make(pipeline)))
    if as_json:
        output.print_json(view.as_json())
    else:
        show_plan(view)
        show_next_steps(view)


@click.command()
@click.argument("table")
@click.option("--partner", required=True, metavar="NAME", help="Whose mapping to change.")
@edit_options
@output.json_option
def remap(table: str, partner: str, as_json: bool, answers: tuple[str, ...], **edits: tuple[str, ...]) -> None:
    """Plan a change to a partner's stored mapping, and the repair of the rows it has loaded.

    Mapping a header that was skipped fills its history. --answer HEADER=mdy puts a wrong answer right.
    """

    def make(pipeline: Pipeline) -> "tuple[str, Request]":
        history(pipeline, table, last=1)
        current = repair_remap.current_mapping(pipeline.table_state(table), partner)
        parsed = parse_edits(current, answers=answers, table=None, reading=None, **edits)
        if parsed == Edits():
            raise click.UsageError("Say what to change, with --map, --new, --skip, --type, --transform or --answer.")
        return table, repair_remap.Remap(partner=partner, edits=parsed)

    show_repair(make, as_json)


@click.command()
@click.argument("table")
@click.option("--to", "version", type=int, required=True, metavar="VERSION", help="As `schema --history` lists it.")
@output.json_option
def rollback(table: str, version: int, as_json: bool) -> None:
    """Plan a return to how a table stood at the end of an earlier version.

    Files loaded since then wait for a fresh decision.
    """
    show_repair(lambda _: (table, repair_rollback.Rollback(version=version)), as_json)


@click.command()
@click.argument("table")
@click.argument("column")
@click.argument("new_name")
@output.json_option
def rename(table: str, column: str, new_name: str, as_json: bool) -> None:
    """Plan a new name for a column. The old one stays as an alias."""
    show_repair(lambda _: (table, columns.Rename(column=column, new_name=new_name)), as_json)


@click.command()
@click.argument("table")
@click.argument("column")
@click.option("--into", required=True, metavar="COLUMN", help="The column that stays.")
@output.json_option
def merge(table: str, column: str, into: str, as_json: bool) -> None:
    """Plan to move a column's values and headers into another column."""
    show_repair(lambda _: (table, columns.Merge(column=column, into=into)), as_json)


@click.command()
@click.argument("table")
@click.argument("column")
@output.json_option
def retire(table: str, column: str, as_json: bool) -> None:
    """Plan to drop a column and skip its headers. `remap` can bring their values back."""
    show_repair(lambda _: (table, columns.Retire(column=column)), as_json)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--table", metavar="NS.NAME", help="Where the file went to more than one.")
@output.json_option
def unload(files: tuple[str, ...], table: str | None, as_json: bool) -> None:
    """Plan to take files' rows out of a table. FILE is its path, the end of its path, or its receipt's id."""

    def make(pipeline: Pipeline) -> "tuple[str, Request]":
        found = [each for file in files for each in repair_unload.files_called(pipeline, file, State.LOADED, table)]
        if len(tables := sorted({each.table_name or "" for each in found})) > 1:
            raise click.UsageError(f"Those files are in {' and '.join(tables)}. Unload one table's at a time.")
        return tables[0], repair_unload.Unload(file_ids=tuple(sorted({each.id for each in found})))

    show_repair(make, as_json)


@click.command()
@click.argument("file")
@output.json_option
@click.pass_context
def restore(context: click.Context, file: str, as_json: bool) -> None:
    """Take an unloaded file in again, from the archive."""
    with working() as pipeline:
        found = repair_unload.restore(pipeline, file)
        again = Decided("", [each.id for each in found], list({each.batch for each in found}))
        receipts = ingest.carry_out(pipeline, again, run_in_dagster)
    report(receipts, as_json)
    context.exit(exit_code(receipts))
