"""What an integration has stored in a home that is now opened without it. Nothing here knows how to erase that."""

from collections.abc import Collection, Iterator

import sqlalchemy as sa

from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.tables import QUOTING_TABLES
from event_pipeline.settings import Settings

# The core's and the fronts' entries of the state folder, by their names up to the first dot.
_OWN = {
    "archive",
    "archive-cache",
    "attempts",
    "catalog",
    "dagster",
    "downloads",
    "errors",
    "ledger",
    "locks",
    "spill",
    "warehouse",
}


def leftovers(settings: Settings, ledger: Ledger, claimed: Collection[str]) -> Iterator[str]:
    """Each by a name for a reader. `claimed` has the stores of the erasers that are there."""
    storage = f"{settings.storage.ledger} {settings.storage.catalog}"
    for path in sorted(settings.state.glob("[!.]*")):
        name = path.name.partition(".")[0]
        if name not in _OWN and name not in claimed and str(path.with_name(name)) not in storage:
            yield str(path)
    with ledger.read() as db:
        for table, content in QUOTING_TABLES.items():
            if table not in claimed and db.scalar(sa.select(1).select_from(sa.table(table)).limit(1)):
                yield f"{content} (see the ledger's table {table})"
