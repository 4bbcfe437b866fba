"""`event-pipeline review`: the review page alone."""

import signal
import time
from contextlib import suppress

import click

from event_pipeline.api import Home
from event_pipeline.cli.session import warn


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), help="Instead of review.port in the settings.")
def review(port: int | None) -> None:
    """Run the review page until Ctrl-C, without Dagster or the sensors."""
    from event_pipeline.web.server import serving_page

    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving_page(Home(warn=warn), port=port) as page:
        click.echo(f"Review page {page.address}")
        click.echo("Press Ctrl-C to stop.")
        while True:
            time.sleep(1)
            page.require_running()
