"""The `forget` command."""

import click

from event_pipeline.cli import output
from event_pipeline.cli.plan_page import show_next_steps, show_plan
from event_pipeline.cli.session import working
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.forget.request import Forget
from event_pipeline.core.repair.proposals import propose_repair
from event_pipeline.core.repair.runner import apply_approved
from event_pipeline.core.views.plans import plan_view
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import tombstones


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
        from event_pipeline.core.repair.forget.erasers import rebuild_all

        with working() as pipeline:
            apply_approved(pipeline)
            rebuild_all(pipeline)
            erase_forgotten_runs(pipeline)
        output.print_json({"finished": True}) if as_json else output.say("Nothing is left to erase.")
        return
    with working() as pipeline:
        view = plan_view(pipeline, propose_repair(pipeline, "", Forget(partner=partner, trust_ledger=trust_ledger)))
    if as_json:
        output.print_json(view.as_json())
        return
    show_plan(view)
    show_next_steps(view)


def erase_forgotten_runs(pipeline: Pipeline) -> None:
    """Dagster is imported only if there is something to erase."""
    with pipeline.ledger.read() as db:
        if not tombstones.batches_to_erase(db):
            return
    from event_pipeline.defs.erasure import erase_runs

    if erase_runs(pipeline):
        raise PipelineError("A run to be erased is still going. When it ends, run `event-pipeline forget --finish`.")
