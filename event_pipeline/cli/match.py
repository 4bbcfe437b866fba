"""The `match` command."""

from pathlib import Path

import click

from event_pipeline.cli import output
from event_pipeline.cli.session import working

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("target_file", type=_FILE)
@click.argument("source_file", type=_FILE)
@output.json_option
def match(target_file: Path, source_file: Path, as_json: bool) -> None:
    """Match SOURCE_FILE's headers to TARGET_FILE's, as if TARGET_FILE had made a table. Nothing is recorded."""
    with working() as home:
        found = home.match(target_file, source_file)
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
