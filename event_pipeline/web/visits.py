"""What a route works with: the site, the visitor, and a way to answer."""

import hashlib
import sys
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2.runtime import Macro
from markupsafe import Markup

from event_pipeline import plugins
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.cache import kept_by
from event_pipeline.errors import PipelineError
from event_pipeline.web.file_jobs import FileJobs
from event_pipeline.web.loads import Loads
from event_pipeline.web.preview_runs import PreviewRuns
from event_pipeline.web.renderer import TEMPLATES
from event_pipeline.web.sign_in import SignIn

LARGEST_ID = 2**63 - 1


@dataclass(frozen=True)
class Site:
    pipeline: Pipeline
    loads: Loads
    file_jobs: FileJobs
    previews: PreviewRuns
    sign_in: SignIn
    login: str
    dagster_url: str | None

    @property
    def links(self) -> dict[str, str]:
        """The integrations' pages, by label."""
        return {label: path for each in plugins.in_use(self.pipeline.settings) for label, path in each.links().items()}

    def rendered(self, macro: Macro, *given: object) -> tuple[Markup, str]:
        """What a macro gives, and a stamp that stands for it. The macro must go by its arguments' values alone."""
        key = hashlib.sha256(ascii((macro.name, given)).encode()).hexdigest()
        return kept_by(self.pipeline).recent.made(key, lambda: Markup(macro(*given)), sys.getsizeof), key[:12]

    def runs_of(self, batch: str) -> str:
        return f"{self.dagster_url}/runs?{urlencode({'q[0]': f'tag:dagster/partition={batch}'})}"


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.site: Site = request.app.state.site
        self.pipeline = self.site.pipeline
        self.name: str | None = request.state.name

    def decider(self, form: dict[str, str]) -> str:
        """The signed-in name. Only where there is none does a typed one count, and the browser remembers it."""
        if self.name:
            return self.name
        if typed := " ".join(form.get("by", "").split()):
            self.request.state.typed_name = typed
            return typed
        raise PipelineError("Give your name, for the record.")

    def whose(self, subject: object) -> Hashable:
        """Names this visitor's previews of something."""
        return self.request.state.csrf, subject

    def show(self, template: str, status: int = 200, /, **values: Any) -> Response:
        state = self.request.state
        by = self.name or state.typed_name or self.site.login
        common = {"site": self.site, "name": self.name, "by": by, "csrf": state.csrf, "visitor": state}
        return HTMLResponse(TEMPLATES.get_template(template).render(common | values), status)


Visiting = Annotated[Visit, Depends()]


def go_to(path: str) -> Response:
    return RedirectResponse(path, 303)
