"""Which layout a partner's headers are."""

from functools import cache

from event_pipeline.ledger import registry
from event_pipeline.ledger.database import Ledger
from event_pipeline.plans.mapping import layout_of
from event_pipeline.plans.state import StoredMapping


class Layouts:
    """For one pass of planning."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._unpivoting = cache(self._read_unpivoting)
        self.of = cache(self._find)

    def _find(self, partner: str, headers: tuple[str, ...]) -> str:
        """Other headers under an unpivot that the partner has make no new layout."""
        own = layout_of(headers)
        alike = [stored.layout for stored in self._unpivoting(partner) if stored.mapping.unpivots(headers)]
        return alike[0] if alike and own not in alike else own

    def _read_unpivoting(self, partner: str) -> list[StoredMapping]:
        with self._ledger.read() as db:
            return registry.unpivoting_mappings(db, partner)
