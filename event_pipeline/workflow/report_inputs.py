"""Runs a report's queries, unless what they read is not fit to be sent."""

from event_pipeline.downstream.report_figures import Row
from event_pipeline.errors import PipelineError
from event_pipeline.sections.reports import Report
from event_pipeline.workflow import tables
from event_pipeline.workflow.pipeline import Pipeline

MOST_ROWS = 100_000


class Held(Exception):
    """The report may not go out yet, and the message says why."""


def read_rows(pipeline: Pipeline, report: Report) -> tuple[list[Row], list[Row]]:
    """Of the figures and of the chart, for every region. Raises Held."""
    queries = {"figures": report.figures} | ({"chart": report.chart} if report.chart else {})
    found = _from_tables(pipeline, report, queries)
    for setting, rows in found.items():
        if len(rows) > MOST_ROWS:
            raise PipelineError(f"`{setting}` gives more than {MOST_ROWS:,} rows. Sum them up in the query.")
    return found["figures"], found.get("chart", [])


def _from_tables(pipeline: Pipeline, report: Report, queries: dict[str, str]) -> dict[str, list[Row]]:
    import duckdb

    if missing := set(report.tables) - set(tables.table_names(pipeline)):
        raise Held(f"There is no table {min(missing)} yet.")
    found: dict[str, list[Row]] = {}
    # One connection, so that figures and chart are of the same snapshots.
    with tables.connect(pipeline, " ".join(queries.values())) as db:
        for setting, sql in queries.items():
            try:
                result = db.execute(sql)
                names = [column[0] for column in result.description]
                found[setting] = [dict(zip(names, row, strict=True)) for row in result.fetchmany(MOST_ROWS + 1)]
            except duckdb.Error as error:
                raise PipelineError(f"`{setting}` failed: {error}") from None
    return found
