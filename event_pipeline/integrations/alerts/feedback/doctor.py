"""What `doctor` tries of the mail to partners."""

from collections.abc import Iterator

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.alerts.feedback import records
from event_pipeline.integrations.alerts.feedback.server import server_of
from event_pipeline.integrations.alerts.settings import alert_settings
from event_pipeline.ledger import erasure
from event_pipeline.settings.mail import parse_address
from event_pipeline.sources.listing import Finding


def findings(pipeline: Pipeline) -> Iterator[Finding]:
    if not (feedback := alert_settings(pipeline.settings).feedback):
        return
    with pipeline.ledger.read() as db:
        known = erasure.partners(db)
        latest = {partner: records.newest(db, 1, partner=partner) for partner in feedback.partners}
    for partner, mails in latest.items():
        faults = [
            f"{mail.error} See: event-pipeline feedback" for mail in mails if mail.error and mail.status != "cancelled"
        ]
        if partner in known:
            yield Finding(f"look at the last mail to {partner}", next(iter(faults), None))
        elif meant := [name for name in known if name.casefold() == partner.casefold()]:
            yield Finding(
                f"find the partner {partner}", f'Its files call it "{meant[0]}". Correct alerts.feedback.partners.'
            )
        else:
            yield Finding(f"read the address of {partner} (no file has come from a partner of that name)")
    problem = None
    try:
        server_of(feedback).check(parse_address(feedback.sender))
    except PipelineError as error:
        problem = str(error)
    yield Finding("sign in to the mail server for partners (nothing is sent)", problem)
