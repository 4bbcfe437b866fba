"""The mail server of `alerts.feedback`."""

from event_pipeline.integrations.alerts.settings import FeedbackSettings
from event_pipeline.smtp import MailServer


def server_of(feedback: FeedbackSettings) -> MailServer:
    return MailServer(feedback.smtp, "alerts.feedback", "alerts.feedback.partners")
