"""What `doctor` tries. Whatever it writes, it deletes."""

import io
import json
import os
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import sqlalchemy as sa
from pydantic import BaseModel

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import Locked, PipelineError
from event_pipeline.ledger.cursors import cursors
from event_pipeline.settings import HOME_VARIABLE, Settings
from event_pipeline.settings.sources import SourceSettings
from event_pipeline.sources.listing import Checking, Finding
from event_pipeline.sources.registry import absolute


class _Ready(BaseModel):
    ready: bool


class _NoCache:
    def get(self, key: str) -> None:
        return None

    def keep(self, key: str, partner: str | None, body: str) -> str:
        return body


def cause_of(error: Exception) -> str:
    if isinstance(error, PipelineError):
        return str(error)
    # SQLAlchemy's own text goes on to the statement and its values.
    first_line = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
    return f"{first_line.rstrip('.') or type(error).__name__}."


def tried(what: str, action: Callable[[], object], next_step: str = "") -> Finding:
    try:
        action()
    except Locked as error:
        return Finding(what, str(error))
    except Exception as error:  # each service's client has errors of its own
        return Finding(what, f"{cause_of(error)} {next_step}".strip())
    return Finding(what)


def ledger(pipeline: Pipeline) -> Iterator[Finding]:
    def write() -> None:
        with pipeline.ledger.write() as db:
            db.execute(cursors.delete().where(sa.false()))

    yield tried("open it and write", write, "Let the user of storage.ledger write to its tables.")
    if notice := pipeline.moved_notice:
        yield Finding("work in this home", notice)


def archive(pipeline: Pipeline) -> Iterator[Finding]:
    def round_trip() -> None:
        probe = uuid.uuid4().bytes
        content = pipeline.archive.store(io.BytesIO(probe), len(probe), len(probe))
        try:
            if fault := pipeline.archive.fault(content, deep=True):
                raise PipelineError(f"What was just written is {fault}.")
        finally:
            pipeline.archive.discard(content)

    yield tried("write, read and delete a file", round_trip, "It needs leave to list, read, write and delete.")


def catalog(pipeline: Pipeline) -> Iterator[Finding]:
    from pyiceberg.io import load_file_io

    listed = tried("list its namespaces", lambda: pipeline.lake.catalog.list_namespaces(), "Check storage.catalog.")
    yield listed
    properties = {} if listed.problem else pipeline.lake.catalog.properties
    warehouse = properties.get("warehouse", "")

    def round_trip() -> None:
        location = f"{warehouse.rstrip('/')}/.doctor-{uuid.uuid4().hex}"
        storage = load_file_io(properties, location)
        with storage.new_output(location).create() as probe:
            probe.write(b"probe")
        try:
            with storage.new_input(location).open() as probe_read:
                probe_read.read()
        finally:
            storage.delete(location)

    # A REST catalog's warehouse is a name, and its credentials come with each table.
    if "/" in warehouse and properties.get("type") != "rest":
        next_step = "Check storage.catalog.warehouse, and allow reading, writing and deleting there."
        yield tried("write, read and delete a file in the warehouse", round_trip, next_step)


def source(pipeline: Pipeline, settings: SourceSettings) -> Iterator[Finding]:
    watched = pipeline.sources.watched(settings)
    if isinstance(watched, Checking):
        yield from watched.check()
        return
    home = pipeline.settings.home
    folder = Path(absolute(settings.uri, home))
    if folder.is_relative_to(home) and not os.path.lexists(folder):
        yield Finding(f"{folder} will be made by its sensor")
        return

    def read() -> None:
        if first := next(watched.list(), None):
            with pipeline.sources.at(first.uri, home).open(first.fingerprint) as stream:
                stream.read(1)

    yield tried(f"list and read {folder}", read, "Check the source's path, and that this user may read it.")


def embedding_model(settings: Settings) -> Iterator[Finding]:
    from event_pipeline.matching.embedding import Embedder

    model = settings.matching.embedding_model or ""
    place = str(settings.home / model) if (settings.home / model).is_dir() else model
    next_step = "Set matching.embedding_model to a folder that holds it, or to null."
    yield tried(f"load {model}", lambda: Embedder(place), next_step)


def llm(pipeline: Pipeline, seconds: float) -> Iterator[Finding]:
    from event_pipeline.llm.client import Llm

    assert pipeline.settings.llm
    settings = pipeline.settings.llm.replace(attempts=1, timeout_seconds=seconds)
    model = Llm(settings, _NoCache(), pipeline.settings)
    yield tried(
        f"ask {settings.model} one question",
        lambda: model.ask("This is a connection test.", "Answer with ready set to true.", _Ready, partner=None),
    )


def definitions(settings: Settings, seconds: float) -> Iterator[Finding]:
    """In a process of its own, as under `up`, since it imports Dagster and runs the user's code."""
    try:
        done = subprocess.run(
            [sys.executable, "-m", "event_pipeline.definitions"],
            cwd=settings.state,
            env=os.environ | {HOME_VARIABLE: str(settings.home)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=seconds * 0.9,  # so that it is ended before `doctor` gives up on this thread
        )
    except subprocess.TimeoutExpired:
        yield Finding("load the definitions", f"They did not load in {seconds:g} s. Raise --timeout.")
        return
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        yield Finding("load the definitions", cause or f"Python exited with {done.returncode}.")
        return
    faults = json.loads(done.stdout.splitlines()[-1])
    for path in settings.definition_files:
        yield Finding(f"load {path}", faults.get(str(path)))
