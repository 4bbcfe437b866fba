"""Puts the review page together."""

from pathlib import Path

from fastapi import Depends, FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from event_pipeline import plugins
from event_pipeline.api import Home
from event_pipeline.core.read.previews import Stopped
from event_pipeline.errors import PipelineError
from event_pipeline.web import (
    decision_pages,
    file_list,
    file_pages,
    grid_pages,
    inbox_pages,
    partner_pages,
    plan_pages,
    repair_pages,
    row_pages,
    session_pages,
    table_pages,
    upload_pages,
)
from event_pipeline.web.file_jobs import FileJobs
from event_pipeline.web.guard import Guard, checked_form
from event_pipeline.web.loads import Loads
from event_pipeline.web.preview_runs import PreviewRuns
from event_pipeline.web.problems import Expired, problem
from event_pipeline.web.visits import Site

_ROUTERS = (
    inbox_pages.router,
    grid_pages.router,
    plan_pages.router,
    table_pages.router,
    row_pages.router,
    repair_pages.router,
    decision_pages.router,
    file_list.router,
    file_pages.router,
    upload_pages.router,
    partner_pages.router,
    session_pages.router,
)


def create_app(home: Home, dagster_url: str | None = None) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False, dependencies=[Depends(checked_form)])
    guard = Guard(home.settings)
    loads = Loads(home)
    app.state.site = Site(
        home.pipeline, loads, FileJobs(loads), PreviewRuns(home.pipeline), guard.sign_in, home.user, dagster_url
    )
    app.middleware("http")(guard)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for router in _ROUTERS:
        app.include_router(router)
    for integration in plugins.every():
        if pages := integration.pages():
            app.include_router(pages)
    for kind in (PipelineError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, problem)
    app.add_exception_handler(Expired, session_pages.expired)
    app.add_exception_handler(Stopped, lambda request, stopped: Response(status_code=204))
    return app
