"""Opens and closes a home, for the parts that `Home` is made of."""

from __future__ import annotations

import getpass
import logging
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Self

from event_pipeline import plugins
from event_pipeline.api.arguments import Place, Texts, texts
from event_pipeline.api.runner import Runner
from event_pipeline.core.pipeline import Pipeline, Progress
from event_pipeline.errors import PipelineError, UsageError
from event_pipeline.settings import HOME_VARIABLE, SETTINGS_FILE, Settings, load_settings

if TYPE_CHECKING:
    from collections.abc import Callable
    from contextlib import AbstractContextManager

    from event_pipeline.llm.client import Llm

_log = logging.getLogger(__name__)
# Without a handler, Python would print the package's warnings.
_log.addHandler(logging.NullHandler())


class _ScratchState(Settings):
    scratch: Path

    @property
    def state(self) -> Path:
        return self.scratch


class Base:
    def __init__(
        self,
        path: Place | None = None,
        *,
        user: str | None = None,
        runner: Runner | None = None,
        progress: Progress | None = None,
        warn: Callable[[str], None] | None = None,
    ) -> None:
        """Read the settings in `path`: by default the folder that EVENT_PIPELINE_HOME names, or else the current one.

        `user` is who decides where a call names nobody: by default, the login name.
        `runner` runs the batches: by default in this process, without Dagster.
        `progress` is called with what is being done, how much is done, and how much there is (None if unknown).
        `warn` is told of faults that stop nothing, such as an unsent alert or a long wait for a lock.
        By default they are logged.
        """
        self.settings = load_settings(Path(path).expanduser() if path else None)
        self.path = self.settings.home
        self.user = login_name() if user is None else _named("user", user)
        self._runner, self._progress, self._warn = runner or Runner(), progress, warn or _log.warning
        self._opened, self._lock, self._is_closed = ExitStack(), Lock(), False
        self._pipelines: dict[bool, Pipeline] = {}  # by whether it is a scratch one

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    def close(self) -> None:
        """Release every connection. It cannot be used afterwards."""
        self._is_closed = True
        self._opened.close()

    @property
    def pipeline(self) -> Pipeline:
        """The ledger, archive and tables, for the package's own fronts and integrations. It is no stable interface."""
        return self._open(is_scratch=False)

    @property
    def pipeline_to_read(self) -> Pipeline:
        """As `pipeline`, but it leaves no state in a folder that has none, and refuses a folder that is missing."""
        self._require_folder()
        return self._open_to_read()

    @property
    def llm(self) -> Llm | None:
        """The language model of the settings, with the home's cache of answers. None unless one is configured."""
        return self.pipeline.llm if self.settings.llm else None

    def alert(
        self,
        key: str,
        title: str,
        *,
        lines: Texts = (),
        details: Texts = (),
        steps: Texts = (),
        tables: Texts = (),
        partner: str | None = None,
    ) -> None:
        """Tell the channels that take `check_failed`, once for each key. Only `details` may quote cells."""
        alert = plugins.Alert(
            key,
            title,
            lines=tuple(texts("lines", lines)),
            details=tuple(texts("details", details)),
            steps=tuple(texts("steps", steps)),
            tables=texts("tables", tables),
            partner=partner,
        )
        plugins.require("alerts", "An alert")
        with self.around_work():
            plugins.raise_alert(self.pipeline, alert)

    def around_work(self) -> AbstractContextManager[None]:
        """For integrations, around work that loads or builds. The alerts that are due are sent when it ends."""
        return plugins.around_work(self.pipeline, self._warn)

    def _decider(self, by: str | None) -> str:
        return self.user if by is None else _named("by", by)

    def _require_folder(self) -> None:
        """A mistyped path must not pass for a home in which all is well."""
        if not self.path.is_dir():
            raise self._no_home("the folder does not exist")

    def _require_home(self) -> None:
        self._require_folder()
        if not (self.settings.state.exists() or (self.path / SETTINGS_FILE).exists()):
            raise self._no_home(f"it has neither {SETTINGS_FILE} nor {self.settings.state.name}")

    def _no_home(self, cause: str) -> PipelineError:
        return PipelineError(
            f"There is no home at {self.path}: {cause}. "
            f"Correct the path or {HOME_VARIABLE}, or make a home there with `event-pipeline init`."
        )

    def _open_to_read(self) -> Pipeline:
        return self._open(is_scratch=not (self.settings.storage.ledger or self.settings.state.exists()))

    def _open(self, is_scratch: bool) -> Pipeline:
        with self._lock:
            if self._is_closed:
                raise PipelineError(f"The Home of {self.path} is closed. Open another.")
            if is_scratch not in self._pipelines:
                settings = self.settings
                if is_scratch:
                    scratch = Path(self._opened.enter_context(tempfile.TemporaryDirectory()))
                    settings = _ScratchState(**dict(settings), scratch=scratch)
                self._pipelines[is_scratch] = pipeline = Pipeline(settings, progress=self._progress, warn=self._warn)
                self._opened.callback(pipeline.close)
            return self._pipelines[is_scratch]


def _named(argument: str, name: str) -> str:
    if not name.strip():
        raise UsageError(f"The name in `{argument}` is empty.")
    return name


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
