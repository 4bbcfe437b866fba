"""What is left of forgotten files: hashes that keep them out, and the batches whose runs are still to be erased."""

import hashlib
import json
from collections.abc import Collection, Iterable

import sqlalchemy as sa

from event_pipeline.ledger import plans, repairs
from event_pipeline.ledger.database import in_groups, now
from event_pipeline.ledger.tables import files, metadata

tombstones = sa.Table("tombstones", metadata, sa.Column("digest", sa.Text, primary_key=True))

runs_to_erase = sa.Table(
    "runs_to_erase",
    metadata,
    sa.Column("batch", sa.Text, primary_key=True),
    sa.Column("feed", sa.Text, nullable=False),
)


# In `runs_to_erase`, with a time in place of a feed: the runs of no batch that were made before then.
OTHER_RUNS = "*"


def of_listing(origin: str, fingerprint: str) -> str:
    """Knows an unchanged file without fetching it."""
    return _digest("listing", origin, fingerprint)


def of_bytes(content: str, partner: str = "") -> str:
    """With a partner, it keeps the bytes out under that name alone."""
    return _digest("bytes", content, partner)


def add(db: sa.Connection, digests: Collection[str]) -> None:
    if new := set(digests) - among(db, digests):
        db.execute(tombstones.insert(), [{"digest": digest} for digest in sorted(new)])


def among(db: sa.Connection, digests: Iterable[str]) -> set[str]:
    query = sa.select(tombstones.c.digest)
    groups = in_groups(list(digests))
    return {found for group in groups for found in db.scalars(query.where(tombstones.c.digest.in_(group)))}


def exist(db: sa.Connection) -> bool:
    return db.scalar(sa.select(tombstones.c.digest).limit(1)) is not None


def erasure_mark(db: sa.Connection) -> object:
    """It changes when an erasure begins, and again when it ends."""
    return db.scalar(sa.select(sa.func.count()).select_from(tombstones)), sorted(repairs.at(db, "approved"))


def barred(db: sa.Connection, contents: Collection[str], partner: str) -> set[str]:
    """The forgotten ones, apart from those that this partner had also sent."""
    by_digest = {of_bytes(content, scope): content for content in contents for scope in ("", partner)}
    own = sa.select(files.c.id).where(files.c.partner == partner).limit(1)
    return {
        content
        for content in {by_digest[digest] for digest in among(db, by_digest)}
        if db.scalar(own.where((files.c.content == content) | (files.c.raw_content == content))) is None
    }


def being_forgotten(db: sa.Connection) -> set[str]:
    """The partners whose erasure is approved and not finished."""
    approved = (plans.get(db, plan_id).plan.repair for plan_id in repairs.at(db, "approved"))
    return {repair.request["partner"] for repair in approved if repair and repair.kind == "forget"}


def batches_to_erase(db: sa.Connection) -> dict[str, str]:
    """Each with its feed."""
    return dict(db.execute(sa.select(runs_to_erase)).all())


def queue_runs(db: sa.Connection, feeds_by_batch: dict[str, str]) -> None:
    if new := feeds_by_batch.keys() - batches_to_erase(db).keys():
        db.execute(runs_to_erase.insert(), [{"batch": batch, "feed": feeds_by_batch[batch]} for batch in new])


def queue_other_runs(db: sa.Connection) -> None:
    mark_runs_erased(db, [OTHER_RUNS])
    queue_runs(db, {OTHER_RUNS: now().isoformat()})


def mark_runs_erased(db: sa.Connection, batches: Collection[str]) -> None:
    for group in in_groups(list(batches)):
        db.execute(runs_to_erase.delete().where(runs_to_erase.c.batch.in_(group)))


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
