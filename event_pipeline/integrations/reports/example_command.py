"""The `example` command: made-up files go through the real assets to e-mails, in a home of their own."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import click

from event_pipeline import plugins
from event_pipeline.api import Home, Receipt
from event_pipeline.cli import output
from event_pipeline.cli.demo import own_dagster_instance, program
from event_pipeline.cli.receipts import short_path
from event_pipeline.cli.session import working
from event_pipeline.errors import PipelineError, install_step
from event_pipeline.integrations.reports.example.generator import columns_meant
from event_pipeline.integrations.reports.example.home import LATER, make_home
from event_pipeline.plans.summaries import counted
from event_pipeline.settings import HOME_VARIABLE, Settings, load_settings

EXAMPLE_FOLDER = "event-pipeline-example"


@click.command()
def example() -> None:
    """Run the worked example: each region's files, an enricher, dbt models and tests, and an e-mail for each region.

    Each run makes a new home under ./event-pipeline-example/. Nothing is mailed.
    """
    plugins.require("dbt", "The example")
    if not (find_spec("dagster_dbt") and find_spec("dbt") and find_spec("dbt.adapters.duckdb")):
        raise PipelineError(f"The example needs the dbt extra. {install_step('dbt')}")
    from event_pipeline.integrations.reports.in_process import run_downstream
    from event_pipeline.integrations.reports.sender import report_settings

    make_home(home := _new_home())
    settings = load_settings(home)
    output.say(f"The settings list the regions {', '.join(settings.regions)}. Only their files load.")
    with own_dagster_instance():
        output.heading("1. Load each region's files, whatever their headers")
        load_files(settings)
        output.heading("2. Enrich")
        enrich(settings)
        output.heading("3. Build and test the dbt models, and write each region's report")
        with _session(settings) as (opened, said):
            said.extend(run_downstream(opened.pipeline))
    _show_results(settings, home / report_settings(settings).folder)


def load_files(settings: Settings) -> None:
    from event_pipeline.core.intake import discovery

    for feed in settings.feeds:
        with _session(settings) as (home, said):
            # One at a time, as they would arrive, and in the order of the list.
            offers = discovery.offers_at(home.pipeline, [str(settings.home / source.uri) for source in feed.sources])
            for offer in sorted(offers, key=lambda each: settings.regions.index(each.partner)):
                [receipt] = home.ingest(offer.listed.uri)
                while receipt.status == "held" and receipt.plan:
                    [receipt] = _approve(home, receipt.plan, said)
                if receipt.status != "loaded":
                    raise PipelineError(
                        f"The file of {offer.partner} in the feed {feed.name} did not load: {receipt.reason}"
                    )
                said.append(f"{receipt.partner} -> {receipt.table}: {', '.join(receipt.mapping)}")


def enrich(settings: Settings) -> None:
    with _session(settings) as (home, said):
        for asked in home.enrich():
            if asked.plan:
                _approve(home, asked.plan, said)
        said.extend(map(str, home.enrich()))


def _approve(home: Home, plan_id: str, said: list[str]) -> list[Receipt]:
    """As a reviewer would, who knows what the headers mean."""
    plan = home.plan(plan_id)
    meant = columns_meant([column.source for column in plan.columns])
    maps = {each.source: meant[each.source] for each in plan.columns if each.target != meant[each.source]}
    said.append(f"Plan {plan_id} {plan.summary}. The example approves it.")
    return home.approve(plan, map=maps, by=f"{home.user} (example)")


@contextmanager
def _session(settings: Settings) -> Iterator[tuple[Home, list[str]]]:
    """The lines that are added to the list are printed at the end."""
    said: list[str] = []
    with working(settings.home) as home:
        yield home, said
    for line in said:
        output.say(line, "  ", "    ")


def _new_home() -> Path:
    """An earlier one is never reused or emptied."""
    numbers = count(1)
    while True:
        with suppress(FileExistsError):
            (home := Path.cwd() / EXAMPLE_FOLDER / str(next(numbers))).mkdir(parents=True)
            return home


def _show_results(settings: Settings, folder: Path) -> None:
    pages, home = sorted(folder.rglob("*.html")), shlex.quote(short_path(str(settings.home)))
    output.heading("Look around")
    output.say(f"{counted(len(pages), 'e-mail')} are ready. Open one in a browser, or its .eml in a mail client:")
    for page in pages:
        output.line(f"  {short_path(str(page))}")
    output.say("Open the assets and runs in the Dagster UI:")
    output.line(f"  {'DAGSTER_HOME= ' * bool(os.environ.get('DAGSTER_HOME'))}{HOME_VARIABLE}={home} {program()} up")
    output.say("While that runs, drop in the next week's files, and new e-mails follow:")
    output.line(f"  cp -R {home}/{LATER}/. {home}/inbox")
