"""The `forget` command."""

import click

from event_pipeline.cli import output
from event_pipeline.cli.plan_page import report_plan
from event_pipeline.cli.session import working


@click.command()
@click.option("--partner", metavar="NAME", help="Whom to erase.")
@click.option("--finish", is_flag=True, help="Complete what is approved and was cut short, Dagster's runs included.")
@click.option("--trust-ledger", is_flag=True, help="Also delete archived files and commits that the ledger lacks.")
@output.json_option
def forget(partner: str | None, finish: bool, trust_ledger: bool, as_json: bool) -> None:
    """Plan to erase a partner from the tables, their history and all copies here. This cannot be undone."""
    if (partner is not None) == finish:
        raise click.UsageError("Give either --partner NAME or --finish.")
    if trust_ledger and finish:
        raise click.UsageError("--trust-ledger needs --partner NAME.")
    if partner is None:
        with working() as home:
            home.finish_forgetting()
        output.print_json({"finished": True}) if as_json else output.say("Nothing is left to erase.")
        return
    with working() as home:
        plan = home.forget(partner, trust_ledger=trust_ledger)
    report_plan(plan, as_json)
