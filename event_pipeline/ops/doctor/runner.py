"""Tries every configured connection and permission at once, and says what to fix."""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from threading import Thread

from event_pipeline import plugins
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError
from event_pipeline.lock_waits.patience import Warn
from event_pipeline.ops.doctor import checks, intents, pgp
from event_pipeline.ops.doctor.secrets import secrets_in, withheld
from event_pipeline.settings import Settings
from event_pipeline.sources.listing import Finding

Check = Callable[[], Iterable[Finding]]


def examine(settings: Settings, seconds: float, warn: Warn) -> list[Finding]:
    """The ledger gets these seconds, and then the rest share as many again."""
    opened: list[Pipeline] = []
    # In time for a finding to name who holds a lock.
    lock_wait_seconds = min(settings.storage.lock_wait_seconds, seconds / 2)
    settings = settings.replace(storage=settings.storage.replace(lock_wait_seconds=lock_wait_seconds))

    def ledger() -> Iterator[Finding]:
        opened.append(Pipeline(settings, warn=warn))
        yield from checks.ledger(opened[0])

    findings = _run({"ledger": ledger}, seconds)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            pipeline = opened[0] if opened else Pipeline(_without_ledger(settings, scratch))
        except PipelineError:  # the home is at fault, as the first finding says
            pass
        else:
            named = dict(_checks(pipeline, seconds))
            if opened:  # only the real ledger knows what is declared, and what waits
                named["pgp files"] = partial(pgp.waiting_files, pipeline)
                named["intents"] = partial(intents.check, pipeline)
            findings += _run(named, seconds)
            pipeline.close()
    secrets = secrets_in(settings)
    return [each._replace(problem=each.problem and withheld(each.problem, secrets)) for each in findings]


def _without_ledger(settings: Settings, scratch: str) -> Settings:
    return settings.replace(storage=settings.storage.replace(ledger=f"sqlite:///{Path(scratch) / 'ledger.db'}"))


def _checks(pipeline: Pipeline, seconds: float) -> Iterator[tuple[str, Check]]:
    settings = pipeline.settings
    yield "archive", partial(checks.archive, pipeline)
    yield "catalog", partial(checks.catalog, pipeline)
    for feed in settings.feeds:
        for number, source in enumerate(feed.sources, 1):
            yield f"feed {feed.name}, source {number}", partial(checks.source, pipeline, source)
    if settings.pgp or pgp.signers(settings):
        yield "pgp", partial(pgp.check, settings)
    if settings.matching.embedding_model:
        yield "embedding model", partial(checks.embedding_model, settings)
    if settings.definition_files:
        yield "dagster", partial(checks.definitions, settings, seconds)
    if settings.llm:
        yield "llm", partial(checks.llm, pipeline, seconds)
    for name, integration in plugins.registered().items():
        if integration.is_on(settings):
            yield integration.section or name, partial(integration.checks, pipeline, seconds)


def _run(named: dict[str, Check], seconds: float) -> list[Finding]:
    """In threads, so that the limit holds whatever a vendor's client does."""
    found: dict[str, list[Finding]] = {name: [] for name in named}

    def run(name: str) -> None:
        try:
            for finding in named[name]():
                found[name].append(finding)
        except Exception as error:
            found[name].append(Finding("use it", checks.cause_of(error)))

    threads = {name: Thread(target=run, args=(name,), name=f"doctor: {name}", daemon=True) for name in named}
    for thread in threads.values():
        thread.start()
    deadline, findings = time.monotonic() + seconds, []
    for name, thread in threads.items():
        thread.join(max(0, deadline - time.monotonic()))
        late = f"There was no answer in {seconds:g} s. Check its address and the network, or raise --timeout."
        results = [*found[name], Finding("finish in time", late)] if thread.is_alive() else found[name]
        findings += [each._replace(tried=f"{name}: {each.tried}") for each in results]
    return findings
