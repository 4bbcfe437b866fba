"""The details of stored alerts."""

import sqlalchemy as sa

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.forget.eraser import Eraser, Forgotten
from event_pipeline.integrations.alerts.message import Message
from event_pipeline.integrations.alerts.outbox import outbox


class AlertsEraser(Eraser):
    """An alert about another partner's plan, or about a check, may quote cells in its details."""

    stores = (outbox.name,)

    def erase(self, pipeline: Pipeline, forgotten: Forgotten) -> None:
        with pipeline.ledger.write() as db:
            for entry_id, text in db.execute(sa.select(outbox.c.id, outbox.c.message)).all():
                if (message := Message.model_validate_json(text)).details:
                    bare = message.replace(details=()).model_dump_json()
                    db.execute(outbox.update().filter_by(id=entry_id).values(message=bare))
