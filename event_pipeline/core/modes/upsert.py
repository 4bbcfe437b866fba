"""`mode: upsert`."""

from event_pipeline.core.modes.base import WriteMode


class Upsert(WriteMode):
    """For each key, the row of the highest-ranking file stands. `write/keyed_rows.py` does the merging."""

    merges_by_key = True
    resending_takes_effect = True
