"""The `alerts` command."""

from typing import Any, get_args

import click

from event_pipeline.cli import output
from event_pipeline.cli.session import working
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.alerts import delivery, sender
from event_pipeline.integrations.alerts.message import Message
from event_pipeline.integrations.alerts.outbox import Entry, Status, newest
from event_pipeline.integrations.alerts.settings import alert_settings
from event_pipeline.plans.summaries import counted

_SEND_SECONDS = 50
_NO_CHANNEL = "No channel is set. Add one under `alerts.channels` in event_pipeline.yaml."


@click.command()
@click.option("--send", is_flag=True, help="Look for new events, and send what is due.")
@click.option("--retry", is_flag=True, help="As --send, and try all that has failed again now.")
@click.option("--test", is_flag=True, help="Send a test message to every channel.")
@click.option("--status", type=click.Choice(get_args(Status)), help="List only these.")
@click.option("--limit", type=click.IntRange(1, 100_000, clamp=True), metavar="N", default=20, help="How many to list.")
@output.json_option
@click.pass_context
def alerts(
    context: click.Context, send: bool, retry: bool, test: bool, status: Status | None, limit: int, as_json: bool
) -> None:
    """List the outbox, newest first, or send from it. Exits with 1 if a send fails."""
    if test and (send or retry):
        raise click.UsageError("--test leaves the outbox alone, so it cannot go with --send or --retry.")
    if not (send or retry or test):
        _list(status, limit, as_json)
        return
    with working() as home:
        pipeline = home.pipeline
        if not alert_settings(home.settings).channels:
            raise PipelineError(_NO_CHANNEL)
        if retry:
            delivery.retry_now(pipeline.ledger, pipeline.settings)
        done = delivery.send_test(pipeline.settings) if test else delivery.send_due(pipeline, _SEND_SECONDS)
        with pipeline.ledger.read() as db:
            is_left = not test and bool(newest(db, 1, "waiting"))
    if as_json:
        output.print_json({"sent": done.sent, "failed": done.faults})
    else:
        output.say(f"Sent {counted(len(done.sent), 'message')}.")
        for name, fault in done.faults.items():
            output.say(f'The channel "{name}" failed: {fault}.', fg="red")
        if is_left:
            output.say("Some still wait. See them with: event-pipeline alerts --status waiting")
    context.exit(1 if done.faults else 0)


def _list(status: Status | None, limit: int, as_json: bool) -> None:
    with working() as home, home.pipeline_to_read.ledger.read() as db:
        entries, channels = newest(db, limit, status), alert_settings(home.settings).channels
    if as_json:
        output.print_json(list(map(_as_json, entries)))
        return
    for name, channel in channels.items():
        if not sender.is_usable(channel.url):
            output.say(f'The channel "{name}" cannot work: {sender.BAD_URL}.', fg="red")
    if not entries:
        output.say("There are no such alerts." if channels else _NO_CHANNEL)
    for entry in entries:
        output.say(Message.model_validate_json(entry.message).title, f"{entry.status:<10}")
        output.say(f"to {entry.channel}, queued {output.when(entry.created_at)}", " " * 10, dim=True)
        if entry.error:
            again = f" The next try is at {output.when(entry.due_at)}." * (entry.status == "waiting")
            output.say(f"Try {entry.attempts} failed: {entry.error}.{again}", " " * 10)


def _as_json(entry: Entry) -> dict[str, Any]:
    plain = {
        name: getattr(entry, name) for name in ("id", "event", "channel", "partner", "status", "attempts", "error")
    }
    return plain | {
        "message": Message.model_validate_json(entry.message).model_dump(mode="json"),
        "created_at": entry.created_at.isoformat(),
        "due_at": entry.due_at.isoformat() if entry.status == "waiting" else None,
        "sent_at": entry.sent_at.isoformat() if entry.sent_at else None,
    }
