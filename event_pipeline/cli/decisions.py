"""The `approve` and `reject` commands."""

import click

from event_pipeline.cli import output
from event_pipeline.cli.receipts import exit_code, report
from event_pipeline.cli.session import login_name, run_in_dagster, working
from event_pipeline.planning.edits import parse_edits
from event_pipeline.workflow.views import plan_view


def _decider(_: click.Context, __: click.Parameter, name: str | None) -> str:
    if name is not None and not name.strip():
        raise click.BadParameter("the name is empty.")
    return name or login_name()


by_option = click.option("--by", metavar="NAME", callback=_decider, help="Who decides. By default, your login name.")


@click.command()
@click.argument("plan_id", metavar="PLAN")
@click.option("--map", "maps", metavar="HEADER=COLUMN", multiple=True, help="Fill this existing column.")
@click.option("--new", "news", metavar="HEADER[=NAME]", multiple=True, help="Give the header a new column.")
@click.option("--skip", "skips", metavar="HEADER", multiple=True, help="Leave the header's values out.")
@click.option("--type", "types", metavar="HEADER=TYPE", multiple=True, help="Set its column's type, such as text.")
@click.option(
    "--transform", "transforms", metavar="'HEADER: KIND ...'", multiple=True, help="Such as 'cost: divide 100'."
)
@click.option("--answer", "answers", metavar="ID=OPTION", multiple=True, help="Answer one of the plan's questions.")
@click.option("--table", metavar="NS.NAME", help="Send the files to this table instead.")
@by_option
@output.json_option
@click.pass_context
def approve(
    context: click.Context,
    plan_id: str,
    maps: tuple[str, ...],
    news: tuple[str, ...],
    skips: tuple[str, ...],
    types: tuple[str, ...],
    transforms: tuple[str, ...],
    answers: tuple[str, ...],
    table: str | None,
    by: str,
    as_json: bool,
) -> None:
    """Approve a plan and load the files that wait on it.

    What you do not edit is taken as suggested. Edits may be repeated. One that raises a further question leaves the
    files held on a new plan, and the exit code is then 3.
    """
    from event_pipeline.workflow import deciding, ingesting

    with working() as pipeline:
        view = plan_view(pipeline, plan_id)
        edits = parse_edits(
            view.plan,
            maps=maps,
            news=news,
            skips=skips,
            types=types,
            transforms=transforms,
            answers=answers,
            table=table,
        )
        receipts = ingesting.carry_out(pipeline, deciding.approve(pipeline, view.id, edits, by), run_in_dagster)
    report(receipts, as_json)
    context.exit(exit_code(receipts))


@click.command()
@click.argument("plan_id", metavar="PLAN")
@click.option("--reason", required=True, help="Why. It goes on each file's receipt.")
@by_option
@output.json_option
def reject(plan_id: str, reason: str, by: str, as_json: bool) -> None:
    """Turn away the files that wait on a plan. To try one again, ingest it by name."""
    from event_pipeline.workflow import deciding, ingesting

    with working() as pipeline:
        receipts = ingesting.carry_out(pipeline, deciding.reject(pipeline, plan_id, reason, by), run_in_dagster)
    report(receipts, as_json)
