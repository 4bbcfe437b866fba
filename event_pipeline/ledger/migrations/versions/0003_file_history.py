"""Record each file's decisions, earlier terms, omitted rows and a sample of its rows' hashes."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("files", sa.Column("earlier", sa.Text(), nullable=True))
    op.add_column("files", sa.Column("rows_omitted", sa.BigInteger(), nullable=False, server_default="0"))
    op.create_table(
        "file_decisions",
        sa.Column("file_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("decision_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("partner", sa.Text(), nullable=False),
        sa.Column("is_own", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("file_id", "decision_id", name=op.f("pk_file_decisions")),
    )
    op.execute(
        "INSERT INTO file_decisions (file_id, decision_id, partner, is_own) "
        "SELECT id, decision_id, partner, true FROM files WHERE decision_id IS NOT NULL"
    )
    op.create_table(
        "row_samples",
        sa.Column("file_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("partner", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("file_id", name=op.f("pk_row_samples")),
    )
