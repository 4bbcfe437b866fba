"""Questions in plain English, from your own Python code."""

from collections.abc import Callable

from event_pipeline.api import Home
from event_pipeline.api.arguments import checked
from event_pipeline.integrations.ask import from_documents, from_tables
from event_pipeline.integrations.ask.from_documents import DocumentAnswer
from event_pipeline.integrations.ask.from_tables import TableAnswer

__all__ = ["DocumentAnswer", "TableAnswer", "ask", "ask_documents"]


@checked
def ask(home: Home, question: str, *, show: Callable[[str], None] = lambda sql: None) -> TableAnswer:
    """Have the model write one SELECT, and run it. `show` is given each query before it is tried."""
    return from_tables.ask_tables(home.pipeline_to_read, question, show)


@checked
def ask_documents(home: Home, question: str) -> DocumentAnswer:
    """Have the model answer from the documents' passages, and cite them."""
    return from_documents.ask_documents(home.pipeline_to_read, question)
