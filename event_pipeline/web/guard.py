"""What every request passes first: the Host check, sign-in and, for a form, the CSRF check."""

import hmac
import secrets
from collections.abc import Awaitable, Callable
from typing import Annotated
from urllib.parse import urlencode, urlsplit

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from event_pipeline.plans.mapping import digest
from event_pipeline.settings import Settings
from event_pipeline.web.sign_in import LOCAL_NAMES, SignIn, new_visitor

LARGEST_FORM = 4 * 2**20
_MAX_FIELDS = 50_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}

Next = Callable[[Request], Awaitable[Response]]


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._review = review = settings.review
        self._public = urlsplit(review.url or "")
        self._hosts = {*LOCAL_NAMES, review.host, self._public.hostname or review.host}
        self._secret = secrets.token_bytes(32)
        # Cookies ignore ports, and one machine may serve several homes.
        self._cookie = f"event_pipeline_{digest(str(settings.home), 8)}"
        self.sign_in = SignIn(review)

    async def __call__(self, request: Request, call_next: Next) -> Response:
        known = request.cookies.get(self._cookie)
        request.state.visitor = visitor = known or new_visitor()
        request.state.csrf = hmac.new(self._secret, visitor.encode(), "sha256").hexdigest()
        request.state.name = self.sign_in.name_of(request, visitor)
        response = self._refusal(request) or await call_next(request)
        if request.state.visitor != known and not _is_static(request):
            is_secure = self._public.scheme == "https"
            response.set_cookie(self._cookie, request.state.visitor, httponly=True, samesite="lax", secure=is_secure)
        response.headers.update(_HEADERS | {"Cache-Control": "no-cache" if _is_static(request) else "no-store"})
        return response

    def _refusal(self, request: Request) -> Response | None:
        host, path = request.headers.get("host", "").lower(), request.scope["path"]
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name not in self._hosts:
            return PlainTextResponse("The review page does not answer to this name. Set review.url to it.", 400)
        if request.method == "POST":
            own = (None, f"http://{host}", f"{self._public.scheme}://{self._public.netloc.lower()}")
            if request.headers.get("origin") not in own:
                return PlainTextResponse("This form came from another site, so nothing was done.", 403)
            if int(request.headers.get("content-length", 0)) > LARGEST_FORM or "transfer-encoding" in request.headers:
                return PlainTextResponse(f"A form must state its length, of {LARGEST_FORM:,} bytes at most.", 413)
        if request.state.name or not self._review.has_sign_in:
            return None
        if self._review.proxy:
            return PlainTextResponse("Open the review page through its proxy, which signs you in.", 403)
        if path == "/sign-in" or _is_static(request):
            return None
        wanted = f"{path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
        return RedirectResponse(f"/sign-in?{urlencode({'next': wanted})}", 303)


async def checked_form(request: Request) -> dict[str, str]:
    """The app depends on this, so no route can leave the check out."""
    if request.method != "POST":
        return {}
    form = {name: str(value) for name, value in (await request.form(max_files=0, max_fields=_MAX_FIELDS)).items()}
    if not hmac.compare_digest(form.get("csrf", "").encode(), request.state.csrf.encode()):
        raise HTTPException(403, "This form has expired, so nothing was done. Go back, reload the page and try again.")
    return form


Form = Annotated[dict[str, str], Depends(checked_form)]


def _is_static(request: Request) -> bool:
    return request.scope["path"].startswith("/static/")
