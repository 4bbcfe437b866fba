"""The `publish` command."""

from dataclasses import asdict

import click

from event_pipeline.cli import output
from event_pipeline.cli.session import working
from event_pipeline.plans.summaries import counted


@click.command()
@click.argument("names", nargs=-1, metavar="[PUBLISHER]...")
@output.json_option
def publish(names: tuple[str, ...], as_json: bool) -> None:
    """Send the changes that are not yet in Kafka, for these publishers or else for all."""
    from event_pipeline.integrations.kafka import api

    with working() as home:
        done = api.publish(home, *names)
    if as_json:
        output.print_json([asdict(each) for each in done])
        return
    for each in done:
        output.say(f"{each.publisher}: sent {counted(each.messages, 'change')} of {each.table} to {each.topic}.")
