"""Decides which row stands for each key of an upserted table."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.convert.compare.overlap import scratch_database
from event_pipeline.convert.lineage import LINES_PER_FILE


@dataclass(frozen=True)
class Contest:
    incoming: pa.Table  # file_id, line, row_key (null for a row that lost), repeated_on (a later line of its file)
    overwrites: pa.Table  # file_id, line, loser, was_stored: for a `watched` file's row that won, each file that lost
    beaten: pa.Table  # data_file, file_id and row_key of the stored rows that lost

    def of_file(self, file_id: int) -> pa.Table:
        return self.incoming.filter(pc.field("file_id") == file_id)


def key_schema(key_types: Iterable[pa.DataType], *numbers: str) -> pa.Schema:
    keys = [(f"k{place}", kind) for place, kind in enumerate(key_types)]
    return pa.schema([*keys, *((name, pa.int64()) for name in numbers)])


def contest(incoming: pa.Table, stored: pa.RecordBatchReader, width: int, watched: Collection[int]) -> Contest:
    """Both start with `width` key columns. The row of the highest rank wins, and takes over the stored row's key.

    `incoming` goes on with file_id, rank and line; `stored` with file_id, rank, row_key and data_file. A stored row
    of rank -1 is on its way out, and only lends its key.
    """
    keys = ", ".join(f"k{place}" for place in range(width))
    with scratch_database() as db:
        db.register("incoming", incoming).register("all_stored", stored)
        db.execute(f"CREATE TABLE stored AS FROM all_stored SEMI JOIN incoming USING ({keys})")
        db.execute(f"""
            CREATE TABLE judged AS
            SELECT *,
                row_number() OVER (PARTITION BY {keys} ORDER BY rank DESC, file_id DESC, line DESC, row_key) = 1 AS won,
                bool_or(line IS NULL) OVER (PARTITION BY {keys}) AS was_stored,
                min(row_key) OVER (PARTITION BY {keys}) AS inherited,
                nullif(max(line) OVER (PARTITION BY {keys}, file_id), line) AS repeated_on,
                file_id * {LINES_PER_FILE} + line AS own
            FROM (FROM incoming UNION ALL BY NAME FROM stored)
        """)
        # When a rebuild moves a line to another key, its own row key may be one that another row has inherited.
        distinct = "SELECT count(DISTINCT coalesce(inherited, own)) = count(*) FROM judged WHERE won"
        row_key = "coalesce(inherited, own)" if db.execute(distinct).fetchall()[0][0] else "own"
        return Contest(
            db.sql(f"""
                SELECT file_id, line, if(won, {row_key}, NULL) AS row_key, repeated_on
                FROM judged WHERE line IS NOT NULL ORDER BY file_id, line
            """).to_arrow_table(),
            db.sql(
                f"""
                SELECT DISTINCT winner.file_id, winner.line, other.file_id AS loser, winner.was_stored
                FROM judged winner JOIN judged other USING ({keys})
                WHERE winner.won AND winner.line IS NOT NULL AND NOT other.won AND other.rank >= 0
                    AND winner.file_id IN (SELECT unnest($watched))
            """,
                params={"watched": list(watched)},
            ).to_arrow_table(),
            db.sql(
                "SELECT data_file, file_id, row_key FROM judged WHERE line IS NULL AND rank >= 0 AND NOT won"
            ).to_arrow_table(),
        )
