"""The sensor that sends alerts. It starts no run, so a fault here touches no load."""

import dagster as dg

from event_pipeline.defs.names import Names
from event_pipeline.defs.resources import opened
from event_pipeline.integrations.alerts.delivery import send_due
from event_pipeline.integrations.alerts.settings import alert_settings
from event_pipeline.plans.summaries import counted
from event_pipeline.settings import Settings

_TICK_SECONDS = 30  # Dagster allows a tick 60


def definitions(settings: Settings, names: Names) -> dg.Definitions:
    if not alert_settings(settings).channels:
        return dg.Definitions()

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

    return dg.Definitions(sensors=[send_alerts])
