"""Count the rows of each file that a transform left out, and those that broke each rule. Total its amounts."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("files", sa.Column("rows_filtered", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("files", sa.Column("breaches", sa.Text(), nullable=True))
    op.add_column("files", sa.Column("totals", sa.Text(), nullable=True))
    op.create_index("ix_files_table_name_partner", "files", ["table_name", "partner"])
