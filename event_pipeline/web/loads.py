"""Carries decisions out in the background, so that a long load does not hang the page."""

import logging
import threading

from event_pipeline.api import Home
from event_pipeline.core.approve.decisions import Decided
from event_pipeline.errors import PipelineError

RETRY_SECONDS = 2.0


class Loads:
    """A load may be cut off when the process ends: commits are atomic, and its files stay released."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._threads: dict[str, threading.Thread] = {}
        self.failures: dict[str, str] = {}  # by plan

    def start(self, plan_id: str, decided: Decided) -> None:
        """Waits a moment, since most loads are done by then."""
        self.failures.pop(plan_id, None)
        self._threads[plan_id] = thread = threading.Thread(target=self._run, args=(plan_id, decided), daemon=True)
        thread.start()
        thread.join(RETRY_SECONDS)

    def is_running(self, plan_id: str) -> bool:
        return plan_id in self._threads and self._threads[plan_id].is_alive()

    def _run(self, plan_id: str, decided: Decided) -> None:
        try:
            self._home.carry_out(decided)
        except PipelineError as error:
            self.failures[plan_id] = str(error)
        except Exception as error:
            logging.getLogger(__name__).exception("The load of plan %s stopped.", plan_id)
            self.failures[plan_id] = f"The load stopped with {type(error).__name__}. The server's output has the cause."
