"""The sensors that send alerts and mail to partners. They start no run, so a fault here touches no load."""

import dagster as dg

from event_pipeline.defs.names import Names
from event_pipeline.defs.resources import opened
from event_pipeline.integrations.alerts.delivery import send_due
from event_pipeline.integrations.alerts.settings import addressed_partners, alert_settings
from event_pipeline.plans.summaries import counted
from event_pipeline.settings import Settings

_TICK_SECONDS = 30  # Dagster allows a tick 60


def definitions(settings: Settings, names: Names) -> dg.Definitions:
    sensors = [_alerts_sensor(settings, names)] if alert_settings(settings).channels else []
    sensors += [_feedback_sensor(settings, names)] if addressed_partners(settings) else []
    return dg.Definitions(sensors=sensors)


def _alerts_sensor(settings: Settings, names: Names) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("send_alerts"),
        description="Finds waiting plans, loads, failures and late files in the ledger, and tells the channels.",
        minimum_interval_seconds=settings.sensors.interval_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def send_alerts() -> dg.SkipReason:
        with opened(settings) as pipeline:
            delivery = send_due(pipeline, _TICK_SECONDS)
        if delivery.faults:
            raise dg.Failure(" ".join(delivery.warnings()))
        return dg.SkipReason(f"Sent {counted(len(delivery.sent), 'message')}." if delivery.sent else "Nothing is due.")

    return send_alerts


def _feedback_sensor(settings: Settings, names: Names) -> dg.SensorDefinition:
    from event_pipeline.integrations.alerts.feedback.delivery import send_feedback

    @dg.sensor(
        name=names.of("send_feedback"),
        description="E-mails each partner that has an address the rows of theirs that were refused.",
        minimum_interval_seconds=settings.sensors.interval_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def mail_partners() -> dg.SkipReason:
        with opened(settings) as pipeline:
            done = send_feedback(pipeline, _TICK_SECONDS / 2)
        # A tick's text is kept by Dagster, so it names no partner and no address.
        if done.faults:
            raise dg.Failure(f"{counted(len(done.faults), 'mail')} to partners failed. See: event-pipeline feedback")
        return dg.SkipReason(f"Sent {counted(len(done.sent), 'mail')}." if done.sent else "Nothing is due.")

    return mail_partners
