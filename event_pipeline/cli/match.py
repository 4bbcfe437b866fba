"""The `match` command."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from event_pipeline.cli import output
from event_pipeline.core.plan.file_match import compare_files, is_sample
from event_pipeline.matching.columns import Match
from event_pipeline.settings import load_settings


@click.command()
@click.argument("target")
@click.argument("source_file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--partner", metavar="NAME", help="Use this partner's format, and what was approved for it.")
@output.json_option
def match(target: str, source_file: Path, partner: str | None, as_json: bool) -> None:
    """Match SOURCE_FILE's headers to TARGET: a sample file, an intent's file, or the name of a table or an intent.

    Nothing is recorded but the answers of the language model, if the settings name one.
    """
    found = _matched(target, source_file, partner)
    if as_json:
        output.print_json(found.model_dump(mode="json"))
        return
    verdict = "belongs" if found.related else "does not belong"
    output.say(f"{source_file.name} {verdict} with {Path(target).name}.", bold=True)
    for column in found.columns:
        suggestion = f" -> {column.target}" if column.target else ""
        chance = f" ({column.confidence:.0%})" if column.target and column.decision != "new" else ""
        output.line()
        output.say(column.source + suggestion + chance, f"{column.decision}  ")
        output.say(" ".join(column.evidence), "     ", dim=True)
    absent = [f"The file has no header for: {', '.join(found.absent)}."] * bool(found.absent)
    for note in (*absent, *found.notes):
        output.line()
        output.say(note)


def _matched(target: str, source: Path, partner: str | None) -> Match:
    settings = load_settings()
    if is_sample(target) and not (settings.llm or partner):
        # As `Home.match` does. Importing `Home` would bring in the ledger, which is slow and of no use here.
        with redirect_stdout(sys.stderr):
            return compare_files(settings, Path(target), source)
    from event_pipeline.cli.session import working

    with working() as home:
        return home.match(target, source, partner=partner)
