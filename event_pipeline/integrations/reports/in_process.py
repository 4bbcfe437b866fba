"""Runs a home's enrichers, dbt models and reports in this process, in order, as the daemon would one by one."""

import warnings
from collections.abc import Iterator

import dagster as dg

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.views.tables import table_names
from event_pipeline.defs.commits import report_commits
from event_pipeline.defs.instance import open_instance
from event_pipeline.defs.names import regions_partitions
from event_pipeline.defs.project import build_definitions
from event_pipeline.errors import PipelineError

_SILENT = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_downstream(pipeline: Pipeline) -> Iterator[str]:
    """A line on each run as it ends. Raises if one fails."""
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        definitions = build_definitions(pipeline.settings)
        graph, job = definitions.resolve_asset_graph(), definitions.resolve_implicit_global_asset_job_def()
    with open_instance(pipeline.ledger, pipeline.settings) as instance:
        for table in table_names(pipeline.ledger):
            report_commits(pipeline, instance, table)
        for group, is_regional in (("processors", False), ("dbt", False), ("dbt", True), ("reports", True)):
            keys = sorted(key for key in graph.materializable_asset_keys if key.path[0] == group)
            if not (keys := [key for key in keys if graph.get(key).is_partitioned == is_regional]):
                continue
            regions = regions_partitions(pipeline.settings).get_partition_keys()
            for region in regions if is_regional else [""]:
                name = ", ".join(key.to_user_string() for key in keys) + (f" for {region}" if region else "")
                pipeline.progress(f"Running {name}", 0, None)
                result = job.execute_in_process(
                    _SILENT, instance=instance, asset_selection=keys, partition_key=region or None, raise_on_error=False
                )
                if not result.success:
                    errors = (event.step_failure_data.error for event in result.get_step_failure_events())
                    causes = " ".join((each.cause or each).message.strip() for each in errors if each)
                    raise PipelineError(f"{name} failed in run {result.run_id}: {causes}")
                passed = sum(check.passed for check in result.get_asset_check_evaluations())
                yield f"Ran {name}." + f" Tests passed: {passed}." * bool(passed)
