"""The `verify` command."""

import click

from event_pipeline.api import Report
from event_pipeline.cli import output
from event_pipeline.cli.failures import FAILED
from event_pipeline.cli.session import working
from event_pipeline.plans.summaries import counted

MAX_SHOWN = 50


@click.command()
@click.argument("table", required=False)
@click.option("--deep", is_flag=True, help="Also hash every archived file, and compare every stored value with it.")
@click.option("--repair", is_flag=True, help="Mend what can be mended with no loss.")
@click.option("--trust-ledger", is_flag=True, help="With --repair: remove from TABLE what the ledger does not know.")
@output.json_option
@click.pass_context
def verify(
    context: click.Context, table: str | None, deep: bool, repair: bool, trust_ledger: bool, as_json: bool
) -> None:
    """Check the ledger, the archive and the tables against each other. Exits with 1 if a fault remains."""
    with working() as home:
        report = home.verify(table, deep=deep, repair=repair, trust_ledger=trust_ledger)
    if as_json:
        lists = {"findings": report.findings, "mended": report.mended}
        shown = {name: [each.model_dump() for each in found] for name, found in lists.items()}
        output.print_json({"ok": not report.faults, "tables": report.tables, **shown})
    else:
        _show(report)
    context.exit(FAILED if report.faults else 0)


def _show(report: Report) -> None:
    for finding in report.mended[:MAX_SHOWN]:
        output.say(finding.cause, "mended  ", fg="green")
    for finding in report.findings[:MAX_SHOWN]:
        output.say(finding.cause, "fault   " if finding.is_fault else "note    ", bold=finding.is_fault)
        output.line(f"        {finding.next_step}")
    if max(len(report.mended), len(report.findings)) > MAX_SHOWN:
        output.say(f"Only the first {MAX_SHOWN} are shown. --json lists them all.")
    verdict = counted(len(report.faults), "fault") if report.faults else "no faults"
    output.say(f"Checked the ledger, the archive and {counted(len(report.tables), 'table')}: {verdict}.")
