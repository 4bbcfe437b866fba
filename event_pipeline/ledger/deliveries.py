"""The sizes of a partner's latest deliveries to a table."""

import sqlalchemy as sa

from event_pipeline.ledger.file_record import FileSize, State, Totals
from event_pipeline.ledger.tables import files

_PAGE = 500
_LATEST = (
    sa.select(
        files.c.id,
        sa.func.coalesce(files.c.parent_id, files.c.id),
        files.c.origin,
        files.c.layout,
        files.c.rows_read - files.c.rows_filtered,
        files.c.totals,
    )
    .where(files.c.table_name == sa.bindparam("table"), files.c.partner == sa.bindparam("partner"))
    # As an expression, so that SQLite takes the index of table and partner.
    .where(files.c.state.concat("").in_([State.LOADED, State.REPLACED]))
    .order_by(files.c.id.desc())
    .limit(_PAGE)
)


def latest(db: sa.Connection, table: str, partner: str, count: int) -> dict[int, list[FileSize]]:
    """The files of each arrival, oldest first. Replaced files count, and those that were taken out do not."""
    found: dict[int, list[FileSize]] = {}
    query = _LATEST
    while True:
        page = db.execute(query, {"table": table, "partner": partner}).all()
        for _, arrival, origin, layout, rows, totals in page:
            if arrival not in found and len(found) == count:
                return dict(sorted(found.items()))
            size = FileSize(origin, layout, rows, Totals.model_validate_json(totals) if totals else None)
            found.setdefault(arrival, []).append(size)
        if len(page) < _PAGE:
            return dict(sorted(found.items()))
        query = _LATEST.where(files.c.id < page[-1].id)
