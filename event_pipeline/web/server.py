"""Runs the page on a thread of this process."""

import gc
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import sqlalchemy as sa
import uvicorn

from event_pipeline.api import Home
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.for_review import follow_erasures
from event_pipeline.errors import PipelineError
from event_pipeline.settings.review import USUAL_PORT, ReviewSettings
from event_pipeline.web.app import create_app
from event_pipeline.web.sign_in import check_exposure

_SHUTDOWN_SECONDS = 3
ERASURE_CHECK_SECONDS = 10.0


@dataclass(frozen=True)
class Page:
    address: str
    thread: threading.Thread

    def require_running(self) -> None:
        if not self.thread.is_alive():
            raise PipelineError("The review page has stopped. The cause is printed above.")


@contextmanager
def serving_page(
    home: Home, *, port: int | None = None, avoid: int | None = None, dagster_url: str | None = None
) -> Iterator[Page]:
    """The home's user is the name offered where there is no sign-in. `avoid` is a port that is about to be taken."""
    settings = home.settings.review
    check_exposure(settings)
    with _listening(settings, settings.port if port is None else port, avoid) as listener:
        # asyncio leaves this off for such a socket's connections, and the end of each answer then waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bound = listener.getsockname()[1]
        config = uvicorn.Config(
            create_app(home, settings.dagster_url or dagster_url),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            # Sign-in by proxy goes by who really connected, not by what X-Forwarded-For claims.
            proxy_headers=False,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="review page", daemon=True)
        gc.freeze()  # or every other preview would wait while all the imported modules are searched for garbage
        thread.start()
        has_ended = threading.Event()
        watcher = threading.Thread(
            target=_follow_erasures, args=(home.pipeline, has_ended), name="erasures", daemon=True
        )
        watcher.start()
        try:
            yield Page(settings.address_at(bound), thread)
        finally:
            server.should_exit = True
            has_ended.set()
            gc.unfreeze()
            thread.join(_SHUTDOWN_SECONDS + 1)
            watcher.join(_SHUTDOWN_SECONDS)


def _follow_erasures(pipeline: Pipeline, has_ended: threading.Event) -> None:
    """A page that nobody visits must not hold on to a partner that another process has forgotten."""
    while not has_ended.wait(ERASURE_CHECK_SECONDS):
        with suppress(PipelineError, sa.exc.SQLAlchemyError):  # the ledger may be back by the next look
            follow_erasures(pipeline)


def _listening(settings: ReviewSettings, port: int | None, avoid: int | None) -> socket.socket:
    """A port that was asked for, or that `url` leads to, must be had. Otherwise any free one will do."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    wanted = USUAL_PORT if port is None else port
    if port is None and not settings.url:
        with suppress(OSError):
            if wanted != avoid:
                return socket.create_server((settings.host, wanted), family=family)
        wanted = 0
    if wanted == avoid:
        raise PipelineError(f"Dagster and the review page cannot share port {wanted}. Change --port or review.port.")
    try:
        return socket.create_server((settings.host, wanted), family=family)
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise PipelineError(
            f"The review page cannot use port {wanted} of {settings.host}: {cause}. Set review.port to another."
        ) from None
