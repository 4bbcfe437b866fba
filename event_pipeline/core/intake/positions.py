"""How far a sensor has come with its source: a cursor, and the pages that go with it."""

from functools import partial

from event_pipeline.ledger import cursors
from event_pipeline.ledger.database import Ledger
from event_pipeline.sources.pages import Pages


class Position:
    def __init__(self, ledger: Ledger, key: str) -> None:
        self._ledger, self._key = ledger, key
        with ledger.read() as db:
            self.cursor = cursors.get(db, key)
            self.pages = Pages(cursors.page_names(db, key), partial(_page, ledger, key))

    def save(self, cursor: str | None) -> bool:
        """All or nothing. False if `forget` has cleared the position meanwhile, so that some pages are missing."""
        if cursor == self.cursor and not self.pages.has_changed:
            return True
        with self._ledger.write() as db:
            if cursors.get(db, self._key) != self.cursor:
                return False
            if cursor != self.cursor:
                cursors.move(db, self._key, cursor)
            for name, text in self.pages.changes():
                cursors.move(db, cursors.of_page(self._key, name), text)
        return True


def _page(ledger: Ledger, key: str, name: str) -> str | None:
    with ledger.read() as db:
        return cursors.get(db, cursors.of_page(key, name))
