"""Sends the alerts that a command's work gives rise to."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from event_pipeline.core.pipeline import Pipeline


@contextmanager
def alerted(pipeline: Pipeline) -> Iterator[None]:
    from event_pipeline.integrations.alerts import queue

    with _harmless():
        queue.start(pipeline)
    yield
    if pipeline.settings.alerts.channels:
        with _harmless():
            from event_pipeline.integrations.alerts.delivery import send_due

            pipeline.progress("Sending alerts", 0, None)
            for warning in send_due(pipeline, pipeline.settings.alerts.wait_seconds).warnings():
                click.echo(f"{warning} See: event-pipeline alerts", err=True)


@contextmanager
def _harmless() -> Iterator[None]:
    """The exit code is the load's alone."""
    try:
        yield
    except Exception as error:
        click.echo(f"Alerts stopped with {type(error).__name__}. Try: event-pipeline alerts --send", err=True)
