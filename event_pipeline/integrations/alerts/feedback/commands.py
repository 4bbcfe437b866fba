"""The `feedback` command."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

import click

from event_pipeline.cli import output
from event_pipeline.cli.session import working
from event_pipeline.core.commit.recovery import recover_idle
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.alerts.feedback import records
from event_pipeline.integrations.alerts.feedback.delivery import send_feedback
from event_pipeline.integrations.alerts.feedback.records import Mail
from event_pipeline.integrations.alerts.feedback.trial import send_trial
from event_pipeline.integrations.alerts.settings import addressed_partners, alert_settings
from event_pipeline.plans.summaries import counted

_NO_ADDRESS = "No partner has an address. Add one under `alerts.feedback` in event_pipeline.yaml."
_INDENT = " " * 10


@click.command()
@click.option("--send", is_flag=True, help="Send all that partners are owed, and try what has failed again now.")
@click.option(
    "--test", "address", metavar="ADDRESS", help="Send a test mail there; with --partner, of their real rows."
)
@click.option("--partner", metavar="NAME", help="Only this partner's.")
@click.option("--full", is_flag=True, help="Show the text of each mail.")
@click.option("--limit", type=click.IntRange(1, 100_000, clamp=True), metavar="N", default=20, help="How many to list.")
@output.json_option
@click.pass_context
def feedback(
    context: click.Context, send: bool, address: str | None, partner: str | None, full: bool, limit: int, as_json: bool
) -> None:
    """List the mails that tell partners of their refused rows, newest first. Exits with 1 if a send fails."""
    if send and (address is not None or partner is not None):
        raise click.UsageError("--send is for every partner, so it cannot go with --test or --partner.")
    if send:
        context.exit(0 if _send(as_json) else 1)
    elif address is not None:
        _test(address, partner, as_json)
    else:
        _list(partner, full, limit, as_json)


def _send(as_json: bool) -> bool:
    with working() as home:
        if not addressed_partners(home.settings):
            raise PipelineError(_NO_ADDRESS)
        recover_idle(home.pipeline.ledger, home.pipeline.lake)
        with home.pipeline.ledger.write() as db:
            records.make_due(db)
        done = send_feedback(home.pipeline)
    if as_json:
        output.print_json({"sent": done.sent, "failed": done.faults})
    else:
        output.say(f"Sent {counted(len(done.sent), 'mail')}.")
        for warning in done.warnings():
            output.say(warning, fg="red")
    return not done.faults


def _test(address: str, partner: str | None, as_json: bool) -> None:
    with working() as home:
        if not (given := alert_settings(home.settings).feedback):
            raise PipelineError("No mail server is set. Add `alerts.feedback` to event_pipeline.yaml.")
        send_trial(home.pipeline_to_read, given, address, partner)
    if as_json:
        output.print_json({"sent": [address], "failed": {}})
    else:
        output.say(f"Sent a test mail to {address}.")


def _list(partner: str | None, full: bool, limit: int, as_json: bool) -> None:
    with working() as home, home.pipeline_to_read.ledger.read() as db:
        mails = records.newest(db, limit, **({} if partner is None else {"partner": partner}))
    if as_json:
        output.print_json(list(map(_as_json, mails)))
        return
    if not mails:
        output.say("There are no such mails." if addressed_partners(home.settings) else _NO_ADDRESS)
    for mail in mails:
        output.say(f"{mail.partner}: {mail.subject}", f"{mail.status:<10}")
        output.say(f"to {mail.recipients}, {output.when(mail.sent_at or mail.created_at)}", _INDENT, dim=True)
        if mail.error:
            again = f" The next try is at {output.when(mail.due_at)}." * (mail.status == "waiting")
            output.say(mail.error + again, _INDENT)
        for line in mail.text.splitlines() if full else ():
            output.say(line, f"{_INDENT}| ")


def _as_json(mail: Mail) -> dict[str, Any]:
    fields = asdict(mail) | ({} if mail.status == "waiting" else {"due_at": None})
    return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in fields.items()}
