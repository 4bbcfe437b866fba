"""`mode: snapshot`."""

from collections.abc import Collection, Hashable, Sequence

from event_pipeline.core.modes import whole_snapshots
from event_pipeline.core.modes.latest_wins import LatestWins
from event_pipeline.core.replans import asked
from event_pipeline.ledger import files
from event_pipeline.ledger.file_record import FileRecord, State


class Snapshot(LatestWins):
    """A delivery, with all its members, replaces everything that its partner sent before."""

    rivals_share = "partner"
    resending_takes_effect = True

    def contest(self, file: FileRecord) -> Hashable:
        return file.partner

    def supersedes(self, successor: FileRecord, copy: FileRecord) -> bool:
        return copy.partner == successor.partner

    def repeat_may_replace(self, original: FileRecord) -> bool:
        """A snapshot that repeats only some of the partner's files takes the rest out."""
        with self._ledger.read() as db:
            standing = files.find(db, table_name=self._table, partner=original.partner, state=State.LOADED, limit=2)
        return original.state is State.LOADED and len(standing) > 1

    def waiting_for_ddl(self, released: Sequence[FileRecord], with_ddl: Collection[int]) -> set[int]:
        """Members load together, so the DDL of any goes before them all."""
        arrivals = {file.arrival for file in released if file.id in with_ddl}
        return {file.id for file in released if file.arrival in arrivals}

    def ready_together(self, group: Sequence[FileRecord]) -> list[FileRecord]:
        with self._ledger.read() as db:
            return whole_snapshots.ready_together(db, group)

    def held_back(self, group: Sequence[FileRecord], set_aside: Sequence[FileRecord]) -> list[FileRecord]:
        replaced, kept, held = self.replaced(), {file.id for file in self._kept}, list[FileRecord]()
        in_order = kept | {file.id for file in set_aside if file.state is State.DUPLICATE}
        going = {old.id for old, _ in replaced}
        for arrival, latest in {new.arrival: new for _, new in replaced}.items():
            members = [file for file in group if file.arrival == arrival and file.id in in_order]
            rivals = self._rivals(latest)
            rows_after = sum(file.rows_loaded for file in rivals if file.id not in going)
            standing = [file for file in rivals if file.id not in kept]
            with self._ledger.read() as db:
                question = whole_snapshots.objection(db, members, set_aside, standing, rows_after)
            if question:
                held += [asked(file, question) for file in members]
                held += [file for file in set_aside if file.arrival == arrival and file.id not in in_order]
        return held
