"""Writes an enricher's values into the rows that lack them, by writing their data files again."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from event_pipeline.core import gate
from event_pipeline.core.commit.transaction import Transaction
from event_pipeline.core.enrich.rows import Enrichment
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.iceberg.table import LakeTable
from event_pipeline.ledger import files
from event_pipeline.ledger.commits import Effects, Outcome
from event_pipeline.ledger.file_record import State

_ROWS_AT_ONCE = 2048


def write_values(
    pipeline: Pipeline, enrichment: Enrichment, live: LakeTable, row_keys: NDArray[np.int64], file_ids: Collection[int]
) -> tuple[LakeTable, int]:
    """With the table's lock held, and `row_keys` sorted. Returns the table as it then is, and the rows written.

    Each row gets the result for the inputs that it has now, so one that has changed meanwhile gets no stale value.
    """
    table = pipeline.table_state(live.name)
    transaction, count, touched = Transaction(pipeline, gate.for_rows_only(table)), 0, set[int]()
    commit = transaction.commit
    try:
        base, writer = commit.base, commit.writer()
        for data_file in base.data_files(file_ids):
            if not any(_among(batch, row_keys).any() for batch in base.read(data_file, ["_row_key"])):
                continue
            pipeline.progress(f"Writing the values of {enrichment.name}", count, len(row_keys))
            for whole in base.read(data_file):
                for batch in (whole.slice(start, _ROWS_AT_ONCE) for start in range(0, len(whole), _ROWS_AT_ONCE)):
                    chosen = _among(batch, row_keys)
                    writer.write(_filled(enrichment, batch, chosen))
                    touched.update(batch["_file_id"].filter(chosen).unique().to_pylist())
                    count += int(chosen.sum())
            commit.rewrite(data_file, lambda batch: pa.repeat(False, len(batch)))
        commit.add(writer.close())
        if not count:
            return live, 0
        with pipeline.ledger.read() as db:
            loaded = files.among(db, "id", touched, state=State.LOADED)
        # An outcome with a state tells copies of the table that the file's rows were written.
        outcomes = tuple(Outcome(id=file.id, state=State.LOADED) for file in loaded)
        return transaction.land(Effects(version=table.version, outcomes=outcomes)), count
    finally:
        commit.abandon()  # it deletes nothing that may have landed


def _among(batch: pa.RecordBatch, row_keys: NDArray[np.int64]) -> NDArray[np.bool_]:
    own = batch["_row_key"].fill_null(-1).to_numpy()
    return row_keys[np.searchsorted(row_keys, own).clip(max=len(row_keys) - 1)] == own


def _filled(enrichment: Enrichment, batch: pa.RecordBatch, chosen: NDArray[np.bool_]) -> pa.RecordBatch:
    values = list(enrichment.cached(batch.filter(chosen)))
    # The new values follow the old ones, and each row takes its own.
    places = np.where(chosen, len(batch) + chosen.cumsum() - 1, np.arange(len(batch)))
    for name in enrichment.types:
        field = batch.schema.field(name)
        both = pa.concat_arrays([batch[name], pa.array([each[name] for each in values], field.type)])
        batch = batch.set_column(batch.schema.get_field_index(name), field, both.take(places))
    return batch
