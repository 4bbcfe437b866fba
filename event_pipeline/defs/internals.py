"""All that we use of Dagster beyond its public API. Check this module before raising the bound on Dagster's version."""

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData
from dagster._core.definitions.sensor_definition import SensorType
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition
from dagster._core.scheduler.instigation import TickStatus
from dagster._core.storage.event_log import SqlEventLogStorage
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable, AssetKeyTable, SqlEventLogStorageTable

from event_pipeline.ledger.erasure import wipe_free_space

AssetJob = UnresolvedAssetJobDefinition  # what `define_asset_job` returns

NO_COMPUTE_LOGS = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}


class AutomationSensor(dg.SensorDefinition):
    """Dagster's default sensor leaves out its assets, and Dagster does not refuse another sensor that targets them."""

    @property
    def sensor_type(self) -> SensorType:
        return SensorType.AUTOMATION


def automation_targets(sensors: Iterable[dg.SensorDefinition]) -> list[dg.AssetSelection]:
    return [each.asset_selection for each in sensors if isinstance(each, dg.AutomationConditionSensorDefinition)]


def location_of(run: dg.DagsterRun) -> str | None:
    """None unless a server has launched it."""
    return run.remote_job_origin.location_name if run.remote_job_origin else None


def repository_address(run: dg.DagsterRun) -> str | None:
    """As the UI writes it in a path."""
    if not run.remote_job_origin:
        return None
    return f"{run.remote_job_origin.repository_origin.repository_name}@{location_of(run)}"


def job_of(run: dg.DagsterRun, context: dg.SensorEvaluationContext) -> dg.JobDefinition | None:
    """None if it is of another code location, which may have a job of the same name, even ours for another home."""
    repository, here = context.repository_def, context.code_location_origin
    if repository is None or not repository.has_job(run.job_name):
        return None
    job = repository.get_job(run.job_name)
    if here and location_of(run):
        return job if location_of(run) == here.location_name else None
    snapshot = context.instance.get_job_snapshot(run.job_snapshot_id) if run.job_snapshot_id else None
    return job if snapshot and snapshot.description == job.description else None


def is_in_one_process(run: dg.DagsterRun, job: dg.JobDefinition | None) -> bool:
    """Without a way to load its code again, a run cannot start a second process."""
    return run.job_code_origin is None or (job is not None and job.executor_def.name == dg.in_process_executor.name)


def resources_by_step(run: dg.DagsterRun, job: dg.JobDefinition) -> list[set[str]]:
    """The keys of those that each of the run's steps needs."""
    if not (run.asset_selection or run.asset_check_selection):
        return [set(op.required_resource_keys) for op in job.graph.iterate_op_defs()]
    graph = job.asset_layer.asset_graph
    keys: list[Any] = [*(run.asset_selection or ()), *(run.asset_check_selection or ())]
    chosen = [graph.assets_def_for_key(key) for key in keys if graph.has(key)]
    return [set(each.required_resource_keys) for each in chosen if each.is_executable]


def purge_failed_ticks(instance: dg.DagsterInstance, before: datetime, is_chosen: Callable[[str, str], bool]) -> None:
    """`is_chosen` is given the code location and the name of each sensor and schedule."""
    for state in instance.all_instigator_state():
        if is_chosen(state.origin.location_name, state.instigator_name):
            instance.purge_ticks(
                state.instigator_origin_id, state.selector_id, before.timestamp(), [TickStatus.FAILURE]
            )


def erase_run(instance: dg.DagsterInstance, run_id: str) -> None:
    """`delete_run` would leave its checks' results, each asset's latest event, and the run's own SQLite file."""
    storage = instance.event_log_storage
    if isinstance(storage, SqlEventLogStorage):
        checks, assets = AssetCheckExecutionsTable, AssetKeyTable
        is_its = assets.c.last_materialization.contains(run_id)
        with storage.index_transaction() as db:
            db.execute(checks.delete().where(checks.c.run_id == run_id))
            db.execute(assets.update().where(is_its).values(last_materialization=None, cached_status_data=None))
            db.execute(assets.update().where(assets.c.last_run_id == run_id).values(last_run_id=None))
    storage.delete_events(run_id)
    for shard in Path(instance.root_directory, "history", "runs").glob(f"{run_id}.db*"):
        shard.unlink()
    # The run's own record goes last, so that a kill leaves the way to the rest.
    instance.run_storage.delete_run(run_id)


def report_changed_checks(
    instance: dg.DagsterInstance, asset: dg.AssetKey, results: Mapping[dg.AssetCheckKey, dg.AssetCheckResult]
) -> None:
    """Outside any run. The graph shows a result only if it names the asset's latest materialization."""
    latest = instance.fetch_materializations(asset, limit=1).records
    if not latest:
        return
    target = AssetCheckEvaluationTargetMaterializationData(
        storage_id=latest[0].storage_id, run_id=latest[0].run_id, timestamp=latest[0].timestamp
    )
    records = instance.event_log_storage.get_latest_asset_check_execution_by_key(list(results))
    for key, result in results.items():
        event = records[key].event if key in records else None
        was = event.dagster_event.event_specific_data if event and event.dagster_event else None
        now = dg.AssetCheckEvaluation(
            asset, key.name, result.passed, result.metadata, target, result.severity, result.description, blocking=False
        )
        if was != now:
            instance.report_runless_asset_event(now)


def erase_check_results(instance: dg.DagsterInstance, asset: dg.AssetKey, label: str) -> bool:
    """Those of the asset with a metadata entry of this label, in a run or not. False if there were none."""
    storage = instance.event_log_storage
    if not isinstance(storage, SqlEventLogStorage):
        return False
    checks, events = AssetCheckExecutionsTable, SqlEventLogStorageTable
    is_chosen = (checks.c.asset_key == asset.to_string()) & checks.c.evaluation_event.contains(json.dumps(label))
    delete_events = events.delete().where(
        events.c.dagster_event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION.value,
        events.c.event.contains(json.dumps(label)),
        events.c.event.contains(json.dumps(list(asset.path)), autoescape=True),
    )
    with storage.index_connection() as db:
        run_ids = db.scalars(checks.select().with_only_columns(checks.c.run_id).where(is_chosen).distinct()).all()
    for run_id in run_ids:
        with storage.run_connection(run_id) as db:
            db.execute(delete_events.where(events.c.run_id == run_id))
        if (shard := Path(instance.root_directory, "history", "runs", f"{run_id}.db")).exists():
            wipe_free_space(shard)
    # The index goes last, so that a kill leaves the way to the rest.
    with storage.index_transaction() as db:
        db.execute(delete_events.where(events.c.run_id.in_(run_ids)))
        db.execute(checks.delete().where(is_chosen))
    return bool(run_ids)


def sqlite_files(instance: dg.DagsterInstance) -> list[Path]:
    """Those that all runs and ticks share."""
    names = ("history/runs.db", "history/runs/index.db", "schedules/schedules.db")
    return [path for name in names if (path := Path(instance.root_directory, name)).exists()]
