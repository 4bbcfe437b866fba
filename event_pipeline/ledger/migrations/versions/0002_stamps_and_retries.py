"""Keep local files' change times, and try again the files that our own bugs have failed."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "stamps",
        sa.Column("file_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("partner", sa.Text(), nullable=False),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("file_id", name=op.f("pk_stamps")),
    )
    files = sa.table("files", *map(sa.column, ("state", "reason", "retry_at", "arrived_at")))
    reason = sa.func.replace(files.c.reason, "it could not be processed", "event-pipeline met a bug of its own")
    op.execute(
        files.update()
        .where(files.c.state == "failed", files.c.reason.startswith("it could not be processed ("))
        .values(retry_at=files.c.arrived_at, reason=reason)
    )
