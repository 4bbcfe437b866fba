"""Finishes a commit that has landed in its table, whether this process made it or one that died."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from event_pipeline.iceberg.catalog import Lake
from event_pipeline.iceberg.errors import CommitConflict, OutOfStep
from event_pipeline.ledger import commits
from event_pipeline.ledger.commits import Prepared
from event_pipeline.ledger.database import Ledger
from event_pipeline.schema.names import quarantine_table

if TYPE_CHECKING:
    from event_pipeline.iceberg.table import LakeTable

MAX_CONFLICTS = 5


@contextmanager
def writing(ledger: Ledger, lake: Lake, table: str) -> Iterator[None]:
    """Be the table's only writer, with the ledger in step with it."""
    with ledger.locks.hold(f"table {table}"):
        recover(ledger, lake, table)
        yield


def recover_idle(ledger: Ledger, lake: Lake) -> None:
    """Bring the ledger up to date for each table whose writer died."""
    with ledger.read() as db:
        in_doubt = commits.tables_in_doubt(db)
    for table in in_doubt:
        with ledger.locks.attempt(f"table {table}") as is_idle:
            if is_idle:
                # That stops the table's own writers, and nobody else.
                with suppress(OutOfStep):
                    catch_up(ledger, lake, table)


def recover(ledger: Ledger, lake: Lake, table: str) -> None:
    """Raises OutOfStep unless the table and its quarantine can be written to."""
    if live := catch_up(ledger, lake, table):
        for each in filter(None, (live, lake.open(quarantine_table(table)))):
            _check(ledger, each)


def catch_up(ledger: Ledger, lake: Lake, table: str) -> "LakeTable | None":
    """Finish or give up the table's last commit."""
    live = lake.open(table)
    marker = live.marker if live else None
    with ledger.read() as db:
        landed, expected = commits.unfinished(db, table, marker), commits.last_marker(db, table)
        is_in_doubt = table in commits.tables_in_doubt(db)
    if live and landed:
        finish(ledger, lake, landed, live.snapshot_id)
    elif marker != expected or (live and not marker):
        if live and live.is_rolled_back:
            _check(ledger, live)
        cause = "is missing from the catalog" if not live else "is not as this ledger last left it"
        raise OutOfStep(
            f"{table} {cause}, so nothing was written. If one of them was restored from a backup, run "
            f"`event-pipeline verify {table}`. If the table belongs to something else, load into another name."
        )
    if is_in_doubt:
        with ledger.write() as db:
            commits.abandon(db, table)
    return live


def finish(ledger: Ledger, lake: Lake, commit: Prepared, snapshot_id: int | None) -> None:
    try:
        _commit_quarantine(lake, commit)
    except CommitConflict:  # an earlier try has landed late
        _commit_quarantine(lake, commit)
    with ledger.write() as db:
        commits.finish(db, commit, snapshot_id)


def _check(ledger: Ledger, live: "LakeTable") -> None:
    # It brings the readers with it, which commands that only look have no need of.
    from event_pipeline.core.commit.other_engines import check_in_step

    check_in_step(ledger, live)


def _commit_quarantine(lake: Lake, commit: Prepared) -> None:
    from event_pipeline.core.commit.quarantine import begin_quarantine

    effects = commit.effects
    if not effects.quarantine_paths and not effects.quarantine_removes:
        return
    existing = lake.open(quarantine_table(commit.table))
    if existing.marker == commit.marker if existing else not effects.quarantine_paths:
        return
    change = begin_quarantine(lake, commit.table)
    change.remove_files(effects.quarantine_removes)
    change.add_paths(effects.quarantine_paths)
    change.commit(commit.marker)
