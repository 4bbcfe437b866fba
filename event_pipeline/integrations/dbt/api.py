"""The dbt project, from your own Python code."""

from typing import Any

from event_pipeline.api import Home
from event_pipeline.api.arguments import checked
from event_pipeline.errors import UsageError
from event_pipeline.integrations.dbt import builds, results
from event_pipeline.integrations.dbt.builds import Outcome

__all__ = ["Outcome", "build", "failed_tests", "freshness", "query"]


@checked
def build(home: Home, *, partition: str | None = None, full_refresh: bool = False) -> list[Outcome]:
    """Build and test the models. With `partition`, the regional ones are built for that region alone."""
    if partition and full_refresh:
        raise UsageError("--full-refresh with --partition would empty the other regions. Give one of them.")
    with home.around_work():
        home.pipeline.progress("Running dbt", 0, None)
        return list(builds.build(home.pipeline, partition, full_refresh=full_refresh).outcomes)


@checked
def freshness(home: Home) -> list[Outcome]:
    """Check how long ago each source was last loaded."""
    with home.around_work():
        home.pipeline.progress("Running dbt", 0, None)
        return builds.check_freshness(home.pipeline)


@checked
def failed_tests(home: Home, partition: str | None = None) -> list[str]:
    """The tests and models whose last run failed, and "dbt build" if that did not finish. Waits for a build."""
    return results.failed_tests(home.pipeline.ledger, home.pipeline.settings, partition)


@checked
def query(home: Home, sql: str, parameters: results.Parameters = ()) -> list[dict[str, Any]]:
    """One SELECT, in which models go by their bare names and values by `?`. Waits for a build."""
    return results.query(home.pipeline, sql, parameters)
