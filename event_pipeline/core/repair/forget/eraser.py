"""What an integration gives to `forget`."""

from collections.abc import Iterable
from dataclasses import dataclass

from event_pipeline.core.pipeline import Pipeline


@dataclass(frozen=True)
class Forgotten:
    partner: str
    tables: frozenset[str]  # that may have held its rows, with their quarantines


class Eraser:
    """It goes by what is stored, and not by the settings, which may no longer name its integration."""

    # What it looks after: entries of the state folder, by their names up to the first dot, and tables of the ledger.
    stores: tuple[str, ...] = ()

    def notes(self, pipeline: Pipeline, forgotten: Forgotten) -> Iterable[str]:
        """For the plan: what is rebuilt, what is lost and what is out of reach."""
        return ()

    def erase(self, pipeline: Pipeline, forgotten: Forgotten) -> None:
        """The rows have left the tables, and the ledger still has the partner. It must be safe to run again."""

    def rebuild(self, pipeline: Pipeline) -> None:
        """Make again what `erase` has marked. If this fails or is cut short, the integration's next run does it."""
