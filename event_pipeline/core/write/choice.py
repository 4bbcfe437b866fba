"""Begins a write with the stager that its table calls for."""

from event_pipeline import plugins
from event_pipeline.core.gate import Approved
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.write.keyed_rows import KeyedStager
from event_pipeline.core.write.stager import Stager
from event_pipeline.core.write.table_write import TableWrite
from event_pipeline.core.write.unique_rows import UniqueStager


def begin_write(pipeline: Pipeline, approved: Approved) -> TableWrite:
    def new_stager(write: TableWrite) -> Stager:
        if write.mode.merges_by_key:
            return KeyedStager(pipeline, write)
        if write.types.unique:
            return UniqueStager(pipeline, write)
        kind = next(filter(None, (each.stager() for each in plugins.in_use(pipeline.settings))), Stager)
        return kind(pipeline, write.types, write.outputs)

    return TableWrite(pipeline, approved, new_stager)
