"""The search of documents, from your own Python code."""

from event_pipeline.api import Home
from event_pipeline.api.arguments import checked
from event_pipeline.integrations.search import searcher
from event_pipeline.integrations.search.indexer import Indexed, update_index
from event_pipeline.integrations.search.searcher import Passage

__all__ = ["Indexed", "Passage", "rebuild", "search"]


@checked
def search(home: Home, text: str, *, limit: int = 5, partner: str | None = None) -> list[Passage]:
    """The passages that are nearest in meaning to the text, the nearest first."""
    return searcher.search(home.pipeline_to_read, text, limit, partner)


@checked
def rebuild(home: Home) -> Indexed:
    """Build the index afresh from the table."""
    return update_index(home.pipeline_to_read, rebuild=True)
