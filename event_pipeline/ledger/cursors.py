"""How far each source's changes have been recorded. Losing a cursor costs one full listing, and no more."""

import sqlalchemy as sa

from event_pipeline.ledger.tables import metadata

cursors = sa.Table(
    "cursors",
    metadata,
    sa.Column("source", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)
# Starts the keys of the notes in `moves.py`, which are no cursors and are never cleared.
OF_MOVES = "move: "


def get(db: sa.Connection, source: str) -> str | None:
    return db.scalar(sa.select(cursors.c.value).filter_by(source=source))


def move(db: sa.Connection, source: str, value: str | None) -> None:
    """None deletes it."""
    if value is None:
        db.execute(cursors.delete().filter_by(source=source))
    elif not db.execute(cursors.update().filter_by(source=source).values(value=value)).rowcount:
        db.execute(cursors.insert().values(source=source, value=value))


def of_page(source: str, name: str) -> str:
    """The key of a page, which holds a part of what is too large for the source's cursor."""
    return f"{source}/{name}"


def page_names(db: sa.Connection, source: str) -> list[str]:
    start = of_page(source, "")
    keys = db.scalars(sa.select(cursors.c.source).where(cursors.c.source.startswith(start)))
    return [key.removeprefix(start) for key in keys]


def clear(db: sa.Connection) -> None:
    """Cursors and their pages hold files' names."""
    db.execute(cursors.delete().where(~cursors.c.source.startswith(OF_MOVES)))
