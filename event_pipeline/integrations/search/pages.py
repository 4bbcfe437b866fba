"""Passages of documents, found by meaning."""

from fastapi import APIRouter, Response

from event_pipeline.errors import PipelineError
from event_pipeline.web.visits import Visiting

router = APIRouter()

PAGE = 10


@router.get("/search")
def search_page(visit: Visiting, text: str = "", partner: str = "") -> Response:
    from event_pipeline.integrations.search.searcher import search

    text, partner = text.strip(), partner.strip()
    try:
        found = search(visit.pipeline, text, PAGE, partner or None) if text else []
    except PipelineError as error:
        return visit.show("search.html", 422, text=text, partner=partner, problem=str(error))
    return visit.show("search.html", text=text, partner=partner, passages=found)
