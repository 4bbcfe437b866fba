"""Store the kind of each file's reason, which could only be told from its words."""

import re

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

# Each cause with the state and the words that stood for it.
_CAUSES = {
    "our_bug": ("failed", "event-pipeline met a bug of its own%"),
    "table_stopped": ("released", "it loads once its table can be written to.%"),
    "needed_copy_damaged": ("failed", "%), so nothing that needs it was done%"),
    "own_copy_damaged": ("failed", "%by no fault of the file%"),
    "being_forgotten": ("rejected", "its partner is being forgotten."),
    "forgotten": ("rejected", "it has been forgotten, and cannot be loaded again."),
}


def upgrade() -> None:
    op.add_column("files", sa.Column("cause", sa.Text(), nullable=True))
    op.add_column("files", sa.Column("awaited_content", sa.Text(), nullable=True))
    files = sa.table("files", *map(sa.column, ("id", "state", "reason", "cause", "awaited_content")))
    for cause, (state, words) in _CAUSES.items():
        op.execute(files.update().where(files.c.state == state, files.c.reason.like(words)).values(cause=cause))
    waiting = sa.select(files.c.id, files.c.reason).where(files.c.cause == "needed_copy_damaged")
    for file_id, reason in op.get_bind().execute(waiting).all():
        if named := re.search(r"([0-9a-f]{64})\), so nothing", reason):
            op.execute(files.update().where(files.c.id == file_id).values(awaited_content=named[1]))
