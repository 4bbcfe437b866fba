"""The pages that say what went wrong. Each offers a way on."""

import logging
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException
from starlette.routing import Match

from event_pipeline.errors import Locked
from event_pipeline.web.drafts import Draft, own_address
from event_pipeline.web.renderer import TEMPLATES
from event_pipeline.web.visits import Visit, go_to

_MESSAGES = {404: "There is no such page.", 405: "This address cannot be opened that way."}


class Expired(Exception):
    """A form's CSRF token is not this visitor's."""

    def __init__(self, draft: Draft | None) -> None:
        self.draft = draft


def problem(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        # The router's own redirect would name http, and so lead past a TLS proxy.
        path, mark, query = address_of(request).partition("?")
        if error.status_code == 404 and request.method == "GET" and path.endswith("/") and path != "/":
            return go_to(f"{path.rstrip('/')}{mark}{query}")
        status, message = error.status_code, _MESSAGES.get(error.status_code, error.detail)
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, message = 400, f"{first['loc'][-1]}: {first['msg']}."
    elif isinstance(error, Locked):
        return problem_page(request, 503, str(error), again=address_of(request) if request.method == "GET" else None)
    else:
        status, message = 404 if request.method == "GET" else 422, str(error)
    return problem_page(request, status, message)


def crash(request: Request, error: Exception) -> Response:
    """The error's own text may hold a secret, so only the log gets it."""
    logging.getLogger(__name__).error("%s %r failed.", request.method, request.scope["path"], exc_info=error)
    message = f"The server failed with {type(error).__name__}. Its output has the cause."
    if request.method == "POST":
        return problem_page(request, 500, f"{message} Check what was done before you send the form again.")
    return problem_page(request, 500, message, again=address_of(request))


def problem_page(request: Request, status: int, message: str, again: str | None = None) -> Response:
    return Visit(request).show("problem.html", status, message=message, back=way_back(request), again=again)


def refusal(status: int, message: str, address: str) -> Response:
    """For a request that may be a stranger's, so it holds no name or token."""
    return HTMLResponse(TEMPLATES.get_template("refusal.html").render(message=message, address=address), status)


def address_of(request: Request) -> str:
    """As it was sent, since a path that is decoded may read as another."""
    path, query = request.scope["raw_path"].decode("latin-1"), request.scope["query_string"].decode("latin-1")
    return own_address(f"{path}?{query}" if query else path) or "/"


def way_back(request: Request) -> str:
    """The page that the visitor came from, or else the nearest one above this address."""
    here, referrer = address_of(request), request.headers.get("referer", "")
    _, is_own, rest = referrer.partition(f"://{request.headers.get('host')}/")
    public = request.app.state.site.pipeline.settings.review.url
    if not is_own and public:
        _, is_own, rest = referrer.partition(f"{public}/")
    address = (is_own and own_address(f"/{rest}")) or here
    while address != "/" and ((address == here and request.method == "GET") or not _is_page(request, address)):
        address = urlsplit(address).path.rpartition("/")[0] or "/"
    return address


def _is_page(request: Request, address: str) -> bool:
    scope = {"type": "http", "method": "GET", "path": urlsplit(address).path, "headers": []}
    return scope["path"] != "/sign-in" and any(route.matches(scope)[0] == Match.FULL for route in request.app.routes)
