"""An enricher that looks up each company's page in a MediaWiki encyclopaedia."""

from urllib.parse import quote

import requests
from pydantic import Field

from event_pipeline.errors import Unavailable
from event_pipeline.processors.base import Enricher, Row


class Encyclopaedia(Enricher):
    name = "encyclopaedia"
    description = "The summary and address of the page that has a company's name."
    version = "1"
    concurrency = 2

    base_url: str = Field(description="Such as https://en.wikipedia.org/api/rest_v1")
    column: str = "company"
    user_agent: str = Field("event-pipeline-example", description="Add a way to reach you.")

    def needs(self) -> list[str]:
        return [self.column]

    def adds(self) -> dict[str, str]:
        return {"page_summary": "text", "page_url": "text"}

    def enrich(self, row: Row) -> Row | None:
        title = quote(str(row[self.column]).strip().replace(" ", "_"), safe="")
        if not title.strip("."):  # dots alone would be a step in the path
            return None
        url = f"{self.base_url.rstrip('/')}/page/summary/{title}"
        try:
            reply = requests.get(url, headers={"User-Agent": self.user_agent}, timeout=10)
        except (requests.ConnectionError, requests.Timeout):
            raise Unavailable("the encyclopaedia is out of reach") from None
        if reply.status_code == 404:
            return None
        if reply.status_code in (401, 403, 429) or reply.status_code >= 500:  # no fault of this row
            raise Unavailable(f"the encyclopaedia answered {reply.status_code}")
        reply.raise_for_status()
        page = reply.json()
        if page["type"] == "disambiguation":
            return None
        return {"page_summary": page["extract"], "page_url": page["content_urls"]["desktop"]["page"]}
