"""A few hashes of each loaded file's rows, by which a later file that repeats them is found."""

from collections.abc import Mapping

import sqlalchemy as sa

from event_pipeline.ledger.database import in_groups
from event_pipeline.ledger.file_record import State
from event_pipeline.ledger.tables import files, metadata
from event_pipeline.plans.row_samples import RowSample

row_samples = sa.Table(
    "row_samples",
    metadata,
    sa.Column("file_id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("partner", sa.Text, nullable=False),  # so that it is forgotten with its file
    sa.Column("body", sa.Text, nullable=False),
)


def store(db: sa.Connection, samples: Mapping[int, RowSample]) -> None:
    for ids in in_groups(list(samples)):
        db.execute(row_samples.delete().where(row_samples.c.file_id.in_(ids)))
        owners = db.execute(sa.select(files.c.id, files.c.partner).where(files.c.id.in_(ids))).all()
        rows = [{"file_id": id_, "partner": partner, "body": samples[id_].model_dump_json()} for id_, partner in owners]
        if rows:
            db.execute(row_samples.insert(), rows)


def latest(db: sa.Connection, table: str, partner: str, limit: int) -> dict[int, RowSample]:
    """Of the partner's loaded files, oldest first. One that was loaded before samples were kept has an empty one."""
    query = sa.select(files.c.id, files.c.rows_loaded, row_samples.c.body)
    query = query.outerjoin(row_samples, row_samples.c.file_id == files.c.id)
    query = query.where(files.c.table_name == table, files.c.state == State.LOADED, files.c.partner == partner)
    found = db.execute(query.order_by(files.c.id.desc()).limit(limit)).all()
    return {
        file_id: RowSample.model_validate_json(body) if body else RowSample(rows=rows)
        for file_id, rows, body in reversed(found)
    }
