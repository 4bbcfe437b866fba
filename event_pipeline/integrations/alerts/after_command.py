"""Sends the alerts and the mails to partners that a command's work gives rise to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.integrations.alerts.settings import addressed_partners, alert_settings


@contextmanager
def alerted(pipeline: Pipeline, warn: Callable[[str], None]) -> Iterator[None]:
    from event_pipeline.integrations.alerts import queue
    from event_pipeline.integrations.alerts.feedback import backlog

    with _harmless(warn):
        queue.start(pipeline.ledger, pipeline.settings)
        backlog.set_aside(pipeline)
    yield
    if alert_settings(pipeline.settings).channels:
        with _harmless(warn):
            from event_pipeline.integrations.alerts.delivery import send_due

            pipeline.progress("Sending alerts", 0, None)
            for warning in send_due(pipeline, alert_settings(pipeline.settings).wait_seconds).warnings():
                warn(f"{warning} See: event-pipeline alerts")
    if addressed_partners(pipeline.settings) and alert_settings(pipeline.settings).wait_seconds:
        with _harmless(warn, "Mail to partners", "feedback"):
            from event_pipeline.integrations.alerts.feedback.delivery import send_feedback

            for warning in send_feedback(pipeline).warnings():
                warn(f"{warning} See: event-pipeline feedback")


@contextmanager
def _harmless(warn: Callable[[str], None], what: str = "Alerts", command: str = "alerts") -> Iterator[None]:
    """The exit code is the load's alone."""
    try:
        yield
    except Exception as error:
        warn(f"{what} stopped with {type(error).__name__}. Try: event-pipeline {command} --send")
