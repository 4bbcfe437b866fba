"""The `intent enrich` command."""

import click

from event_pipeline.api import EnrichedIntent
from event_pipeline.cli import output
from event_pipeline.cli.session import working
from event_pipeline.matching.other_names import lines_of
from event_pipeline.plans.summaries import counted


@click.group()
def intent() -> None:
    """Work on a table's intent, prompts/tables/TABLE.md."""


@intent.command()
@click.argument("table")
@click.option("--dry-run", is_flag=True, help="Show the lines, and write nothing.")
@output.json_option
def enrich(table: str, dry_run: bool, as_json: bool) -> None:
    """Have the language model add "Also called" and "Not" lines to the fields of an intent.

    Only the intent is sent. Read the new lines, since a header under "Also called" loads without a review.
    """
    with working() as home:
        result = home.enrich_intent(table, dry_run=dry_run)
    if as_json:
        added = {field: names._asdict() for field, names in result.added.items()}
        output.print_json(vars(result) | {"path": str(result.path), "added": added, "llm": result.llm.model_dump()})
    elif result.added:
        _show(result)
    else:
        output.say(f"{result.llm.model} has no names to add to the intent of {result.table}.")


def _show(result: EnrichedIntent) -> None:
    count = counted(sum(len(listed) for names in result.added.values() for listed in names), "name")
    output.line(f"{'Added' if result.written else 'Would add'} {count} to {result.path}", bold=True)
    for field, names in result.added.items():
        output.line()
        output.line(field, bold=True)
        for line in lines_of(names):
            output.say(line, "  ", "    ")
    output.line()
    output.say(
        f'Read these names, which {result.llm.model} wrote. A header under "Also called" loads without a review '
        'as soon as the file is saved, so delete any that could mean something else, or move it to "Not".'
    )
    if not result.written:
        output.say("Nothing was written. To write these very lines:")
        output.line(f"  event-pipeline intent enrich {result.table}")
