"""The `approve` and `reject` commands."""

from collections.abc import Callable
from typing import Any

import click

from event_pipeline.cli import output
from event_pipeline.cli.receipts import exit_code, report
from event_pipeline.cli.session import around_work, login_name, run_in_dagster, working
from event_pipeline.core.views.plans import plan_view
from event_pipeline.plans.edits import parse_edits
from event_pipeline.plans.readings import parse_reading
from event_pipeline.plans.summaries import summary


def _decider(_: click.Context, __: click.Parameter, name: str | None) -> str:
    if name is not None and not name.strip():
        raise click.BadParameter("the name is empty.")
    return name or login_name()


by_option = click.option("--by", metavar="NAME", callback=_decider, help="Who decides. By default, your login name.")


_EDITS = {
    ("--map", "maps"): ("HEADER=COLUMN", "Fill this existing column."),
    ("--new", "news"): ("HEADER[=NAME]", "Give the header a new column."),
    ("--skip", "skips"): ("HEADER", "Leave the header's values out."),
    ("--type", "types"): ("HEADER=TYPE", "Set its column's type, such as text."),
    ("--transform", "transforms"): ("'HEADER: KIND ...'", "Such as 'cost: divide 100'."),
    ("--answer", "answers"): ("ID=OPTION", "Answer a question."),
}
_READING = ("header_row", "leave_out", "separator", "encoding", "sheet", "null_words", "keep_rows")


def edit_options(command: Callable[..., None]) -> Callable[..., None]:
    for names, (metavar, text) in reversed(_EDITS.items()):
        command = click.option(*names, metavar=metavar, multiple=True, help=text)(command)
    return command


@click.command()
@click.argument("plan_id", metavar="PLAN")
@edit_options
@click.option("--table", metavar="NS.NAME", help="Send the files to this table instead.")
@click.option("--header-row", metavar="LINE", help="The header is on this line; 0 for none.")
@click.option("--leave-out", metavar="ROWS", multiple=True, help="No data: 12, 12-15, 12-, Total, 'Total*', Notes...")
@click.option("--separator", metavar="TEXT", help="What separates the fields, such as ';' or tab.")
@click.option("--encoding", metavar="NAME", help="Such as cp1250.")
@click.option("--sheet", metavar="NAME", help="Read this sheet of the workbook, and no other.")
@click.option("--null-word", "null_words", metavar="WORD", multiple=True, help="It stands for no value.")
@click.option("--keep-rows", is_flag=True, help="Rows that look like totals or headings are data.")
@by_option
@output.json_option
@click.pass_context
def approve(context: click.Context, /, plan_id: str, table: str | None, by: str, as_json: bool, **edits: Any) -> None:
    """Approve a plan and load the files that wait on it.

    What you do not edit is taken as suggested. Edits may be repeated. One that raises a further question leaves the
    files held on a new plan, and the exit code is then 3.
    """
    from event_pipeline.cli.forget import erase_forgotten_runs
    from event_pipeline.core import ingest
    from event_pipeline.core.approve import decisions

    reading = parse_reading(**{name: edits.pop(name) for name in _READING})
    with working() as pipeline, around_work(pipeline):
        view = plan_view(pipeline, plan_id)
        if view.plan.repair and view.status == "approved":
            decided = decisions.Decided(view.id, [], [], is_repair=True)  # it was cut short, so finish it
        else:
            parsed = parse_edits(view.plan, table=table, reading=reading, **edits)
            decided = decisions.approve(pipeline, view.id, parsed, by)
        receipts = ingest.carry_out(pipeline, decided, run_in_dagster)
        if decided.is_repair:
            erase_forgotten_runs(pipeline)
        outcome = plan_view(pipeline, decided.plan_id) if decided.is_repair else None
    if outcome and not as_json:
        waits = f"The edits raise more to decide: event-pipeline plan {outcome.id}"
        output.say(waits if outcome.status == "pending" else f"Applied plan {outcome.id}. It {summary(outcome.plan)}.")
    if receipts or as_json or not outcome:
        report(receipts, as_json)
    context.exit((3 if outcome.status == "pending" else 0) if outcome else exit_code(receipts))


@click.command()
@click.argument("plan_id", metavar="PLAN")
@click.option("--reason", required=True, help="Why. It goes on each file's receipt.")
@by_option
@output.json_option
def reject(plan_id: str, reason: str, by: str, as_json: bool) -> None:
    """Turn away the files that wait on a plan. To try one again, ingest it by name."""
    from event_pipeline.core import ingest
    from event_pipeline.core.approve import decisions

    with working() as pipeline:
        receipts = ingest.carry_out(pipeline, decisions.reject(pipeline, plan_id, reason, by), run_in_dagster)
    report(receipts, as_json)
