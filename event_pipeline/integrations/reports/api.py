"""The reports, from your own Python code."""

from event_pipeline.api import Home
from event_pipeline.api.arguments import Texts, checked, texts
from event_pipeline.integrations.reports.sender import Outcome, check_names, report_settings, send_report

__all__ = ["Outcome", "report"]


@checked
def report(home: Home, *names: str, regions: Texts = ()) -> list[Outcome]:
    """Send these reports, or else all, to each recipient who lacks the current figures."""
    section, chosen = report_settings(home.settings), texts("regions", regions)
    check_names(section, names, chosen)
    return [
        send_report(home.pipeline, name, region)
        for name in names or section.send
        for region in chosen or section.regions
    ]
