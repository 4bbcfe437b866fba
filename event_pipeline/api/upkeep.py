"""The part of `Home` that enriches, maintains, checks and moves."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from event_pipeline.api.arguments import Place, check_positive
from event_pipeline.api.base import Base
from event_pipeline.errors import UsageError

if TYPE_CHECKING:
    from event_pipeline.core.enrich.runner import Enriched
    from event_pipeline.ops.maintain.tables import Maintained
    from event_pipeline.ops.move.result import GivenUp, Moved
    from event_pipeline.ops.verify.runner import Report
    from event_pipeline.sources.listing import Finding


@dataclass(frozen=True)
class Maintenance:
    tables: list[Maintained]
    cleared: dict[str, int]  # partition_keys, partial_files and lock_files; empty if a table was named


class Upkeep(Base):
    def enrich(self, name: str | None = None, *, retry: bool = False) -> list[Enriched]:
        """Fill the columns of one enricher, or of all. Columns that a table lacks are proposed as a plan first."""
        from event_pipeline.core.enrich.runner import enrich

        return enrich(self.pipeline, name, retry=retry, ask_again=name is not None)

    def maintain(self, table: str | None = None) -> Maintenance:
        """Compact, expire snapshots and remove orphans. With no table, do so for all, and also tidy the home."""
        from event_pipeline.ledger.database import now
        from event_pipeline.ops.maintain.home import clear_lock_files, clear_partial_files
        from event_pipeline.ops.maintain.tables import maintain

        pipeline = self.pipeline_to_read
        done = maintain(pipeline, table)
        if table:
            return Maintenance(done, {})
        cleared = {
            "partition_keys": self._runner.retire_partitions(pipeline),
            "partial_files": clear_partial_files(pipeline.ledger, pipeline.settings, now()),
            "lock_files": clear_lock_files(pipeline.settings, now()),
        }
        return Maintenance(done, cleared)

    def verify(
        self, table: str | None = None, *, deep: bool = False, repair: bool = False, trust_ledger: bool = False
    ) -> Report:
        """Check the ledger, the archive and the tables against each other. `repair` mends what it can with no loss."""
        from event_pipeline.ops.verify import runner

        if trust_ledger and not (repair and table):
            raise UsageError("--trust-ledger needs --repair and a TABLE.")
        self._require_home()
        if repair:
            return runner.repair(self.pipeline, table, deep, trust_ledger, self._runner.run_batch)
        return runner.verify(self.pipeline_to_read, table, deep)

    def move(self, new_home: Place) -> Moved:
        """Copy the ledger, archive and tables to the storage that the new home's settings name, and check the copy.

        Call it again to resume. Given this home's own folder, it mends the paths that renaming the folder has broken.
        """
        from event_pipeline.ops.move.runner import move

        self._require_home()
        return move(self.settings, Path(new_home).expanduser().resolve(), self._progress, self._warn)

    def undo_move(self) -> GivenUp:
        """Put a home that was moved back to work. The other then refuses work, unless there is an `obstacle`."""
        from event_pipeline.ops.move.undoing import undo

        return undo(self.pipeline_to_read)

    def doctor(self, *, timeout: float = 30) -> list[Finding]:
        """Try each configured connection and permission, waiting up to `timeout` seconds for a service."""
        from event_pipeline.ops.doctor.runner import examine

        check_positive("timeout", timeout)
        self._require_folder()
        return examine(self.settings, timeout, self._warn)
