"""Runs a report's queries, once what they read is fit to be sent. Only `models` need the dbt integration."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from event_pipeline import plugins
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.views import tables
from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.catalog import Lake
from event_pipeline.integrations.reports.figures import Row
from event_pipeline.integrations.reports.settings import Report
from event_pipeline.ledger.database import Ledger
from event_pipeline.settings import Settings

if TYPE_CHECKING:
    from event_pipeline.integrations.dbt.manifest import Manifest

MAX_ROWS = 100_000
_TRIES = 3
_BUILT_FROM = "reports"

Snapshots = dict[str, int | None]


class Held(Exception):
    """The report may not go out yet, and the message says why."""


def read_rows(pipeline: Pipeline, name: str, report: Report, region: str) -> tuple[list[Row], list[Row]]:
    """Of the figures and of the chart, for every region. Raises Held."""
    queries = {"figures": report.figures} | ({"chart": report.chart} if report.chart else {})
    manifest = _parsed(pipeline.ledger, pipeline.settings) if report.models else None
    if manifest and (unknown := set(report.models) - set(map(manifest.name, manifest.stored))):
        raise PipelineError(f'The dbt project has no model "{min(unknown)}". Check `models`.')
    if missing := tables_read(report, manifest) - set(tables.table_names(pipeline.ledger)):
        raise Held(f"There is no table {min(missing)} yet.")
    enrichers = enrichers_of(pipeline.settings, tables_read(report, manifest))
    for _ in range(_TRIES):
        enriched = _snapshots(pipeline.ledger, pipeline.lake, enrichers.values())
        _catch_up(pipeline, enrichers)
        if enriched != _snapshots(pipeline.ledger, pipeline.lake, enriched):
            continue
        if manifest:
            lineage = _lineage(report, manifest)
            _build_after_enrichers(pipeline, name, manifest, lineage, enriched, region)
            found = _from_models(pipeline, queries)
            # A build may have come between the check and the queries.
            _require_sound(pipeline.ledger, pipeline.settings, manifest, lineage, region)
        else:
            found = _from_tables(pipeline, queries)
        if large := [setting for setting, rows in found.items() if len(rows) > MAX_ROWS]:
            raise PipelineError(f"`{large[0]}` gives more than {MAX_ROWS:,} rows. Sum them up in the query.")
        if enriched == _snapshots(pipeline.ledger, pipeline.lake, enriched):
            return found["figures"], found.get("chart", [])
    raise Held(f"Rows are arriving faster than {', '.join(enrichers)} can fill them.")


def last_manifest(settings: Settings, *, peek: bool = False) -> Manifest | None:
    """With `peek`, of the project as it is now, even if no run has parsed it yet."""
    if "dbt" not in settings.sections:
        return None
    from event_pipeline.integrations.dbt.project import Project

    return Project(settings).peek()[0] if peek else Project(settings).last_manifest()


def tables_read(report: Report, manifest: Manifest | None) -> set[str]:
    if not (report.models and manifest):
        return set(report.tables)
    return {manifest.tables[key] for key in _lineage(report, manifest) & manifest.tables.keys()}


def enrichers_of(settings: Settings, names: Collection[str]) -> dict[str, str]:
    """Each with its table."""
    return {name: given.table for name, given in settings.processors.items() if given.table and given.table in names}


def _parsed(ledger: Ledger, settings: Settings) -> Manifest:
    plugins.require("dbt", "A report on `models`")
    from event_pipeline.integrations.dbt import builds

    return builds.parse(ledger, settings)


def _lineage(report: Report, manifest: Manifest) -> set[str]:
    own = {key for key in manifest.stored if manifest.name(key) in report.models}
    return own | manifest.above(own)


def _snapshots(ledger: Ledger, lake: Lake, names: Collection[str]) -> Snapshots:
    return {name: tables.table_view(ledger, lake, name).snapshot_id for name in names}


def _catch_up(pipeline: Pipeline, enrichers: Collection[str]) -> None:
    """This waits for an enricher that is running, and costs next to nothing if it is up to date."""
    for name in enrichers:
        from event_pipeline.core.enrich.runner import enrich

        [done] = enrich(pipeline, name)
        if done.status != "done":
            raise Held(f"It waits for the processor {done}")


def _build_after_enrichers(
    pipeline: Pipeline, name: str, manifest: Manifest, lineage: set[str], enriched: Snapshots, region: str
) -> None:
    """A load starts dbt and the enrichers together, so the last build may have seen rows that were still blank."""
    from event_pipeline.integrations.dbt import builds
    from event_pipeline.integrations.dbt.project import Project

    _require_sound(pipeline.ledger, pipeline.settings, manifest, lineage, region)
    if not enriched:
        return
    project = Project(pipeline.settings)
    with pipeline.ledger.locks.hold("report models"):
        if (known := project.recall(_BUILT_FROM)).get(name) == enriched:
            return
        done = builds.build(pipeline, only=lineage & manifest.stored.keys())
        _require_sound(pipeline.ledger, pipeline.settings, manifest, lineage, region)
        if not any(each.id in lineage and each.status in ("skipped", "waiting") for each in done.outcomes):
            project.keep(_BUILT_FROM, known | {name: enriched})


def _require_sound(ledger: Ledger, settings: Settings, manifest: Manifest, lineage: set[str], region: str) -> None:
    from event_pipeline.integrations.dbt import results

    tests = {key for each in lineage for key in manifest.children(each) if manifest.is_test(key)}
    unrelated = set(map(manifest.name, manifest.nodes)) - set(map(manifest.name, lineage | tests))
    if failed := [each for each in results.failed_tests(ledger, settings, region) if each not in unrelated]:
        raise Held(f"Failed in dbt: {', '.join(failed)}. Mend the cause, then run: event-pipeline dbt build")


def _from_models(pipeline: Pipeline, queries: dict[str, str]) -> dict[str, list[Row]]:
    from event_pipeline.integrations.dbt import results

    return {setting: list(results.query(pipeline, sql)) for setting, sql in queries.items()}


def _from_tables(pipeline: Pipeline, queries: dict[str, str]) -> dict[str, list[Row]]:
    import duckdb

    found: dict[str, list[Row]] = {}
    # One connection, so that figures and chart are of the same snapshots.
    with tables.connect(pipeline, " ".join(queries.values())) as db:
        for setting, sql in queries.items():
            try:
                result = db.execute(sql)
                names = [column[0] for column in result.description]
                found[setting] = [dict(zip(names, row, strict=True)) for row in result.fetchmany(MAX_ROWS + 1)]
            except duckdb.Error as error:
                raise PipelineError(f"`{setting}` failed: {error}") from None
    return found
