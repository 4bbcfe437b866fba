"""Checks the ledger, the archive and the tables against each other, and mends what it safely can."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from event_pipeline.core.ingest import RunBatch
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.plan.backlog import pressing, replan, replan_waiting
from event_pipeline.core.repair.proposals import renew_outdated
from event_pipeline.core.repair.runner import apply_approved
from event_pipeline.core.run import run_batch
from event_pipeline.core.views.tables import history
from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.catalog import Lake
from event_pipeline.iceberg.errors import OutOfStep
from event_pipeline.ledger import commits, files, plans, registry, repairs
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import IN_MOTION, FileRecord, State
from event_pipeline.ledger.waits import outdated
from event_pipeline.ops.verify.archive import lost_blobs, resume, stopped_by_damage
from event_pipeline.ops.verify.repair import finish_landed, mend, unstop
from event_pipeline.ops.verify.table import REPAIR, Finding, Survey, survey
from event_pipeline.ops.verify.values import compare_values
from event_pipeline.plans.summaries import counted
from event_pipeline.schema.names import QUARANTINE_SUFFIX

_PAGE = 5000
_WITHOUT_ROWS = (State.UNLOADED, State.REPLACED, State.DUPLICATE, State.REJECTED, State.FAILED)


@dataclass(frozen=True)
class Report:
    tables: list[str]
    findings: list[Finding]
    mended: list[Finding]

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_fault]


def verify(pipeline: Pipeline, table: str | None = None, deep: bool = False) -> Report:
    """It changes nothing. Loads of each table wait while that table is read."""
    return _check(pipeline, _names(pipeline, table), table, deep)


def _check(pipeline: Pipeline, names: list[str], table: str | None, deep: bool) -> Report:
    findings = list[Finding]()
    for file, content, fault in lost_blobs(pipeline, _records(pipeline.ledger, table), deep):
        cause = f"The archive's copy of {file.uri} is {fault}."
        again = "upload the same file again," if file.uploaded_by else f"have the same bytes at {file.origin}"
        next_step = (
            f"Restore {pipeline.archive.location(content)} from a backup, or {again} "
            "and run `event-pipeline verify --deep --repair`."
        )
        if not (is_needed := file.state not in _WITHOUT_ROWS):
            cause += f" The file is {file.state}, so no row depends on it, but it cannot be brought back."
        findings.append(
            Finding(kind="blob", table=file.table_name, cause=cause, next_step=next_step, is_fault=is_needed)
        )
    for name in names:
        with pipeline.ledger.locks.hold(f"table {name}"):
            findings += _survey(pipeline, name, deep).findings
    return Report(names, [*findings, *_waiting(pipeline, table)], [])


def _survey(pipeline: Pipeline, name: str, deep: bool) -> Survey:
    found = survey(pipeline, name, deep)
    if deep:
        compare_values(pipeline, found)
    return found


def repair(
    pipeline: Pipeline,
    table: str | None = None,
    deep: bool = False,
    trust_ledger: bool = False,
    run: RunBatch = run_batch,
) -> Report:
    """Whatever is still found afterwards is reported, with the reason where one stopped its repair."""
    before, obstacles = verify(pipeline, table, deep), list[Finding]()
    if not before.findings:
        return before
    for file, *_ in lost_blobs(pipeline, _records(pipeline.ledger, table), deep):
        pipeline.damaged_copies.fetch_again(pipeline.archive, file)
    resume(pipeline.ledger, stopped_by_damage(pipeline.ledger, pipeline.archive, table))
    for name in sorted({each.table for each in before.faults if each.table} & set(before.tables)):
        try:
            _repair_table(pipeline, name, deep, trust_ledger)
        except PipelineError as error:
            obstacles.append(Finding(kind="unrepaired", table=name, cause=f"{name} was not rebuilt. {error}"))
    _finish_work(pipeline, run, table)
    after = _check(pipeline, before.tables, table, deep)
    left = set(after.findings)
    return Report(before.tables, after.findings + obstacles, [each for each in before.findings if each not in left])


def _repair_table(pipeline: Pipeline, name: str, deep: bool, trust_ledger: bool) -> None:
    pipeline.check_not_moved()
    with pipeline.ledger.locks.hold(f"table {name}"):
        with suppress(OutOfStep, FileNotFoundError):
            finish_landed(pipeline.ledger, pipeline.lake, name)
        # Values can be compared only once the table is readable and in step, which may take a mending of its own.
        for _ in range(2 if deep else 1):
            found = _survey(pipeline, name, deep)
            if not found.findings or found.is_beyond_repair:
                return
            if not trust_ledger and (unstop(pipeline, found) or found.loses_data):
                return
            mend(pipeline, found)


def _finish_work(pipeline: Pipeline, run: RunBatch, table: str | None) -> None:
    """What cannot be finished is still there for the check that follows."""
    with suppress(PipelineError):
        apply_approved(pipeline)
    replan(pipeline)
    replan_waiting(pipeline)
    renew_outdated(pipeline)
    for batch in _idle_batches(pipeline.ledger, table):
        with suppress(PipelineError), pipeline.ledger.locks.hold(f"batch {batch}"):
            run(pipeline, batch)


def _names(pipeline: Pipeline, table: str | None) -> list[str]:
    with pipeline.ledger.read() as db:
        names = {*registry.current_versions(db), *commits.tables_in_doubt(db)}
    if table:
        if table not in names and not _is_marked(pipeline.lake, table):
            history(pipeline.ledger, table, last=1)
        return [table]
    # Another catalog may be shared with other homes.
    if not pipeline.settings.storage.catalog:
        catalog = pipeline.lake.catalog
        listed = {".".join(each) for space in catalog.list_namespaces() for each in catalog.list_tables(space)}
        names |= {name for name in listed - names if _is_marked(pipeline.lake, name)}
    return sorted(names)


def _is_marked(lake: Lake, name: str) -> bool:
    namespace, dot, _ = name.partition(".")
    live = lake.open(name) if dot and not namespace.endswith(QUARANTINE_SUFFIX) else None
    return bool(live and live.marker)


def _records(ledger: Ledger, table: str | None) -> Iterator[FileRecord]:
    before = None
    while True:
        with ledger.read() as db:
            page = files.newest(db, limit=_PAGE, before=before, search=None, **_of(table))
        if not page:
            return
        yield from page
        before = page[-1].id


def _waiting(pipeline: Pipeline, table: str | None) -> Iterator[Finding]:
    left_behind = pressing(pipeline)
    with pipeline.ledger.read() as db:
        held = files.among(db, "plan_id", left_behind, state=State.HELD, **_of(table))
        # An edited intent is no fault of the ledger's.
        stale = {file.plan_id: file.table_name for file in outdated(db, held, intents={})}
        versions = registry.current_versions(db)
        waiting, approved = ([plans.get(db, each).plan for each in repairs.at(db, at)] for at in ("open", "approved"))
    stale |= {plan.id: plan.table for plan in waiting if plan.version != versions.get(plan.table, 0)}
    for plan_id, name in stale.items():
        if table in (None, name):
            yield Finding(kind="stale_plan", table=name, cause=f"Plan {plan_id} was made before the last change.")
    for plan in [] if pipeline.ledger.locks.is_held("repairs") else approved:
        if table in (None, plan.table):
            yield Finding(kind="unfinished", table=plan.table, cause=f"Plan {plan.id} is approved, but not applied.")
    for file in stopped_by_damage(pipeline.ledger, pipeline.archive, table):
        cause = f"{file.uri} failed for a damaged copy in the archive, which is no longer in its way."
        yield Finding(kind="unfinished", table=file.table_name, cause=cause)
    if idle := _idle_batches(pipeline.ledger, table):
        cause = f"The files of {counted(len(idle), 'run')} are waiting for it to start or go on."
        yield Finding(
            kind="unfinished", cause=cause, next_step=f"Wait for a sensor. Or: {REPAIR.lower()}", is_fault=False
        )


def _idle_batches(ledger: Ledger, table: str | None) -> list[str]:
    with ledger.read() as db:
        moving = dict.fromkeys(file.batch for file in files.find(db, state=IN_MOTION, **_of(table)))
    return [batch for batch in moving if not ledger.locks.is_held(f"batch {batch}")]


def _of(table: str | None) -> dict[str, Any]:
    return {"table_name": table} if table else {}
