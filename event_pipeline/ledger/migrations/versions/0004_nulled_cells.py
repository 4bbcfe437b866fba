"""Count the cells of each file, such as N/A among numbers, that were read as null."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("files", sa.Column("cells_nulled", sa.BigInteger(), nullable=False, server_default="0"))
