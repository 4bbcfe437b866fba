"""The language model's answers, kept so that one question is paid for once and always gets the same reply."""

import sqlalchemy as sa

from event_pipeline.ledger.database import Ledger, now
from event_pipeline.ledger.tables import llm_answers


class LlmAnswers:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def get(self, key: str) -> str | None:
        with self._ledger.read() as db:
            return db.scalar(sa.select(llm_answers.c.body).where(llm_answers.c.key == key))

    def keep(self, key: str, partner: str | None, body: str) -> str:
        """What is now stored: of two racing askers, the first wins."""
        try:
            with self._ledger.write() as db:
                db.execute(llm_answers.insert().values(key=key, partner=partner, body=body, created_at=now()))
        except sa.exc.IntegrityError:
            return self.get(key) or body
        return body
