"""The index's copy of the passages."""

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.forget.eraser import Eraser, Forgotten
from event_pipeline.integrations.search.index import FOLDER
from event_pipeline.integrations.search.indexer import erase_removed


class SearchEraser(Eraser):
    stores = (FOLDER,)

    def erase(self, pipeline: Pipeline, forgotten: Forgotten) -> None:
        erase_removed(pipeline)
