"""The `match` command."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from event_pipeline.cli import output
from event_pipeline.core.plan.file_match import compare_files
from event_pipeline.settings import load_settings

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("target_file", type=_FILE)
@click.argument("source_file", type=_FILE)
@output.json_option
def match(target_file: Path, source_file: Path, as_json: bool) -> None:
    """Match SOURCE_FILE's headers to TARGET_FILE's, as if TARGET_FILE had made a table. Nothing is recorded."""
    # As `Home.match` does. Importing `Home` would bring in the ledger, which slows this command and is no use to it.
    with redirect_stdout(sys.stderr):
        found = compare_files(load_settings(), target_file, source_file)
    if as_json:
        output.print_json(found.model_dump(mode="json"))
        return
    verdict = "belongs" if found.related else "does not belong"
    output.say(f"{source_file.name} {verdict} with {target_file.name}.", bold=True)
    for column in found.columns:
        suggestion = f" -> {column.target} ({column.confidence:.0%})" if column.target else ""
        output.line()
        output.say(column.source + suggestion, f"{column.decision}  ")
        output.say(" ".join(column.evidence), "     ", dim=True)
    for note in found.notes:
        output.line()
        output.say(note)
