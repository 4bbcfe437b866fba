"""Let sensors and a partner's page find their files without going through all the others."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_index("ix_files_partner", "files", ["partner"])
    op.create_index("ix_files_table_name_feed_state", "files", ["table_name", "feed", "state"])
    for name, columns, condition in (
        ("ix_files_breaching", ["table_name", "state", "partner"], sa.text("breaches IS NOT NULL")),
        ("ix_files_quarantining", ["state"], sa.text("rows_quarantined > 0")),
    ):
        op.create_index(name, "files", columns, sqlite_where=condition, postgresql_where=condition)
