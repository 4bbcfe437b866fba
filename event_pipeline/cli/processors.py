"""The `processors` and `enrich` commands."""

import json
from typing import Any

import click

from event_pipeline.cli import output
from event_pipeline.errors import PipelineError
from event_pipeline.processors import registry
from event_pipeline.processors.base import Context, Reader
from event_pipeline.processors.properties import described_properties, shown_properties
from event_pipeline.settings import Settings, load_settings

_WAITING = 3


@click.command()
@output.json_option
def processors(as_json: bool) -> None:
    """List the processors that are built in, installed or named in the settings, with their properties."""
    settings = load_settings()
    used = [given.use or name for name, given in settings.processors.items()]
    found = [_described(settings, use) for use in dict.fromkeys([*registry.registered(), *used])]
    if as_json:
        output.print_json(found)
        return
    for each in found:
        if "error" in each:
            output.heading(each["use"])
            output.say(each["error"])
            continue
        output.heading(f"{each['use']} ({each['kind']}, version {each['version']})")
        output.say(each["description"])
        for one in each["properties"]:
            default = "required" if one["required"] else f"default {json.dumps(one['default'])}"
            output.say(f"{one['name']} ({one['type']}, {default}) {one['description']}", "  ", "      ")
        for one in each["attached"]:
            said = one.get("error") or json.dumps(one["properties"], ensure_ascii=False)
            output.say(f"Attached to {one['table'] or one['feed']} as {one['name']}: {said}", "  ", "      ")


def _described(settings: Settings, use: str) -> dict[str, Any]:
    """One that is broken does not hide the others."""
    try:
        kind = registry.find(use, settings.home)
    except PipelineError as error:
        return {"use": use, "error": str(error)}
    return {
        "use": use,
        "name": kind.name,
        "kind": "reader" if issubclass(kind, Reader) else "enricher",
        "version": kind.version,
        "description": kind.description,
        "properties": described_properties(kind),
        "attached": [
            _attached(settings, name) for name, each in settings.processors.items() if (each.use or name) == use
        ],
    }


def _attached(settings: Settings, name: str) -> dict[str, Any]:
    given = settings.processors[name]
    place = {"name": name, "table": given.table, "feed": given.feed}
    try:
        if given.feed:
            settings.feed(given.feed)
        return place | {"properties": shown_properties(registry.make(name, given, Context(settings)))}
    except PipelineError as error:
        return place | {"error": str(error)}


@click.command()
@click.argument("name", required=False)
@click.option("--retry", is_flag=True, help="Give the rows that failed another try.")
@output.json_option
def enrich(name: str | None, retry: bool, as_json: bool) -> None:
    """Fill the columns of one enricher, or of all, for the rows that are new or changed.

    Columns that the table lacks are proposed as a plan first. Approve it, and run this again.
    """
    from event_pipeline.cli.session import working

    with working() as home:
        done = home.enrich(name, retry=retry)
    if as_json:
        output.print_json([each.model_dump(mode="json") for each in done])
    else:
        for line in list(map(str, done)) or [
            "No enricher is attached to a table. `event-pipeline processors` lists them."
        ]:
            output.line(line)
    if any(each.status == "waiting" for each in done):
        raise click.exceptions.Exit(_WAITING)
