"""The `doctor` command."""

import logging

import click

from event_pipeline.cli import output
from event_pipeline.cli.failures import FAILED
from event_pipeline.cli.session import working
from event_pipeline.plans.summaries import counted


@click.command()
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, 3600, min_open=True),
    default=30,
    show_default=True,
    help="How long to wait for a service.",
)
@output.json_option
@click.pass_context
def doctor(context: click.Context, timeout: float, as_json: bool) -> None:
    """Try each configured connection and permission. It loads no file and sends no alert. Exits with 1 on a problem."""
    # The libraries' own complaints would repeat the findings, with nothing withheld.
    logging.disable()
    try:
        with working() as home:
            findings = home.doctor(timeout=timeout)
    finally:
        logging.disable(logging.NOTSET)
    problems = sum(bool(finding.problem) for finding in findings)
    if as_json:
        output.print_json({"ok": not problems, "findings": [finding._asdict() for finding in findings]})
    else:
        for tried, problem, note in findings:
            output.line(f"{'PROBLEM' if problem else 'note' if note else 'ok':9}{tried}", bold=bool(problem))
            for line in (problem or note or "").splitlines():
                output.say(line, " " * 9)
        output.line()
        output.say(
            f"Tried {counted(len(findings), 'thing')}: {counted(problems, 'problem') if problems else 'no problems'}."
        )
    context.exit(FAILED if problems else 0)
