"""Our own jobs, which run in one process whatever the project's executor is.

A process for each step would triple a small load's time, and leave moments in which nobody holds the run's lock.
"""

from collections.abc import Sequence

import dagster as dg

from event_pipeline.defs.internals import AssetJob


def asset_job(name: str, assets: Sequence[dg.AssetKey], description: str | None = None) -> AssetJob:
    return dg.define_asset_job(name, assets, description=description, executor_def=dg.in_process_executor)


def op_job(name: str, description: str, **ops: dg.OpDefinition) -> dg.JobDefinition:
    """An op's own name must be unique in the project. Run configuration calls it by its keyword here."""

    @dg.job(name=name, description=description, executor_def=dg.in_process_executor)
    def job() -> None:
        for alias, op in ops.items():
            op.alias(alias)()

    return job
