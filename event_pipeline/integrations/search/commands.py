"""The `search` command."""

from dataclasses import asdict

import click

from event_pipeline import plugins
from event_pipeline.cli import output
from event_pipeline.cli.session import working
from event_pipeline.integrations.search import api
from event_pipeline.integrations.search.settings import passages_table
from event_pipeline.plans.summaries import counted
from event_pipeline.settings import load_settings


@click.command()
@click.argument("text", required=False)
@click.option("--limit", type=int, default=5, show_default=True, help="How many passages to show.")
@click.option("--partner", help="Search only this partner's documents.")
@click.option("--rebuild", is_flag=True, help="Build the index afresh from the table.")
@click.option("--snowflake", is_flag=True, help="Print the SQL of a Cortex Search service. It connects to nothing.")
@output.json_option
def search(text: str | None, limit: int, partner: str | None, rebuild: bool, snowflake: bool, as_json: bool) -> None:
    """Find the passages of documents that are nearest in meaning to TEXT."""
    if (text is not None) + rebuild + snowflake != 1:
        raise click.UsageError("Give one of TEXT, --rebuild and --snowflake.")
    if snowflake:
        _print_service(as_json)
    elif text is None:
        _rebuild(as_json)
    else:
        with working() as home:
            found = api.search(home, text, limit=limit, partner=partner)
        _print_passages(found, partner, as_json)


def _print_passages(found: list[api.Passage], partner: str | None, as_json: bool) -> None:
    if as_json:
        output.print_json(list(map(asdict, found)))
        return
    if not found:
        whose = f' from "{partner}"' if partner else ""
        output.say(f"No document{whose} is loaded. `event-pipeline files` shows what became of each.")
    for number, passage in enumerate(found):
        if number:
            output.line()
        output.line(f"{passage.file}, page {passage.page}" if passage.page else passage.file, bold=True)
        output.say(", ".join(filter(None, (passage.partner, passage.section, f"score {passage.score:.2f}"))), dim=True)
        output.say(" ".join(passage.text.split()), "  ")


def _rebuild(as_json: bool) -> None:
    with working() as home:
        done = api.rebuild(home)
    if as_json:
        output.print_json(asdict(done))
    else:
        output.say(f"Indexed {counted(done.passages, 'row')} of {done.table}.")


def _print_service(as_json: bool) -> None:
    plugins.require("snowflake", "`search --snowflake`")
    from event_pipeline.integrations.snowflake.search_service import service_sql

    settings = load_settings()
    statement = service_sql(settings, passages_table(settings))
    if as_json:
        output.print_json([statement])
    else:
        for line in f"{statement};".split("\n"):
            output.line(line)
