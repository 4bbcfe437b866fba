"""Alembic's entry point. The ledger hands it an open transaction."""

from alembic import context

from event_pipeline.ledger.database import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
