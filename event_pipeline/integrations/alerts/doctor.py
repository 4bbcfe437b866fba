"""What `doctor` tries of the channels."""

from collections.abc import Iterator

from event_pipeline.integrations.alerts.sender import BAD_URL, is_usable
from event_pipeline.integrations.alerts.settings import alert_settings
from event_pipeline.settings import Settings
from event_pipeline.sources.listing import Finding


def findings(settings: Settings) -> Iterator[Finding]:
    for name, channel in alert_settings(settings).channels.items():
        yield Finding(f"read the URL of {name} (nothing is sent)", None if is_usable(channel.url) else f"{BAD_URL}.")
