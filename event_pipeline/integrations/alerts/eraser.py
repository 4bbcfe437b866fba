"""The details of stored alerts, and the mails to a partner."""

from collections.abc import Iterator

import sqlalchemy as sa

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.forget.eraser import Eraser, Forgotten
from event_pipeline.integrations.alerts.feedback import records
from event_pipeline.integrations.alerts.message import Message
from event_pipeline.integrations.alerts.outbox import outbox


class AlertsEraser(Eraser):
    """An alert about another partner's plan, or about a check, may quote cells in its details."""

    stores = (outbox.name,)

    def notes(self, pipeline: Pipeline, forgotten: Forgotten) -> Iterator[str]:
        with pipeline.ledger.read() as db:
            was_mailed = bool(records.newest(db, 1, partner=forgotten.partner, status="sent"))
        if was_mailed:
            yield "Out of reach: the refused rows that were mailed to the partner, and the mail server's copies."

    def erase(self, pipeline: Pipeline, forgotten: Forgotten) -> None:
        # The lock waits for a mail that is on its way, whose sender would record it afterwards.
        with pipeline.ledger.locks.hold(records.LOCK), pipeline.ledger.write() as db:
            records.erase(db, forgotten.partner)
        with pipeline.ledger.write() as db:
            for entry_id, text in db.execute(sa.select(outbox.c.id, outbox.c.message)).all():
                if (message := Message.model_validate_json(text)).details:
                    bare = message.replace(details=()).model_dump_json()
                    db.execute(outbox.update().filter_by(id=entry_id).values(message=bare))
