"""Sends the alerts that a command's work gives rise to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.integrations.alerts.settings import alert_settings


@contextmanager
def alerted(pipeline: Pipeline, warn: Callable[[str], None]) -> Iterator[None]:
    from event_pipeline.integrations.alerts import queue

    with _harmless(warn):
        queue.start(pipeline.ledger, pipeline.settings)
    yield
    if alert_settings(pipeline.settings).channels:
        with _harmless(warn):
            from event_pipeline.integrations.alerts.delivery import send_due

            pipeline.progress("Sending alerts", 0, None)
            for warning in send_due(pipeline, alert_settings(pipeline.settings).wait_seconds).warnings():
                warn(f"{warning} See: event-pipeline alerts")


@contextmanager
def _harmless(warn: Callable[[str], None]) -> Iterator[None]:
    """The exit code is the load's alone."""
    try:
        yield
    except Exception as error:
        warn(f"Alerts stopped with {type(error).__name__}. Try: event-pipeline alerts --send")
