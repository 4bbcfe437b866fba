"""The Dagster webserver and daemon, run on the home's instance."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from event_pipeline.defs.instance import instance_folder, open_instance
from event_pipeline.defs.names import LOCATION, UP_SINCE_VARIABLE
from event_pipeline.defs.user_files import notice_name
from event_pipeline.errors import PipelineError
from event_pipeline.ledger.database import Ledger
from event_pipeline.settings import HOME_VARIABLE, Settings
from event_pipeline.settings.review import ADDRESS_VARIABLE

HOST = "127.0.0.1"
_RELOAD = f'mutation {{ reloadRepositoryLocation(repositoryLocationName: "{LOCATION}") {{ __typename }} }}'


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int
    log: Path

    def require_running(self) -> None:
        if self.process.poll() is not None:
            raise PipelineError(f"Dagster has stopped. The cause is at the end of {self.log}.")

    def is_ready(self) -> bool:
        return self._ask("{ version }") is not None

    def reload(self) -> bool:
        """Load the definitions again. False if the webserver did not answer."""
        return self._ask(_RELOAD) is not None

    def broken_files(self, settings: Settings) -> list[Path]:
        """Those of the user's definitions that were left out."""
        answer = self._ask("{ assetNodes { assetKey { path } } }") if settings.definition_files else None
        names = {node["assetKey"]["path"][0] for node in answer["assetNodes"]} if answer else set()
        return [path for path in settings.definition_files if notice_name(path) in names]

    def _ask(self, query: str) -> Any:
        try:
            with closing(HTTPConnection(HOST, self.port, timeout=120)) as connection:
                connection.request(
                    "POST", "/graphql", json.dumps({"query": query}), {"Content-Type": "application/json"}
                )
                return json.load(connection.getresponse()).get("data")
        except (OSError, HTTPException, ValueError):
            return None


@contextmanager
def serving(ledger: Ledger, settings: Settings, port: int, review_address: str) -> Iterator[Server]:
    open_instance(ledger, settings).dispose()
    log = settings.state / "dagster.log"
    options = ["--module-name", LOCATION, "--host", HOST, "--port", str(port), "--log-level", "warning"]
    with log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "event_pipeline.defs.tethered", *options],
            # Dagster imports from its working directory, and reads any .env there.
            cwd=settings.state,
            env={
                **os.environ,
                ADDRESS_VARIABLE: review_address,
                HOME_VARIABLE: str(settings.home),
                UP_SINCE_VARIABLE: str(time.time()),
                "DAGSTER_HOME": str(instance_folder(settings)),
            },
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield Server(process, port, log)
    finally:
        try:
            process.communicate()
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
