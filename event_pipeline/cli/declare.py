"""The `declare` command."""

from dataclasses import asdict

import click

from event_pipeline.api import Draft, Plan
from event_pipeline.cli import output
from event_pipeline.cli.plan_page import report_plan
from event_pipeline.cli.session import working
from event_pipeline.plans.summaries import counted

_CONTRACT_ENDINGS = (".yaml", ".yml", ".odcs.json")


@click.command()
@click.argument("table", required=False)
@click.option("--draft", is_flag=True, help="Write a first intent, from the table or from FILE, and plan nothing.")
@click.option("--from", "file", metavar="FILE", help="A sample file to draft from, or a data contract (.odcs.yaml).")
@click.option("--part", metavar="NAME", help="The sample's sheet or member, or the contract's schema.")
@click.option("--overwrite", is_flag=True, help="Let a contract replace an intent that differs from it.")
@output.json_option
def declare(table: str | None, draft: bool, file: str | None, part: str | None, overwrite: bool, as_json: bool) -> None:
    """Plan to give a table the fields, types and rules of its intent, prompts/tables/TABLE.md."""
    sample, contract = (None, file) if file and file.lower().endswith(_CONTRACT_ENDINGS) else (file, None)
    is_draft = draft or sample is not None
    if is_draft and overwrite:
        raise click.UsageError("A draft never replaces an intent, so it takes no --overwrite.")
    result: Draft | Plan
    with working() as home:
        if is_draft:
            result = home.draft_intent(table, sample=sample, contract=contract, part=part)
        else:
            result = home.declare(table, contract=contract, part=part, overwrite=overwrite)
    if isinstance(result, Plan):
        if contract and not as_json:
            output.line(f"The contract's intent is in prompts/tables/{result.table}.md.")
            output.line()
        report_plan(result, as_json)
    elif as_json:
        output.print_json(asdict(result) | {"path": str(result.path)})
    else:
        _show_draft(result)


def _show_draft(draft: Draft) -> None:
    output.line(f"Drafted {counted(len(draft.fields), 'field')} in {draft.path}", bold=True)
    for note in draft.notes:
        output.say(note, "  - ")
    output.line()
    output.say(
        "Nothing is planned yet. Edit the file: remove the fields that you do not want, say what the others mean, "
        "check their types, and add rules (Required, Values, Range, Pattern, Unique). Then:"
    )
    output.line(f"  event-pipeline declare {draft.table}")
