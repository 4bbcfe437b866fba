"""Answers a question with one SELECT that a model writes from the tables' descriptions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from event_pipeline.core.commit.recovery import recover_idle
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.views.tables import table_names
from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.query import tables_named
from event_pipeline.integrations.ask import sandbox
from event_pipeline.integrations.ask.guard import Unusable, check
from event_pipeline.integrations.ask.model import Question
from event_pipeline.integrations.ask.settings import ask_settings
from event_pipeline.integrations.ask.worker import Rows
from event_pipeline.ledger import registry
from event_pipeline.llm.masking import mask
from event_pipeline.privacy.names import HiddenNames
from event_pipeline.privacy.unsure_headers import doubted_layouts
from event_pipeline.schema.types import LINEAGE

ATTEMPTS = 2


class Query(BaseModel):
    sql: str = Field(description="One SELECT, or empty if the tables cannot answer.")
    note: str = Field("", description="One sentence: what was assumed, or why there is no query. May be empty.")


@dataclass(frozen=True)
class TableAnswer:
    query: Query
    result: Rows


def ask_tables(pipeline: Pipeline, text: str, show: Callable[[str], None] = lambda sql: None) -> TableAnswer:
    """`show` is given each query before it is tried."""
    question = Question(pipeline, text, "sql")
    recover_idle(pipeline.ledger, pipeline.lake)
    names = table_names(pipeline.ledger)
    if not names:
        raise PipelineError("There are no tables to ask about yet. Load a file: event-pipeline ingest FILE")
    with pipeline.ledger.read() as db:
        doubted = doubted_layouts(db)
    hidden = HiddenNames(*map(pipeline.table_state, names), doubted=doubted)
    told: dict[str, Any] = {"tables": [_described(pipeline, name, hidden) for name in names]}
    for _ in range(ATTEMPTS):
        written = question.put(Query, **told)
        query = Query(sql=hidden.restored(written.sql), note=written.note)
        if not query.sql.strip():
            raise PipelineError(f"The model wrote no query. {query.note}".strip())
        show(query.sql)
        try:
            check(query.sql, names)
            used = {name: live for name in tables_named(query.sql, names) if (live := pipeline.lake.open(name))}
            return TableAnswer(query, sandbox.run(query.sql, used, ask_settings(pipeline.settings)))
        except Unusable as error:
            # Only these go back to the model: an error met among the rows may quote a cell.
            cause = str(error)
            told["failed"] = {"sql": written.sql, "error": mask(hidden.within(cause))}
    raise PipelineError(
        f"The model's query was not run: {cause.rstrip('.')}. Reword the question, or use `event-pipeline query`."
    )


def _described(pipeline: Pipeline, name: str, hidden: HiddenNames) -> dict[str, Any]:
    with pipeline.ledger.read() as db:
        [latest] = registry.history(db, name, 1)
    intent = pipeline.intents().get(name)
    meant = {field.name: field for field in intent.fields} if intent else {}
    columns = []
    for column in (*map(hidden.column, latest.schema.columns), *LINEAGE):
        field = meant.get(column.name)
        about = {"description": (field and field.description) or column.doc, "unit": field and field.unit}
        columns.append({"name": column.name, "type": str(column.type)} | {k: mask(v) for k, v in about.items() if v})
    return {"name": name, "description": mask((intent and intent.purpose) or latest.schema.doc), "columns": columns}
